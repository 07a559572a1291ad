"""Opening a model folder, which may be a stranger's."""

import os
from collections.abc import Sequence
from pathlib import Path
from threading import get_ident
from typing import Any

import msgspec
import torch
import yaml
from detectron2.data.transforms import Augmentation
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from ..errors import InputError, SggError
from ..graph import Vocabulary
from ..modeling import SceneGraphModel
from ..modeling.weights import WEIGHTS_FILE, load_weights
from .migrations import name_rcnn_classes
from .trust import Target, TrustedTargets

FORMAT_VERSION = 1
CONFIG_FILE, VOCABULARY_FILE = "config.yaml", "vocabulary.json"
MODEL_FILES = (CONFIG_FILE, VOCABULARY_FILE, WEIGHTS_FILE)
VOCABULARY_REFERENCE = {"from_file": VOCABULARY_FILE}
DEFAULT_MODEL = Path(__file__).parents[1] / "default_model"
MAX_CONFIG_BYTES, MAX_CONFIG_DEPTH = 1_000_000, 32
SPARE_PARAMETERS = 100_000_000  # that a model may create, beyond one for each byte of its weights
MIN_LAYER_COST = 5_000  # so that a vast number of tiny layers is stopped too


def load_model(
    folder: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = "cpu",
    trusted: Sequence[Target | str] = (),
) -> Any:
    """A folder's `nn.Module`, in evaluation mode, which takes detectron2's input dicts.

    Its `augmentations` and `image_format` say how to prepare an image for it.

    Args:
        folder: None is the model that ships with the package.
        device: None is CUDA where there is one.
        trusted: classes of your own that the folder may name, or their names as "module.Class".
    """
    folder, device = DEFAULT_MODEL if folder is None else Path(folder), _usable_device(device)
    for name in MODEL_FILES:
        if not (folder / name).is_file():
            problem = f"not a model folder: it has no {name}. Training writes one to OUTPUT/model"
            raise InputError(folder, problem)
    config, builder = read_config(folder / CONFIG_FILE), _Builder(folder, trusted)
    name_rcnn_classes(config, builder.vocabulary)
    with register_module_parameter_registration_hook(builder.count_parameter):
        model: Any = builder.build(config.get("model"), "model")
    steps = builder.build(config.get("augmentations", []), "augmentations")
    if not isinstance(model, nn.Module):
        raise InputError(builder.path, "it does not describe a model", "model")
    if not isinstance(steps, list) or not all(isinstance(step, Augmentation) for step in steps):
        raise InputError(builder.path, "it is not a list of them", "augmentations")
    load_weights(model, folder)
    vars(model).update(augmentations=steps, image_format=str(config.get("image_format", "RGB")))
    return model.to(device).eval()


def load_scene_graph_model(folder: str | os.PathLike[str] | None, *options: Any) -> SceneGraphModel:
    """As `load_model`, but it refuses a plain detector or a pre-trained encoder."""
    model = load_model(folder, *options)
    if not isinstance(model, SceneGraphModel):
        raise SggError(f"{folder} holds a {type(model).__name__}, which has no relations")
    return model


def _usable_device(name: str | torch.device | None) -> torch.device:
    try:
        device = name or ("cuda" if torch.cuda.is_available() else "cpu")
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise SggError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from error


class _PlainLoader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it has aliases, which can make a small file too large to read")
        return super().compose_node(parent, index)


def read_config(path: Path) -> dict[str, Any]:
    """A folder's config as plain data, of which nothing is built."""
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(path, f"it is larger than the limit of {MAX_CONFIG_BYTES:,} bytes")
    try:
        config = yaml.load(path.read_bytes(), _PlainLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(path, f"it is not plain YAML: {error}") from error
    version = config.get("format_version") if isinstance(config, dict) else None
    if not isinstance(version, int):
        raise InputError(path, "it has no format_version, so it is not a model folder's config")
    if version > FORMAT_VERSION:
        raise InputError(
            path,
            f"format version {version} is newer than this release reads ({FORMAT_VERSION}); "
            "upgrade sgg_plugin",
        )
    return config


def _read_vocabulary(path: Path) -> Vocabulary:
    try:
        names = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, list[str]])
        return Vocabulary(names["objects"], names["predicates"])
    except (ValueError, KeyError, msgspec.DecodeError, SggError) as error:
        raise InputError(path, f"it must list 'objects' and 'predicates' ({error})") from error


class _Builder:
    """Builds a stored config. detectron2's `instantiate` would import and call anything."""

    def __init__(self, folder: Path, trusted: Sequence[Target | str]) -> None:
        self.path, self.targets = folder / CONFIG_FILE, TrustedTargets(trusted)
        self.vocabulary = _read_vocabulary(folder / VOCABULARY_FILE)
        self.parameters_left = (folder / WEIGHTS_FILE).stat().st_size + SPARE_PARAMETERS
        self.thread = get_ident()

    def count_parameter(self, _module: nn.Module, _name: str, parameter: nn.Parameter) -> None:
        """Stop at a layer that the weights cannot explain, before its memory is written."""
        if get_ident() == self.thread:  # torch calls this for every thread's modules
            self.parameters_left -= max(parameter.numel(), MIN_LAYER_COST)
            if self.parameters_left < 0:
                raise MemoryError("it is far larger than the folder's weights")

    def build(self, node: Any, key: str) -> Any:
        if key.count(".") > MAX_CONFIG_DEPTH:
            raise InputError(self.path, "the config is too deeply nested", key)
        if isinstance(node, str) and "${" in node:
            raise InputError(self.path, f"interpolations such as {node!r} are not allowed", key)
        if isinstance(node, list):
            return [self.build(entry, f"{key}.{index}") for index, entry in enumerate(node)]
        if not isinstance(node, dict):
            return node
        if node == VOCABULARY_REFERENCE:
            return self.vocabulary
        if "_class_" in node:
            return self._target({"_target_": node["_class_"]}, key)

        target = self._target(node, key) if "_target_" in node else dict
        arguments = {
            name: self.build(entry, f"{key}.{name}")
            for name, entry in node.items()
            if name != "_target_"
        }
        try:
            return target(**arguments)
        except Exception as error:  # a constructor can fail in any way on a stranger's values
            raise InputError(self.path, f"cannot build this entry: {error}", key) from error

    def _target(self, node: dict[str, Any], key: str) -> Target:
        try:
            target = self.targets.find(str(node["_target_"]))
        except SggError as error:
            raise InputError(self.path, str(error), key) from error
        for name in getattr(target, "TRAINING_ONLY", ()):  # these read and write other files
            if name in node:
                raise InputError(self.path, "this setting is for training only", f"{key}.{name}")
        return target
