"""Random inputs and small models for the tests of the scene graph models."""

import torch
from detectron2.config import instantiate
from detectron2.layers import ShapeSpec
from detectron2.structures import Boxes, Instances

from sgg_plugin.engine.overrides import load_config
from sgg_plugin.graph import Vocabulary
from sgg_plugin.modeling import Detector
from sgg_plugin.structures import Relations, Scenes
from tests.conftest import ROOT

NAMES = Vocabulary("abcd", ["on", "in", "by"])
SIZE = (192, 256)


class Pyramid(Detector):
    """Declares feature maps, for a scorer that is given random ones."""

    def output_shape(self):
        return {f"p{level}": ShapeSpec(channels=3, stride=2**level) for level in (2, 3, 4)}


def random_boxes(count):
    return (torch.rand(count, 2, 2).sort(dim=1).values * torch.tensor(SIZE[::-1])).flatten(1)


def random_scenes(counts, names=NAMES):
    """Every other box is a near copy of the one before, so that pairs match loosely too."""
    instances = []
    for count in counts:
        boxes, classes = random_boxes(count), torch.randint(len(names.objects), [count])
        boxes[1::2] = boxes[: count // 2 * 2 : 2] + torch.rand(count // 2, 4).sort().values * 4
        classes[1::2] = classes[: count // 2 * 2 : 2]
        fields = dict(pred_boxes=Boxes(boxes), pred_classes=classes, scores=torch.rand(count))
        instances.append(Instances(SIZE, **fields))
    features = {
        name: torch.randn(
            len(counts), 3, *(side // shape.stride for side in SIZE), requires_grad=True
        )
        for name, shape in Pyramid().output_shape().items()
    }
    return Scenes.join(instances, names, features)


def random_relations(boxes, count):
    """Among distinct ordered pairs."""
    pairs = (~torch.eye(boxes, dtype=torch.bool)).nonzero()
    pairs = pairs[torch.randperm(len(pairs))[:count]]
    return Relations(pairs, torch.randint(len(NAMES.predicates), [len(pairs)]))


def quick_config(*overrides):
    """configs/quick/reldn.py on a small training set."""
    small = ["dataloader.train.dataset.names=synthetic_val", "model.width=16", "model.max_boxes=8"]
    return load_config(ROOT / "configs/quick/reldn.py", [*small, *overrides])


def quick_model(*overrides):
    torch.manual_seed(0)
    config = quick_config(*overrides)
    return instantiate(config.model), next(iter(instantiate(config.dataloader.train)))
