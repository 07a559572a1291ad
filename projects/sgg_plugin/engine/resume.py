"""What a checkpoint needs beside the weights, so that a run continues as if never stopped."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from detectron2.config import instantiate
from detectron2.engine import SimpleTrainer
from detectron2.utils.env import seed_all_rng
from omegaconf import DictConfig, OmegaConf
from torch import nn
from torch.optim import Optimizer

from ..errors import SggError
from ..layers.fingerprint import tensor_digest
from ..modeling.weights import read_checkpoint

# These act only when a run starts, or decide what the optimiser's stored state means.
_FIXED_KEYS = ("train.seed", "train.init_checkpoint", "optimizer._target_", "optimizer.amsgrad")


class RunState:
    """The checkpoint's entry "run". Checkpoints of detectron2's own script have none.

    Attributes:
        settings: the config as {dotted key: text}.
        initial_weights: a hash of the model as its config builds it.
        numpy_state: the global generator's, from which the loader and samplers draw their seeds.
        parameter_names: in the optimiser's order.
    """

    def __init__(self, config: DictConfig, model: nn.Module, optimizer: Optimizer) -> None:
        self.settings = _settings(config)
        self.initial_weights = _weights_digest(model)
        kind, keys, *position = np.random.get_state()
        self.numpy_state = (kind, np.asarray(keys).tolist(), *position)  # loads with weights_only
        names = {parameter: name for name, parameter in model.named_parameters()}
        self.parameter_names = [
            names[parameter] for group in optimizer.param_groups for parameter in group["params"]
        ]

    def state_dict(self) -> dict[str, Any]:
        return vars(self)

    def continue_from(self, checkpoint: dict[str, Any]) -> None:
        """Call this just before the loader is built, so that it gets the run's first seeds."""
        if stored := checkpoint.get("run"):
            self.numpy_state, self.initial_weights = (
                stored["numpy_state"],
                stored["initial_weights"],
            )
            np.random.set_state(self.numpy_state)
            if changes := _changes(stored["settings"], self.settings):
                logging.getLogger(__name__).info("Resuming with %s", "; ".join(changes.values()))

    def restore_trainer(self, trainer: SimpleTrainer, checkpoint: dict[str, Any]) -> None:
        """Load the optimiser's moments, but keep the config's learning rates and other settings."""
        stored, optimizer = checkpoint["trainer"], trainer.optimizer.state_dict()
        names = checkpoint.get("run", {}).get("parameter_names")
        if names is None and _group_sizes(stored["optimizer"]) != _group_sizes(optimizer):
            raise SggError(
                "the checkpoint's optimiser has other parameter groups; resume with the "
                "optimizer.params and the frozen parts that the run began with"
            )
        moments = {
            (names or self.parameter_names)[position]: state
            for position, state in stored["optimizer"]["state"].items()
        }
        optimizer["state"] = {
            position: moments[name]
            for position, name in enumerate(self.parameter_names)
            if name in moments
        }
        for group in optimizer["param_groups"]:
            group["initial_lr"] = group["lr"]  # the schedule multiplies this
        # The hooks are left out: the only state among them is the old schedule's.
        trainer.load_state_dict(
            trainer.state_dict() | stored | {"optimizer": optimizer, "hooks": {}}
        )


def completed_iterations(checkpoint: dict[str, Any]) -> int:
    """The iteration at which a resumed run starts."""
    if "trainer" not in checkpoint:
        raise SggError("the last checkpoint holds weights alone; use it as train.init_checkpoint")
    return checkpoint["trainer"]["iteration"] + 1


def refuse_ignored_changes(config: DictConfig, path: str, trains: bool) -> None:
    """Raise `SggError` for a change to a checkpoint's config that could have no effect."""
    checkpoint, settings = read_checkpoint(path), _settings(config)
    start = completed_iterations(checkpoint) if trains else 0
    if config.train.max_iter < start:
        raise SggError(f"train.max_iter is {config.train.max_iter}, but the run has done {start}")
    stored = checkpoint.get("run") or {"settings": settings | _saved_settings(Path(path).parent)}
    changes = _changes(stored["settings"], settings)
    if not config.train.init_checkpoint:
        changes.pop("train.init_checkpoint", None)
    fixed: tuple[str, ...] = _FIXED_KEYS if trains else ("train.init_checkpoint",)
    if trains and start == config.train.max_iter:  # no step is left
        fixed += ("optimizer.", "lr_multiplier.")
    if any(key.startswith("model.") for key in changes) and trains:
        seed_all_rng(max(0, config.train.get("seed", 0)))
        if _weights_digest(instantiate(config.model)) != stored.get("initial_weights"):
            fixed += ("model.",)  # the checkpoint would overwrite what the change did
    if ignored := [change for key, change in changes.items() if key.startswith(fixed)]:
        raise SggError(
            f"--resume cannot apply {'; '.join(ignored[:3])}. Give the run's own value, or start "
            "a new run in another train.output_dir, with these weights as train.init_checkpoint"
        )


def _settings(config: DictConfig) -> dict[str, str]:
    settings = dict(_leaves(OmegaConf.to_container(config), ""))
    settings.pop("optimizer.params.model", None)  # filled in by training
    return settings


def _saved_settings(folder: Path) -> dict[str, str]:
    """The settings that must not change, from the config.yaml of a run that stored no others."""
    try:
        saved = dict(_leaves(yaml.load((folder / "config.yaml").read_bytes(), _TaglessLoader), ""))
    except (OSError, yaml.YAMLError):
        return {}
    return {key: saved[key] for key in (*_FIXED_KEYS, "model.detector.weights") if key in saved}


class _TaglessLoader(yaml.SafeLoader):
    """Reads the Python objects in detectron2's config.yaml as None, and so runs no code."""


_TaglessLoader.add_multi_constructor("tag:yaml.org,2002:python/", lambda *_: None)


def _leaves(node: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, Mapping | list | tuple):
        for name, child in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _leaves(child, f"{key}.{name}" if key else str(name))
    elif isinstance(node, str | int | float | None):
        # A stored config.yaml names a class by a path, which need not be its module.
        yield key, str(node).rpartition(".")[2] if key.endswith("_target_") else repr(node)
    else:
        yield key, getattr(node, "__name__", type(node).__name__)


def _changes(before: dict[str, str], after: dict[str, str]) -> dict[str, str]:
    return {
        key: f"{key}={after.get(key, 'unset')} (it was {before.get(key, 'unset')})"
        for key in after | before
        if before.get(key) != after.get(key)
    }


def _weights_digest(model: nn.Module) -> str:
    return tensor_digest([*model.parameters(), *model.buffers()])


def _group_sizes(optimizer_state: dict[str, Any]) -> list[int]:
    return [len(group["params"]) for group in optimizer_state["param_groups"]]
