"""The prompts on VRD's photos, with and without pre-training on COCO's captions.

    python benchmarks/studies/prompt_photos.py [key=value ...]

Each prompt is fine-tuned without the novel objects, and once more without the novel predicates
too. The figures are PredCls on the test file. Each difference has the 95% interval of a paired
bootstrap over the photos. The overrides apply to fine-tuning.
"""

import argparse
import sys
from pathlib import Path

import torch
from detectron2.config import instantiate
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.frozen_training import build, fit, predict, remember_detections
from sgg_plugin import Vocabulary, compare
from sgg_plugin.data import load_annotations, novel_names
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.structures import to_scene_graph

CONFIGS = Path(__file__).parents[2] / "configs/vrd_photos"
TRAIN, TEST = "vrd_photos_train", "vrd_photos_test"


def pretrain(detector, text):
    """The pre-trained weights, under the names that they have in `PromptSGG`."""
    config = load_config(CONFIGS / "vrm_pretrain.py")
    model = build(config, detector=detector)
    model.encoders.text = text
    return fit(config, model).state_dict()


def fine_tune(prompt, overrides, detector, text, weights):
    config = load_config(CONFIGS / f"prompt_{prompt}.py", overrides)
    model = build(config, detector=detector)
    model.scorer.encoders.text = text
    model.load_state_dict(weights, strict=False)
    return config, fit(config, model)


def predictions(prompt, overrides, *parts):
    """The test graphs of the open model, and of the other with all names and with the novel."""
    novel = novel_names(TRAIN, "predicates")
    results = predict(*fine_tune(prompt, overrides, *parts))
    config, model = fine_tune(prompt, [*overrides, f"dataloader.novel.predicates={novel}"], *parts)
    among_all, alone = predict(config, model), []
    for x, _ in among_all:
        with torch.no_grad():
            [output] = model.inference([x], "predcls", Vocabulary(x["vocabulary"].objects, novel))
        alone.append((x, output))
    return [[to_scene_graph(*pair) for pair in run] for run in (results, among_all, alone)]


def columns():
    """Each column's name, its run out of `predictions`, its true triplets and its metric."""
    objects, predicates = (set(novel_names(TRAIN, kind)) for kind in ("objects", "predicates"))
    return [
        ("Open", 0, lambda s, k, o: True, "R@20"),
        ("Novel objects", 0, lambda s, k, o: s in objects or o in objects, "R@20"),
        ("Zero-shot", 0, lambda s, k, o: s in objects and o in objects, "R@20"),
        ("Base predicates", 1, lambda s, k, o: k not in predicates, "R@20"),
        ("Novel predicates", 1, lambda s, k, o: k in predicates, "R@20"),
        ("Asked for alone", 2, lambda s, k, o: k in predicates, "R@20"),
        ("Asked for alone, mR@20", 2, lambda s, k, o: k in predicates, "mR@20"),
    ]


def table(runs):
    """`runs` has each prompt's `predictions` from random encoders, and from pre-trained ones."""
    rows = []
    for name, run, is_scored, metric in columns():
        truth = [
            graph.select_relations([is_scored(*triplet) for triplet in graph.triplets()])
            for graph in load_annotations(TEST).graphs
        ]
        row = {"Protocol": name, "Relations": sum(len(graph.predicates) for graph in truth)}
        for prompt, (random, pretrained) in runs.items():
            x = compare(truth, random[run], pretrained[run], task="predcls").differences[metric]
            row |= {f"{prompt}, random": x.first, f"{prompt}, pre-trained": x.second}
            row[f"{prompt}, difference"] = f"{x.difference:+.1f} ({x.low:+.1f} to {x.high:+.1f})"
        rows.append(row)
    return tabulate(rows, "keys", "github", floatfmt=".1f")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    overrides = parser.parse_args().overrides

    model = load_config(CONFIGS / "vrm_pretrain.py").model
    detector, text = instantiate(model.detector), instantiate(model.encoders.text)
    remember_detections(detector, detector.names)
    starts = {}, pretrain(detector, text)
    runs = {
        prompt: [predictions(prompt, overrides, detector, text, weights) for weights in starts]
        for prompt in ("hard", "soft")
    }
    print(table(runs))


if __name__ == "__main__":
    main()
