"""Several trainings on the same frozen networks, whose outputs stay in memory between them."""

from collections.abc import Callable
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.engine import SimpleTrainer, hooks
from detectron2.utils.env import seed_all_rng
from omegaconf import DictConfig
from torch import Tensor, nn

from sgg_plugin.data import build_train_loader, hold_out
from sgg_plugin.modeling import Detector
from sgg_plugin.modeling.detectors.cache import join_outputs
from sgg_plugin.structures import Names

_inputs: dict[tuple, dict[str, Any]] = {}
_images: dict[str, Tensor] = {}


def remember(function: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    """Run a function once for each image of `fit` and `predict`."""
    results: dict[int, Any] = {}

    def lookup(image: Tensor) -> Any:
        if id(image) not in results:
            results[id(image)] = function(image)
        return results[id(image)]

    return lookup


def remember_detections(detector: Detector, names: Names) -> Detector:
    """Have the detector look for `names` once an image, whatever it is asked for later."""
    detect = detector.detect
    outputs = remember(lambda image: detect([image], names))
    detector.detect = lambda images, *_: join_outputs([outputs(image) for image in images])
    return detector


def use_validation(config: DictConfig) -> DictConfig:
    """Train on four fifths of the training set, and test on the rest."""
    train, test = config.dataloader.train.dataset, config.dataloader.test.dataset
    train.names, test.names = (hold_out(train.names, part, 20) for part in ("fit", "validation"))
    return config


def build(config: DictConfig, **parts: Any) -> nn.Module:
    """The config's model, with these built arguments in place of its own."""
    seed_all_rng(config.train.seed)
    return instantiate({**config.model, **parts})


def fit(config: DictConfig, model: nn.Module) -> nn.Module:
    """Train on the config's data and schedule. Its augmentations must not be random."""
    config.optimizer.params.model = model
    optimizer, loader = instantiate(config.optimizer), config.dataloader.train
    batches = build_train_loader(
        instantiate(loader.dataset),
        mapper=_mapping_once(loader),
        total_batch_size=loader.total_batch_size,
    )
    trainer = SimpleTrainer(model, batches, optimizer)
    trainer.register_hooks([hooks.LRScheduler(None, instantiate(config.lr_multiplier))])
    trainer.train(0, config.train.max_iter)
    return model.eval()


@torch.no_grad()
def predict(config: DictConfig, model: nn.Module) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each test photo's input and output."""
    return [(x, model([x])[0]) for x in scored_inputs(config)]


def scored_inputs(config: DictConfig) -> list[dict[str, Any]]:
    """The model's input for each test photo."""
    loader = config.dataloader.test
    return list(map(_mapping_once(loader), instantiate(loader.dataset)))


def _mapping_once(loader: DictConfig) -> Callable[[dict[str, Any]], dict[str, Any]]:
    mapper = instantiate(loader.mapper)

    def lookup(record: dict[str, Any]) -> dict[str, Any]:
        key = record["dataset"], record["file_name"], mapper.is_train
        if key not in _inputs:
            x = mapper(record)
            _inputs[key] = x | {"image": _images.setdefault(record["file_name"], x["image"])}
        return _inputs[key]

    return lookup
