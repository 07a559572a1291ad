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
        labels: (N,) positions in `vocabulary.objects`.
        scores: (N,) confidences.
        image_index: (N,) the image that each box is in.
        image_sizes: (B, 2) widths and heights.
        counts: the number of boxes in each image.
        vocabulary: the labels' names, and the predicates to score.
        features: the detector's feature maps, each (B, C, H, W).
        images: B tensors (3, H, W), or none in annotation-only work.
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

    @classmethod
    def join(
        cls,
        instances: Sequence[Instances],
        vocabulary: Vocabulary,
        features: dict[str, Tensor] | None = None,
        images: Sequence[Tensor] = (),
    ) -> "Scenes":
        """From one `Instances` an image, with `pred_boxes`, `pred_classes` and `scores`."""
        boxes = torch.cat([each.pred_boxes.tensor for each in instances])
        counts = [len(each) for each in instances]
        return cls(
            boxes=boxes,
            labels=torch.cat([each.pred_classes for each in instances]),
            scores=torch.cat([each.scores for each in instances]).float(),
            image_index=torch.repeat_interleave(torch.tensor(counts)).to(boxes.device),
            image_sizes=boxes.new_tensor([each.image_size[::-1] for each in instances]),
            counts=counts,
            vocabulary=vocabulary,
            features=features or {},
            images=images,
        )

    @property
    def starts(self) -> list[int]:
        """Each image's first row."""
        return list(accumulate(self.counts[:-1], initial=0))
