"""A frozen detector's output on disk, so that later epochs and runs skip the detector."""

from collections.abc import Callable, Sequence

import torch
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn

from ...layers.fingerprint import settings_of, tensor_digest
from ..feature_cache import cached_tensors
from .base import DetectorOutput

_FEATURE = "feature/"
_FIELDS = ("pred_classes", "scores", "class_probabilities", "box_features")


class DetectorCache:
    """A folder of detector outputs, a file an image.

    A file's name is a hash of the augmented pixels and of the detector's weights and settings, so
    it can never stand in for another image or another detector.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._versions: list[tuple[int, int]] = []
        self._weights_digest = ""

    def __call__(
        self,
        images: Sequence[Tensor],
        detect: Callable[[Sequence[Tensor]], DetectorOutput],
        network: nn.Module,
        context: str = "",
    ) -> DetectorOutput:
        """What `detect` gives for each image alone. It depends on `network` and `context` only."""
        device = images[0].device
        precision = torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type)
        detector_key = repr((self._weights(network), settings_of(network), precision, _FIELDS))
        detector_key += context
        outputs = []
        for image in images:
            tensors = cached_tensors(self.folder, detector_key, image, lambda x: _pack(detect([x])))
            outputs.append(_unpack(tensors, image))
        return join_outputs(outputs)

    def _weights(self, network: nn.Module) -> str:
        tensors = [*network.parameters(), *network.buffers()]
        versions = [(id(tensor), tensor._version) for tensor in tensors]  # a load bumps the version
        if versions != self._versions:
            self._versions, self._weights_digest = versions, tensor_digest(tensors)
        return self._weights_digest


def join_outputs(outputs: Sequence[DetectorOutput]) -> DetectorOutput:
    """One batch from outputs of one image each."""
    features = {
        name: ImageList.from_tensors([output.features[name][0] for output in outputs]).tensor
        for name in outputs[0].features
    }
    proposals = [boxes for output in outputs for boxes in output.proposals]
    return DetectorOutput(features, [output.detections[0] for output in outputs], proposals)


def _pack(output: DetectorOutput) -> dict[str, Tensor]:
    [detections] = output.detections
    tensors = {_FEATURE + name: values for name, values in output.features.items()}
    tensors |= {name: detections.get(name) for name in _FIELDS}
    tensors["boxes"] = detections.pred_boxes.tensor
    if output.proposals:
        tensors["proposals"] = output.proposals[0].tensor
    return tensors


def _unpack(tensors: dict[str, Tensor], image: Tensor) -> DetectorOutput:
    fields = {name: tensors.pop(name) for name in _FIELDS}
    detections = Instances(tuple(image.shape[1:]), pred_boxes=Boxes(tensors.pop("boxes")), **fields)
    proposals = [Boxes(tensors.pop("proposals"))] if "proposals" in tensors else []
    features = {name.removeprefix(_FEATURE): values for name, values in tensors.items()}
    return DetectorOutput(features, [detections], proposals)
