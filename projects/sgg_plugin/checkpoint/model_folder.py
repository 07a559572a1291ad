"""The model folder: all that prediction needs, and nothing that runs code."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import msgspec
import torch
import yaml
from detectron2.config import instantiate
from detectron2.data.transforms import Augmentation
from omegaconf import DictConfig
from safetensors.torch import save_file
from torch import nn

from ..errors import InputError, SggError
from ..files import atomic_path
from ..graph import Vocabulary
from ..modeling.weights import WEIGHTS_FILE, load_weights
from .allow_list import ALLOWED, Target, stored_name
from .budget import TensorBudget
from .signatures import parameter_defaults, target_of

FORMAT_VERSION = 1
CONFIG_FILE, VOCABULARY_FILE = "config.yaml", "vocabulary.json"
DEFAULT_MODEL = Path(__file__).parents[1] / "default_model"
MAX_CONFIG_BYTES, MAX_CONFIG_DEPTH = 1_000_000, 32
SPARE_ELEMENTS = 100_000_000  # that a model may create, beyond one for each byte of its weights

_THE_VOCABULARY = {"from_file": VOCABULARY_FILE}


@dataclass
class ModelDescription:
    """A model's config as plain data, with nothing left that needs the training data."""

    config: dict[str, Any]
    vocabulary: Vocabulary


@dataclass
class StoredModel:
    """A loaded model, and the resizing and channel order that its images need."""

    model: nn.Module
    augmentations: list[Augmentation]
    image_format: str


def describe_model(config: DictConfig) -> ModelDescription:
    vocabulary = instantiate(config.model.get("vocabulary")) or Vocabulary()
    mapper = config.dataloader.get("test", {}).get("mapper", {})
    parts = {"model": config.model, "augmentations": mapper.get("augmentations", [])}
    if mapper.get("image_format", "RGB") != "RGB":
        parts["image_format"] = mapper.image_format
    plain = {key: _plain(node, key, vocabulary) for key, node in parts.items()}
    return ModelDescription({"format_version": FORMAT_VERSION, **plain}, vocabulary)


def save_model(
    model: nn.Module, description: ModelDescription, folder: str | os.PathLike[str]
) -> None:
    """The folder appears whole or not at all."""
    folder = Path(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(prefix=".partial-", dir=folder.parent))
    try:
        weights = {name: it.cpu().contiguous().clone() for name, it in model.state_dict().items()}
        with atomic_path(scratch / "new" / WEIGHTS_FILE) as path:
            save_file(weights, path)
            shutil.copymode(path.parent, path)  # safetensors makes it private to its owner
            path.chmod(path.stat().st_mode & 0o666)
        with atomic_path(scratch / "new" / CONFIG_FILE) as path:
            path.write_bytes(msgspec.yaml.encode(description.config))
        with atomic_path(scratch / "new" / VOCABULARY_FILE) as path:
            names = asdict(description.vocabulary)
            path.write_bytes(msgspec.json.format(msgspec.json.encode(names)))
        if folder.exists():
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)
    finally:
        shutil.rmtree(scratch)


