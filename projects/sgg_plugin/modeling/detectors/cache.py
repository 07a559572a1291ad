"""A frozen detector's output on disk, so that later epochs and runs skip the detector."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from detectron2.structures import Boxes, ImageList, Instances
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ...files import atomic_path
from .base import DetectorOutput

_FEATURE = "feature/"
_FIELDS = ("pred_classes", "scores", "class_probabilities", "box_features")
_MODULE_INTERNALS = set(vars(nn.Module())) - {"_modules"}


class DetectorCache:
    """A folder of detector outputs, a file an image.

    A file's name is a hash of the augmented pixels and of the detector's weights and settings, so
    it can never stand in for another image or another detector.
    """

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self._versions: list[tuple[int, int]] = []
        self._weights_digest = ""

    def __call__(
        self,
        images: Sequence[Tensor],
        detect: Callable[[Sequence[Tensor]], DetectorOutput],
        network: nn.Module,
    ) -> DetectorOutput:
        """What `detect` gives for each image alone. It may depend on nothing but `network`."""
        device = images[0].device
        precision = torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type)
        detector_key = repr((self._weights(network), _settings(network), precision, _FIELDS))
        outputs = []
        for image in images:
            path = self.folder / f"{_digest([image], detector_key)}.safetensors"
            if not path.exists():
                with atomic_path(path) as scratch:
                    save_file(_pack(detect([image])), scratch)
            outputs.append(_unpack(load_file(path, str(device)), image))
        return join_outputs(outputs)

    def _weights(self, network: nn.Module) -> str:
        tensors = [*network.parameters(), *network.buffers()]
        versions = [(id(tensor), tensor._version) for tensor in tensors]  # a load bumps the version
        if versions != self._versions:
            self._versions, self._weights_digest = versions, _digest(tensors)
        return self._weights_digest


def join_outputs(outputs: Sequence[DetectorOutput]) -> DetectorOutput:
    """One batch from outputs of one image each."""
    features = {
        name: ImageList.from_tensors([output.features[name][0] for output in outputs]).tensor
        for name in outputs[0].features
    }
    proposals = [boxes for output in outputs for boxes in output.proposals]
    return DetectorOutput(features, [output.detections[0] for output in outputs], proposals)


def _digest(tensors: Sequence[Tensor], context: str = "") -> str:
    digest = hashlib.sha256(context.encode())
    for tensor in tensors:
        digest.update(repr((tensor.shape, tensor.dtype)).encode())
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()


def _settings(value: Any) -> Any:
    """Every plain value that can be reached from `value`: thresholds, sizes, class names."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return [(key, _settings(entry)) for key, entry in value.items()]
    if isinstance(value, Sequence):
        return [_settings(entry) for entry in value]
    if isinstance(value, DetectorCache | Tensor):
        return None
    attributes = getattr(value, "__dict__", {}).items()
    settings = {name: entry for name, entry in attributes if name not in _MODULE_INTERNALS}
    return getattr(value, "__qualname__", type(value).__qualname__), _settings(settings)


def _pack(output: DetectorOutput) -> dict[str, Tensor]:
    [detections] = output.detections
    tensors = {_FEATURE + name: values for name, values in output.features.items()}
    tensors |= {name: detections.get(name) for name in _FIELDS}
    tensors["boxes"] = detections.pred_boxes.tensor
    if output.proposals:
        tensors["proposals"] = output.proposals[0].tensor
    return {name: values.contiguous() for name, values in tensors.items()}


def _unpack(tensors: dict[str, Tensor], image: Tensor) -> DetectorOutput:
    fields = {name: tensors.pop(name) for name in _FIELDS}
    detections = Instances(tuple(image.shape[1:]), pred_boxes=Boxes(tensors.pop("boxes")), **fields)
    proposals = [Boxes(tensors.pop("proposals"))] if "proposals" in tensors else []
    features = {name.removeprefix(_FEATURE): values for name, values in tensors.items()}
    return DetectorOutput(features, [detections], proposals)
