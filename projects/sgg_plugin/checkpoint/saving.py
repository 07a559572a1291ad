"""Writing a model folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import safetensors.torch
from detectron2.config import instantiate
from omegaconf import DictConfig
from torch import Tensor, nn

from ..errors import SggError
from ..files import OutputError, atomic_path
from ..graph import Vocabulary
from ..modeling.hub import pin_revision
from ..modeling.weights import WEIGHTS_FILE
from .loading import CONFIG_FILE, FORMAT_VERSION, MODEL_FILES, VOCABULARY_FILE, VOCABULARY_REFERENCE
from .signatures import parameter_defaults, target_of
from .trust import ALLOWED, Target, stored_name


@dataclass
class ModelDescription:
    """A model's config as plain data, with nothing left that needs the training data.

    Attributes:
        untrusted_names: the classes from outside the package, which loading must be told to trust.
    """

    vocabulary: Vocabulary
    config: dict[str, Any] = field(default_factory=dict)
    untrusted_names: list[str] = field(default_factory=list)

    def plain(self, node: Any, key: str) -> Any:
        """The config's entry `key` as the folder stores it."""
        if isinstance(node, str | int | float | None):
            return node
        if isinstance(node, Vocabulary):
            written_out = {"_target_": stored_name(Vocabulary), **asdict(node)}
            return dict(VOCABULARY_REFERENCE) if node == self.vocabulary else written_out
        if isinstance(node, type):  # such as a ResNet's block_class
            return {"_class_": self._name(node)}
        if isinstance(node, Sequence):
            return [self.plain(entry, f"{key}.{index}") for index, entry in enumerate(node)]
        if not isinstance(node, Mapping):
            raise SggError(
                f"{key} cannot be stored in a model folder; write it as a LazyCall, or list it in "
                "its class's TRAINING_ONLY"
            )

        target, entries = target_of(node), {name: node[name] for name in node}
        module = target.__module__ if target else ""
        if module.startswith(("sgg_plugin.data", "sgg_plugin.graph")):
            return self.plain(instantiate(node), key)
        if target:
            if module.startswith("sgg_plugin."):  # so that a new default changes no stored model
                for name, default in parameter_defaults(target).items():
                    if isinstance(default, str | int | float | tuple):
                        entries.setdefault(name, default)
            for name in entries.keys() & getattr(target, "HUB_NAMES", ()):
                entries[name] = pin_revision(entries[name])
            entries = {"_target_": None} | entries | {"_target_": self._name(target)}
        return {
            name: self.plain(entry, f"{key}.{name}")
            for name, entry in entries.items()
            if name not in getattr(target, "TRAINING_ONLY", ())
        }

    def _name(self, target: Target) -> str:
        name = stored_name(target)
        if target not in ALLOWED and name not in self.untrusted_names:
            self.untrusted_names.append(name)
        return name


def describe_model(config: DictConfig) -> ModelDescription:
    """What to store of a LazyConfig: the model, and its test input's size and channel order."""
    description = ModelDescription(instantiate(config.model.get("vocabulary")) or Vocabulary())
    mapper = config.dataloader.get("test", {}).get("mapper", {})
    parts = {"model": config.model, "augmentations": mapper.get("augmentations", [])}
    if mapper.get("image_format", "RGB") != "RGB":
        parts["image_format"] = mapper.image_format
    description.config["format_version"] = FORMAT_VERSION
    description.config |= {key: description.plain(node, key) for key, node in parts.items()}
    return description


def save_model(
    model: nn.Module, description: ModelDescription, folder: str | os.PathLike[str]
) -> None:
    """Write the folder, which appears whole or not at all."""
    save_weights(model.state_dict(), description, Path(folder))


def refuse_other_files(folder: Path) -> None:
    """Raise `OutputError` if the folder holds more than a model."""
    if others := sorted(path for path in folder.glob("*") if path.name not in MODEL_FILES):
        raise OutputError(others[0], "saving a model here would delete it. Choose another folder")


def save_weights(state: Mapping[str, Tensor], description: ModelDescription, folder: Path) -> None:
    """As `save_model`, from a state dict."""
    refuse_other_files(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    weights = {name: x.cpu().contiguous().clone() for name, x in state.items()}
    contents = {
        WEIGHTS_FILE: safetensors.torch.save(weights),
        CONFIG_FILE: msgspec.yaml.encode(description.config),
        VOCABULARY_FILE: msgspec.json.format(msgspec.json.encode(asdict(description.vocabulary))),
    }
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        for name, content in contents.items():
            with atomic_path(Path(scratch, "new", name)) as path:
                path.write_bytes(content)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        Path(scratch, "new").rename(folder)