def load_model(
    folder: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    trusted: Sequence[Target] = (),
) -> StoredModel:
    """
    Args:
        folder: None is the model that ships with the package.
        trusted: classes of your own that the folder may name.
    """
    folder = DEFAULT_MODEL if folder is None else Path(folder)
    for name in (CONFIG_FILE, VOCABULARY_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            problem = f"not a model folder: it has no {name}. Training writes one to OUTPUT/model"
            raise InputError(folder, problem)
    config = _read_config(folder / CONFIG_FILE)
    builder = _Builder(folder / CONFIG_FILE, _read_vocabulary(folder / VOCABULARY_FILE), trusted)
    with TensorBudget((folder / WEIGHTS_FILE).stat().st_size + SPARE_ELEMENTS):
        model = builder.build(config.get("model"), "model")
        resizing = builder.build(config.get("augmentations", []), "augmentations")
    if not isinstance(model, nn.Module):
        raise InputError(folder / CONFIG_FILE, "it does not describe a model", "model")
    if not isinstance(resizing, list) or not all(isinstance(it, Augmentation) for it in resizing):
        raise InputError(folder / CONFIG_FILE, "it is not a list of them", "augmentations")
    load_weights(model, folder)
    return StoredModel(model.to(device).eval(), resizing, str(config.get("image_format", "RGB")))


def _plain(node: Any, key: str, vocabulary: Vocabulary) -> Any:
    if isinstance(node, str | int | float | None):
        return node
    if isinstance(node, Vocabulary):
        written_out = {"_target_": stored_name(Vocabulary), **asdict(node)}
        return dict(_THE_VOCABULARY) if node == vocabulary else written_out
    if isinstance(node, type):  # such as a ResNet's block_class
        return {"_class_": stored_name(node)}
    if isinstance(node, Sequence):
        return [_plain(each, f"{key}.{at}", vocabulary) for at, each in enumerate(node)]
    if not isinstance(node, Mapping):
        raise SggError(f"{key} cannot be stored in a model folder; write it as a LazyCall")

    target, entries = target_of(node), {name: node[name] for name in node}
    module = target.__module__ if target else ""
    if module.startswith(("sgg_plugin.data", "sgg_plugin.graph")):
        return _plain(instantiate(node), key, vocabulary)
    if target:
        if module.startswith("sgg_plugin"):  # so that a later change of a default changes nothing
            for name, default in parameter_defaults(target).items():
                if isinstance(default, str | int | float | tuple):
                    entries.setdefault(name, default)
        entries = {"_target_": None} | entries | {"_target_": stored_name(target)}
    left_out = getattr(target, "TRAINING_ONLY", ())
    return {
        name: _plain(entry, f"{key}.{name}", vocabulary)
        for name, entry in entries.items()
        if name not in left_out
    }


class _PlainLoader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it has aliases, which can make a small file too large to read")
        return super().compose_node(parent, index)


def _read_config(path: Path) -> dict[str, Any]:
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

    def __init__(self, path: Path, vocabulary: Vocabulary, trusted: Sequence[Target]) -> None:
        self.path, self.vocabulary = path, vocabulary
        self.targets = {stored_name(target): target for target in (*ALLOWED, *trusted)}

    def build(self, node: Any, key: str) -> Any:
        if key.count(".") > MAX_CONFIG_DEPTH:
            raise InputError(self.path, "the config is too deeply nested", key)
        if isinstance(node, str) and "${" in node:
            raise InputError(self.path, f"interpolations such as {node!r} are not allowed", key)
        if isinstance(node, list):
            return [self.build(each, f"{key}.{at}") for at, each in enumerate(node)]
        if not isinstance(node, dict):
            return node
        if node == _THE_VOCABULARY:
            return self.vocabulary
        if "_class_" in node:
            return self._target({"_target_": node["_class_"]}, key)

        target = self._target(node, key) if "_target_" in node else dict
        arguments = {
            name: self.build(each, f"{key}.{name}")
            for name, each in node.items()
            if name != "_target_"
        }
        try:
            return target(**arguments)
        except Exception as error:  # a constructor can fail in any way on a stranger's values
            raise InputError(self.path, f"cannot build this entry: {error}", key) from error

    def _target(self, node: dict[str, Any], key: str) -> Target:
        target = self.targets.get(str(node["_target_"]))
        if target is None:
            raise InputError(
                self.path,
                f"{node['_target_']} is not a class that a model folder may name. If it is "
                "your own, pass it to load_model in `trusted`",
                key,
            )
        for name in getattr(target, "TRAINING_ONLY", ()):  # these read and write other files
            if name in node:
                raise InputError(self.path, "this setting is for training only", f"{key}.{name}")
        return target
