"""Model folders that need no training."""

from pathlib import Path

import torch
from detectron2.config import LazyCall as L
from detectron2.config import instantiate

from sgg_plugin.checkpoint import describe_model, save_model
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.graph import Vocabulary
from sgg_plugin.modeling import GivenBoxes

NAMES = Vocabulary(["horse", "person", "tree"], ["near", "on", "ride"])


def quick_config():
    config = load_config(Path(__file__).parents[1] / "configs/quick/reldn.py")
    config.model.vocabulary = L(Vocabulary)(objects=NAMES.objects, predicates=NAMES.predicates)
    config.model.counts = None
    return config


def random_model(folder, seed=0):
    """A detector and a scorer that reads pixels, with random weights."""
    torch.manual_seed(seed)
    config = quick_config()
    config.model.update(width=16, max_boxes=6)
    config.model.detector.rcnn.roi_heads.num_classes = len(NAMES.objects)
    save_model(instantiate(config.model), describe_model(config), folder)
    return folder


def prior_model(folder):
    """It reads labels alone. For a person and a horse: near 0.4, on 0.2, ride 0.3."""
    config = quick_config()
    config.model.detector = L(GivenBoxes)()
    config.model.update(visual=False, skip=False, spatial=False, tasks=["predcls"])
    return save_with_priors(config, folder, [0.94, 0.03, 0.02, 0.01], [0.1, 0.4, 0.2, 0.3])


def save_with_priors(config, folder, usual, person_and_horse):
    """The config's model, with these probabilities of no relation, near, on and ride."""
    model = instantiate(config.model)
    table = torch.tensor(usual).repeat(3, 3, 1)
    table[1, 0] = torch.tensor(person_and_horse)
    model.scorer.semantic.bias.data = table.log().flatten(0, 1)
    save_model(model, describe_model(config), folder)
    return folder
