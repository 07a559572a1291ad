"""The default model's accuracy on VRD's test annotations and V-COCO's test photos.

DETECTRON2_DATASETS=... python benchmarks/studies/default_model.py
"""

from dataclasses import replace

import numpy as np

import sgg_plugin
from sgg_plugin.data import load_annotations
from sgg_plugin.engine.inference import GraphModel
from sgg_plugin.images import load_photo
from sgg_plugin.structures import to_scene_graph

# For 30 of VRD's common classes; model-labelled. None is a word that the model was trained on.
SYNONYMS = {
    "person": "human",
    "sky": "heavens",
    "building": "edifice",
    "truck": "lorry",
    "bus": "coach",
    "table": "tabletop",
    "shirt": "t-shirt",
    "chair": "seat",
    "car": "automobile",
    "train": "locomotive",
    "glasses": "spectacles",
    "tree": "oak",
    "boat": "ship",
    "hat": "cap",
    "trees": "woods",
    "grass": "lawn",
    "pants": "trousers",
    "road": "highway",
    "motorcycle": "motorbike",
    "jacket": "blazer",
    "monitor": "screen",
    "wheel": "tire",
    "umbrella": "parasol",
    "plate": "dish",
    "bike": "cycle",
    "clock": "timepiece",
    "bag": "purse",
    "shoe": "sneaker",
    "laptop": "notebook computer",
    "street": "avenue",
}


def predcls(model, truth, synonyms):
    predictions = []
    for graph in truth.graphs:
        renamed = replace(graph, labels=[synonyms.get(name, name) for name in graph.labels])
        [output] = model([model.prepare(None, renamed)], predicates=truth.vocabulary.predicates)
        found = to_scene_graph({"file_name": graph.file_name}, output)
        predictions.append(replace(found, labels=graph.labels))
    metrics = sgg_plugin.evaluate(truth.graphs, predictions).metrics
    return {name: round(metrics[name], 1) for name in ("R@20", "R@50", "mR@50")}


def sgdet(model, truth):
    predictions = []
    for graph in truth.graphs:
        photo = model.prepare(np.asarray(load_photo(truth.image_path(graph))))
        [output] = model([photo], predicates=truth.vocabulary.predicates)
        predictions.append(to_scene_graph({"file_name": graph.file_name}, output))
    metrics = sgg_plugin.evaluate(truth.graphs, predictions, ks=[1, 5, 20, 50]).metrics
    return {name: round(metrics[name], 1) for name in ("R@1", "R@5", "R@20", "R@50", "mR@50")}


if __name__ == "__main__":
    model, truth = GraphModel(), load_annotations("vrd_test")
    assert max(model.model.scorer.objects.rows_of(list(SYNONYMS.values()))) < 0
    print("VRD's names:", predcls(model, truth, {}))
    print("30 synonyms:", predcls(model, truth, SYNONYMS))
    for model.bfloat16 in (False, True):
        print(f"V-COCO, bfloat16={model.bfloat16}:", sgdet(model, load_annotations("vcoco_test")))
