"""The prompts on VRD's photos, with and without pre-training on COCO's captions.

    python benchmarks/studies/prompt_photos.py [--validation] [--split SEED] [key=value ...]

Each prompt is fine-tuned without the novel objects, and once more without the novel predicates
too. The figures are PredCls, with the 95% intervals of a bootstrap over the photos. --validation
trains on four fifths of the training file and scores the rest. The overrides apply to every config.
"""

import argparse
import sys
from functools import cache
from pathlib import Path

import torch
from detectron2.config import instantiate
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.frozen_training import build, fit, remember_detections, scored_inputs
from sgg_plugin import Vocabulary, compare
from sgg_plugin.data import dataset_vocabulary, hold_out, load_annotations, novel_names
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.structures import to_scene_graph

CONFIGS = Path(__file__).parents[2] / "configs/vrd_photos"
TRAIN, TEST = "vrd_photos_train", "vrd_photos_test"
PROMPTS = {
    "Hard": ("vrm_pretrain", "prompt_hard"),
    "Soft": ("vrm_pretrain", "prompt_soft"),
    "Hard, SigLIP": ("vrm_pretrain_siglip", "prompt_hard_siglip"),
}


class Study:
    """Trainings that share one frozen detector, one split and the same photos."""

    def __init__(self, validation, split, overrides):
        self.train, self.test, self.overrides = TRAIN, TEST, overrides
        if validation:
            self.train, self.test = (hold_out(TRAIN, part, 20) for part in ("fit", "validation"))
        self.predicates = dataset_vocabulary(TRAIN).predicates
        self.novel = Vocabulary(*(novel_names(TRAIN, x, split) for x in ("objects", "predicates")))
        detector = instantiate(self.configure("vrm_pretrain").model.detector)
        self.detector = remember_detections(detector, detector.names)
        self.pretrain = cache(self.pretrain)

    def configure(self, name):
        return load_config(CONFIGS / f"{name}.py", self.overrides)

    def pretrain(self, name):
        config = self.configure(name)
        return fit(config, build(config, detector=self.detector))

    def fine_tune(self, prompt, is_pretrained, novel_predicates):
        pretrained, config = self.pretrain(PROMPTS[prompt][0]), self.configure(PROMPTS[prompt][1])
        loaders = config.dataloader
        loaders.train.dataset.names.dataset, loaders.test.dataset.names = self.train, self.test
        loaders.novel.update(objects=self.novel.objects, predicates=novel_predicates)
        model = build(config, detector=self.detector)
        model.scorer.encoders.text = pretrained.encoders.text  # frozen, with its cache
        if is_pretrained:
            model.scorer.encoders.load_state_dict(pretrained.encoders.state_dict())
        else:
            model.scorer.pretrained_weight = 0
        return fit(config, model), scored_inputs(config)

    def predictions(self, prompt, is_pretrained):
        """The graphs of each run that `protocols` names."""
        open_model = self.fine_tune(prompt, is_pretrained, ())
        base_model = self.fine_tune(prompt, is_pretrained, self.novel.predicates)
        return {
            "open": predict(*open_model, self.predicates),
            "among all": predict(*base_model, self.predicates),
            "alone": predict(*base_model, self.novel.predicates),
        }

    def protocols(self):
        """Each row's name, its run, its metric and the test for its true triplets."""
        objects, predicates = self.novel.objects, self.novel.predicates
        return [
            ("All (open)", "open", "R@20", lambda s, k, o: True),
            ("With a novel object", "open", "R@20", lambda s, k, o: s in objects or o in objects),
            ("Between two (zero-shot)", "open", "R@20", lambda s, k, o: {s, o} <= set(objects)),
            ("Base predicates", "among all", "R@20", lambda s, k, o: k not in predicates),
            ("Novel predicates, among all", "among all", "R@20", lambda s, k, o: k in predicates),
            ("Novel predicates, alone", "alone", "R@20", lambda s, k, o: k in predicates),
            ("The same, mR@20", "alone", "mR@20", lambda s, k, o: k in predicates),
        ]

    def table(self, random, pretrained):
        """From one prompt's `predictions` without pre-training and with it."""
        rows = []
        for name, run, metric, is_scored in self.protocols():
            truth = [
                graph.select_relations([is_scored(*triplet) for triplet in graph.triplets()])
                for graph in load_annotations(self.test).graphs
            ]
            nothing = [x.select_relations([False] * len(x.predicates)) for x in pretrained[run]]
            recall, gain = (
                compare(truth, baseline, pretrained[run], task="predcls").differences[metric]
                for baseline in (nothing, random[run])
            )
            choices = self.novel.predicates if run == "alone" else self.predicates
            rows.append(
                {
                    "True relations": name,
                    "Count": sum(len(graph.predicates) for graph in truth),
                    "Chance": 100 / len(choices),
                    "Random": gain.first,
                    "Pre-trained": f"{recall.second:.1f} ({recall.low:.1f} to {recall.high:.1f})",
                    "Difference": f"{gain.difference:+.1f} ({gain.low:+.1f} to {gain.high:+.1f})",
                }
            )
        return tabulate(rows, "keys", "github", floatfmt=".1f")


@torch.no_grad()
def predict(model, inputs, predicates):
    """Each photo's graph, with only these predicates asked for."""
    vocabulary = Vocabulary(inputs[0]["vocabulary"].objects, predicates)
    return [to_scene_graph(x, model.inference([x], "predcls", vocabulary)[0]) for x in inputs]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--split", type=int, default=0, help="the seed that picks the novel names")
    parser.add_argument("--prompts", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    arguments = parser.parse_args()

    study = Study(arguments.validation, arguments.split, arguments.overrides)
    for prompt in arguments.prompts:
        runs = (study.predictions(prompt, is_pretrained) for is_pretrained in (False, True))
        print(f"{prompt}\n\n{study.table(*runs)}\n", flush=True)


if __name__ == "__main__":
    main()
