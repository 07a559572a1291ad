"""Features of everyday photos, which ship as the counter-examples that users do not give."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import msgspec
from detectron2.structures import Instances
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from ..files import atomic_path
from ..structures import Names, translate_ids
from .features import labelled_boxes
from .fitting import Linear

BACKGROUND_FILE = Path(__file__).with_name("background.safetensors")


@dataclass
class Background:
    """The default model's outputs for B photos, with M detections and R `Regions` in all.

    Attributes:
        networks: the hub names of the OWL-ViT and the SigLIP that they come from.
        names: what `labels` mean.
        embeddings: (B, D) of the whole photos.
        sizes, counts: (B, 2) heights and widths, and (B,) the photos' numbers of detections.
        boxes, labels, scores: (M, 4) in pixels, (M,) and (M,).
        region_embeddings, region_biases, region_photos: (R, E), (R,), and (R,) rows of the B.
    """

    networks: list[str]
    names: list[str]
    embeddings: Tensor
    sizes: Tensor
    counts: Tensor
    boxes: Tensor
    labels: Tensor
    scores: Tensor
    region_embeddings: Tensor
    region_biases: Tensor
    region_photos: Tensor

    @classmethod
    def load(cls, path: Path = BACKGROUND_FILE) -> Self:
        """Read the file that `python -m tools.default_model.background` writes."""
        with safe_open(path, "pt") as file:
            values = {name: msgspec.json.decode(text) for name, text in file.metadata().items()}
        for name, tensor in load_file(path).items():
            values[name] = tensor.float() if tensor.is_floating_point() else tensor
        return cls(**values)

    def save(self, path: Path = BACKGROUND_FILE) -> None:
        """Write it in half precision."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        lists = {
            name: msgspec.json.encode(values.pop(name)).decode() for name in ("networks", "names")
        }
        tensors = {name: x.half() if x.is_floating_point() else x for name, x in values.items()}
        with atomic_path(path) as scratch:
            scratch.write_bytes(save(tensors, lists))

    def doubts(self, check: Linear) -> Tensor:
        """(B,) each photo's weight as a negative. One that passes a word's `check` may show it."""
        return 1 - check(self.embeddings).sigmoid() * check.weight.any()

    def detections(self, names: Names) -> list[Instances]:
        """Each photo's objects among `names`."""
        labels = translate_ids(self.labels, tuple(self.names), names)
        columns = (x.split(self.counts.tolist()) for x in (self.boxes, labels, self.scores))
        photos = zip(map(tuple, self.sizes.tolist()), *columns, strict=True)
        return [x[x.pred_classes >= 0] for x in (labelled_boxes(*photo) for photo in photos)]
