"""What a scorer's ONNX file computes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.export import Dim

from ...errors import SggError
from ...graph import Vocabulary
from ...layers.ranking import all_pairs
from ...modeling import SceneGraphModel
from ...structures import Scenes, translate_ids


class ScorerGraph(nn.Module):
    """A model's pair scorer for one image and fixed names.

    Inputs are `boxes` (N, 4), their `labels` (N,) and `scores` (N,), the `image_size` as
    (width, height), `pairs` (P, 2), and the detector's `maps` (1, C, H, W) if the scorer reads
    pixels. Outputs are each predicate's probability (P, predicates) and features (P, D).
    """

    output_names = ("probabilities", "pair_features")
    tolerance = 1e-4

    def __init__(self, model: SceneGraphModel, vocabulary: Vocabulary) -> None:
        super().__init__()
        if model.scorer.reads_box_features:
            raise SggError("a scorer that reads the detector's box features cannot be exported")
        self.scorer, self.objects = model.scorer, vocabulary.objects
        self.long_tail, self.scorer.is_exported = model.long_tail, True
        self.names = model.scored_vocabulary(vocabulary)
        self.columns = [1 + self.names.predicate_ids[name] for name in vocabulary.predicates]
        self.shapes = model.detector.output_shape() if model.scorer.reads_pixels else {}
        self.input_names = ["boxes", "labels", "scores", "image_size", "pairs", *self.shapes]
        per_box, maps = {0: "N"}, [{2: Dim.DYNAMIC, 3: Dim.DYNAMIC} for _ in self.shapes]
        self.dynamic_shapes = per_box, per_box, per_box, None, {0: "P"}, maps

    def forward(
        self,
        boxes: Tensor,
        labels: Tensor,
        scores: Tensor,
        image_size: Tensor,
        pairs: Tensor,
        maps: Sequence[Tensor],
    ) -> tuple[Tensor, Tensor]:
        scenes = self.scenes(boxes, labels, scores, image_size)
        scenes.features = dict(zip(self.shapes, maps, strict=True))
        return self.score(scenes, pairs)

    def scenes(self, boxes: Tensor, labels: Tensor, scores: Tensor, image_size: Tensor) -> Scenes:
        """The scorer's input, as yet without pixels."""
        labels = translate_ids(labels, self.objects, self.names.objects)
        image_index, counts = torch.zeros_like(labels), [boxes.shape[0]]
        return Scenes(boxes, labels, scores, image_index, image_size[None], counts, self.names)

    def score(self, scenes: Scenes, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """The two outputs."""
        logits, pair_features = self.scorer(scenes, self.scorer.describe_boxes(scenes), pairs)
        logits = self.long_tail.adjust(logits, self.names.predicates)
        return self.scorer.probabilities(logits)[:, self.columns], pair_features

    def examples(self) -> list[tuple]:
        """Seeded inputs: one to export with, then those to check the file on."""
        sizes = [(7, 512, 384), (2, 320, 256), (9, 192, 384), (23, 640, 448)]
        return [self._example(*size) for size in sizes]

    def difference(self, outputs: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
        """The largest between two runs' probabilities."""
        return float((outputs[0] - expected[0]).abs().max())

    def _example(self, count: int, width: int, height: int) -> tuple:
        random = torch.Generator().manual_seed(count)
        size = torch.tensor([width, height], dtype=torch.float)
        corners = torch.rand(count, 2, 2, generator=random).sort(dim=1).values * size
        labels = torch.randint(len(self.objects), [count], generator=random)
        maps = [
            torch.rand(1, x.channels, height // x.stride, width // x.stride, generator=random)
            for x in self.shapes.values()
        ]
        scores = torch.rand(count, generator=random)
        return corners.flatten(1), labels, scores, size, all_pairs(count), maps
