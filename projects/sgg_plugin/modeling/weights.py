"""Checkpoints that load completely or not at all, and are never left half written."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pickle import UnpicklingError
from typing import Any

import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.utils.file_io import PathManager
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from ..errors import InputError, SggError
from ..files import Outputs

WEIGHTS_FILE = "model.safetensors"

PathManager.set_logging(False)  # iopath's telemetry prints a harmless but alarming traceback


class StrictCheckpointer(DetectionCheckpointer):
    """detectron2's checkpointer, but a mismatch is an error. It also reads model folders.

    Args:
        outputs: the guard of the folder to save in.
        new_weights: patterns of the model's names that a checkpoint may lack, or hold in another
            shape.
        unused_weights: patterns of a checkpoint's names that the model may lack.
        pattern_keys: where the user sets those two. An error names it if `new_weights` is given.
    """

    def __init__(
        self,
        model: nn.Module,
        outputs: Outputs | None = None,
        new_weights: Sequence[str] | None = None,
        unused_weights: Sequence[str] = (),
        pattern_keys: str = "train.new_weights and train.unused_weights",
        **checkpointables: Any,
    ) -> None:
        super().__init__(model, str(outputs.folder) if outputs else "", **checkpointables)
        self.outputs = outputs
        self.new_weights, self.unused_weights = new_weights or (), unused_weights
        self.advice = f". To start training from a part of it, name the rest in {pattern_keys}"
        if new_weights is None:
            self.advice = ""

    def load(self, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        path = _weights_file(path)
        if path and "://" not in path and not os.path.isfile(path):
            raise InputError(path, "there is no such checkpoint")
        try:
            return super().load(path, *args, **kwargs)
        except SggError as error:
            raise InputError(path, str(error)) from error

    def save(self, name: str, **extras: Any) -> None:
        if self.outputs and self.save_to_disk:
            parts = {"model": self.model, **self.checkpointables}
            states = {key: part.state_dict() for key, part in parts.items()}
            with self.outputs.writing(self.outputs.folder / f"{name}.pth") as scratch:
                torch.save(states | extras, scratch)
            with self.outputs.writing(self.outputs.folder / "last_checkpoint") as scratch:
                scratch.write_text(f"{name}.pth")

    def _load_file(self, filename: str) -> dict[str, Any]:
        try:
            if filename.endswith(".safetensors"):
                return {"model": load_file(filename)}
            return super()._load_file(filename)
        except FileNotFoundError as error:
            raise SggError("there is no such checkpoint") from error
        except (SafetensorError, UnpicklingError, RuntimeError, EOFError) as error:
            raise SggError(f"the checkpoint is damaged or is not one ({error})") from error

    def _load_model(self, checkpoint: dict[str, Any]) -> Any:
        incompatible = super()._load_model(checkpoint)
        reshaped = [name for name, *_ in incompatible.incorrect_shapes]
        missing = set(incompatible.missing_keys) - set(reshaped)
        faults = {
            "lacks": _unmatched(missing, self.new_weights),
            "has another shape for": _unmatched(reshaped, self.new_weights),
            "has the unknown": _unmatched(incompatible.unexpected_keys, self.unused_weights),
        }
        listed = [
            f"it {fault} {', '.join(names[:3])}" + f" and {len(names) - 3} more" * (len(names) > 3)
            for fault, names in faults.items()
            if names
        ]
        if listed:
            faults_text = "; ".join(listed)
            raise SggError(f"the checkpoint does not fit the model: {faults_text}{self.advice}")
        return incompatible


def load_weights(model: nn.Module, path: str | os.PathLike[str], **patterns: Any) -> None:
    """Fill `model` from a checkpoint or a model folder; `patterns` are `StrictCheckpointer`'s."""
    if not path:
        raise SggError("the path of the weights is empty")
    StrictCheckpointer(model, **patterns).load(str(path))


def read_checkpoint(path: str) -> dict[str, Any]:
    """The content of a checkpoint or a model folder, loaded into no model."""
    path = _weights_file(path)
    try:
        return StrictCheckpointer(nn.Module())._load_file(path)
    except SggError as error:
        raise InputError(path, str(error)) from error


def _weights_file(path: str) -> str:
    return os.path.join(path, WEIGHTS_FILE) if os.path.isdir(path) else path


def _unmatched(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return sorted(name for name in names if not any(fnmatchcase(name, glob) for glob in patterns))
