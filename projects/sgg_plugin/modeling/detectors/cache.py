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
_MODULE_INTERNALS = set(vars(nn.Module())) - {"_modules"}


class DetectorCache:
    """An entry's name is a hash of the augmented pixels and of the detector's weights and
    settings, so an entry can never stand in for another image or another detector."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self._versions: list[tuple[int, int]] = []
        self._weights_digest = ""

    def observe(
        self,
        images: Sequence[Tensor],
        run: Callable[[Sequence[Tensor]], DetectorOutput],
        network: nn.Module,
    ) -> DetectorOutput:
        """What `run` gives for each image alone. It may depend on nothing but `network`."""
        device = images[0].device
        precision = torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type)
        detector = repr((self._weights(network), _settings(network), precision))
        seen = []
        for image in images:
            path = self.folder / f"{_digest([image], detector)}.safetensors"
            if not path.exists():
                with atomic_path(path) as scratch:
                    save_file(_packed(run([image])), scratch)
            seen.append(_unpacked(load_file(path, str(device)), image))
        return join_outputs(seen)

    def _weights(self, network: nn.Module) -> str:
        tensors = [*network.parameters(), *network.buffers()]
        versions = [(id(each), each._version) for each in tensors]  # a load bumps the version
        if versions != self._versions:
            self._versions, self._weights_digest = versions, _digest(tensors)
        return self._weights_digest


def join_outputs(parts: Sequence[DetectorOutput]) -> DetectorOutput:
    """One batch from observations of one image each."""
    features = {
        name: ImageList.from_tensors([each.features[name][0] for each in parts]).tensor
        for name in parts[0].features
    }
    proposals = [boxes for each in parts for boxes in each.proposals]
    return DetectorOutput(features, [each.detections[0] for each in parts], proposals)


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
        return [(key, _settings(each)) for key, each in value.items()]
    if isinstance(value, Sequence):
        return [_settings(each) for each in value]
    if isinstance(value, DetectorCache | Tensor):
        return None
    attributes = getattr(value, "__dict__", {}).items()
    own = {name: each for name, each in attributes if name not in _MODULE_INTERNALS}
    return getattr(value, "__qualname__", type(value).__qualname__), _settings(own)


def _packed(seen: DetectorOutput) -> dict[str, Tensor]:
    [found] = seen.detections
    tensors = {_FEATURE + name: values for name, values in seen.features.items()}
    tensors |= dict(boxes=found.pred_boxes.tensor, classes=found.pred_classes, scores=found.scores)
    if seen.proposals:
        tensors["proposals"] = seen.proposals[0].tensor
    return {name: values.contiguous() for name, values in tensors.items()}


def _unpacked(tensors: dict[str, Tensor], image: Tensor) -> DetectorOutput:
    found = Instances(
        tuple(image.shape[1:]),
        pred_boxes=Boxes(tensors.pop("boxes")),
        pred_classes=tensors.pop("classes"),
        scores=tensors.pop("scores"),
    )
    proposals = [Boxes(tensors.pop("proposals"))] if "proposals" in tensors else []
    features = {name.removeprefix(_FEATURE): values for name, values in tensors.items()}
    return DetectorOutput(features, [found], proposals)
