"""The default model's recall on VRD, through `Predictor` with VRD's words.

DETECTRON2_DATASETS=... python -m benchmarks.studies.default_model [--cache DIR]
"""

import argparse
from dataclasses import replace

from sgg_plugin import Predictor, evaluate
from sgg_plugin.data import load_annotations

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


def parse_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", help="a model folder of the default's design")
    parser.add_argument("--cache", help="a folder that keeps the frozen networks' outputs")
    return parser.parse_args()


def load_predictor(arguments, **options):
    predictor = Predictor(arguments.model, **options)
    model = predictor.model
    detector = model.detector
    for part in (detector.proposer, detector.name_check.photo_encoder, model.scorer.photo_encoder):
        part.cache_dir = arguments.cache
    return predictor


def recalls(truth, predictions, **options):
    metrics = evaluate(truth, predictions, **options).metrics
    names = ("R@20", "R@50", "R@100", "mR@50", "rel-R@50/k=1", "rel-R@100/k=1")
    return {name: round(metrics[name], 1) for name in names if name in metrics}


def predcls(predictor, truth, synonyms):
    predictions = []
    for graph in truth:
        renamed = replace(graph, labels=[synonyms.get(name, name) for name in graph.labels])
        predictions.append(replace(predictor(boxes=renamed)[0], labels=graph.labels))
    return recalls(truth, predictions)


def sgdet(predictor, photos):
    return [
        replace(predictor(photos.image_path(graph)), file_name=graph.file_name)
        for graph in photos.graphs
    ]


if __name__ == "__main__":
    annotations, photos = load_annotations("vrd_test"), load_annotations("vrd_photos_test")
    words = annotations.vocabulary
    predictor = load_predictor(
        parse_arguments(),
        objects=words.objects,
        predicates=words.predicates,
        top_k=100,
        min_score=0,
    )
    print("PredCls, VRD's names:", predcls(predictor, annotations.graphs, {}))
    print("PredCls, 30 synonyms:", predcls(predictor, annotations.graphs, SYNONYMS))
    predictions = sgdet(predictor, photos)
    for protocol in ("reldn", "strict"):
        print(f"SGDet, {protocol}:", recalls(photos.graphs, predictions, protocol=protocol))
