"""The boxes of a batch of images, as a pair scorer sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import torch
from detectron2.structures import Instances
from torch import Tensor

from ..graph import Vocabulary


@dataclass(eq=False)
class Scenes:
    """N labelled boxes from B images, joined image after image. Pairs are rows of these.

    Attributes:
        boxes: (N, 4) in the pixels of the model's input.
        labels: (N,) predicted or given classes, as positions in `vocabulary.objects`.
        scores: (N,) confidences.
        image_index: (N,) the image that each box is in.
        image_sizes: (B, 2) widths and heights.
        counts: the number of boxes in each image.
        vocabulary: the labels' names, and the predicates to score.
        features: the detector's feature maps, each (B, C, H, W).
        images: B tensors (3, H, W), or none in annotation-only work.
        is_labelled: (N,) true where the label came with the input, and so is final.
        gt_classes: (N,) in training, the class of the matching true box, or -1.
        class_probabilities: (N, classes) the detector's, for a scorer that `reads_box_features`.
        box_features: (N, D) likewise.
    """

    boxes: Tensor
    labels: Tensor
    scores: Tensor
    image_index: Tensor
    image_sizes: Tensor
    counts: list[int]
    vocabulary: Vocabulary
    features: dict[str, Tensor] = field(default_factory=dict)
    images: Sequence[Tensor] = ()
    is_labelled: Tensor | None = None
    gt_classes: Tensor | None = None
    class_probabilities: Tensor | None = None
    box_features: Tensor | None = None

    @classmethod
    def join(
        cls,
        instances: Sequence[Instances],
        vocabulary: Vocabulary,
        features: dict[str, Tensor] | None = None,
        images: Sequence[Tensor] = (),
    ) -> "Scenes":
        """From one `Instances` an image, with `pred_boxes`, `pred_classes` and `scores`."""
        boxes = torch.cat([x.pred_boxes.tensor for x in instances])
        counts = [len(x) for x in instances]
        optional_fields = {
            name: torch.cat([x.get(name) for x in instances])
            for name in ("is_labelled", "gt_classes", "class_probabilities", "box_features")
            if all(x.has(name) for x in instances)
        }
        return cls(
            boxes=boxes,
            labels=torch.cat([x.pred_classes for x in instances]),
            scores=torch.cat([x.scores for x in instances]).float(),
            image_index=torch.repeat_interleave(torch.tensor(counts)).to(boxes.device),
            image_sizes=boxes.new_tensor([x.image_size[::-1] for x in instances]),
            counts=counts,
            vocabulary=vocabulary,
            features=features or {},
            images=images,
            **optional_fields,
        )

    @property
    def starts(self) -> list[int]:
        """Each image's first row."""
        return list(accumulate(self.counts[:-1], initial=0))

    @property
    def matched_labels(self) -> Tensor:
        """(N,) `labels`, but in training the true class of each box that matches a true box."""
        if self.gt_classes is None:
            return self.labels
        return self.gt_classes.where(self.gt_classes >= 0, self.labels)
