"""Small prompt models and their inputs."""

from pathlib import Path

import torch
from detectron2.config import instantiate
from detectron2.utils.events import EventStorage

from sgg_plugin.data import SceneGraphMapper, load_dataset_dicts
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.structures import Relations

ROOT = Path(__file__).parents[1]


def quick(name, *overrides):
    """A quick config, on the small validation split."""
    config = load_config(ROOT / f"configs/quick/{name}.py", overrides)
    dataset = config.dataloader.train.dataset
    if name == "vrm_pretrain":
        dataset.names = "synthetic_val"
    else:
        dataset.names.dataset = "synthetic_val"
    return config


def build(name, *overrides):
    torch.manual_seed(0)
    return instantiate(quick(name, *overrides).model)


def inputs(count=2, dataset="synthetic_val"):
    mapper = SceneGraphMapper(dataset, is_train=False)
    return [mapper(record) for record in load_dataset_dicts(dataset)[:count]]


def stripped(model_input, boxes=None, captions=0):
    """The input with no relation, and only its first boxes and captions."""
    return model_input | {
        "instances": model_input["instances"][:boxes],
        "relations": Relations(
            model_input["relations"].pairs[:0], model_input["relations"].predicates[:0]
        ),
        "regions": model_input["regions"][:captions],
    }


def backward(model, batch, bfloat16=False):
    """The losses, once they are seen to be finite and to reach every weight that trains."""
    model.train().zero_grad()
    with EventStorage(), torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        losses = model(batch)
    sum(losses.values()).backward()
    assert all(loss.isfinite() for loss in losses.values())
    for name, weights in model.named_parameters():
        assert (weights.grad is not None) == weights.requires_grad, name
        assert weights.grad is None or weights.grad.isfinite().all(), name
    return losses
