"""Finding and naming objects outside a detector's classes, with OWL-ViT."""

from collections.abc import Sequence

import torch
from detectron2.layers import batched_nms
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert, box_iou
from torchvision.transforms.functional import normalize

from ...structures import Names, Scenes, translate_ids
from .objects import BoxLabeller
from .transformers_models import Owl

CLIP_MEAN, CLIP_STD = [122.77, 116.75, 104.09], [68.5, 66.63, 70.32]
MIN_SCORE, DUPLICATE_IOU = 0.05, 0.4


class OwlLabeller(BoxLabeller):
    """Finds and names the classes that the detector lacks. OWL-ViT is loaded only for those.

    Args:
        scale, shift: put OWL-ViT's logits on the scale of the detector's, which is far more
            confident, so that one threshold serves both.
    """

    HUB_NAMES = ("name",)

    def __init__(
        self, name: str = "google/owlvit-base-patch32", scale: float = 1.0, shift: float = 0.0
    ) -> None:
        super().__init__()
        self.owl = Owl(name)
        self.scale, self.shift = scale, shift

    def forward(self, scenes: Scenes, names: Names) -> Tensor:
        labels = translate_ids(scenes.labels, scenes.vocabulary.objects, names)
        scores = F.one_hot(labels + 1, 1 + len(names))[:, 1:] * scenes.scores[:, None]
        votes = []
        for image, given_boxes in zip(
            scenes.images, scenes.boxes.split(scenes.counts), strict=True
        ):
            boxes, probabilities = self._predict(image, names)
            overlap, nearest = box_iou(given_boxes, boxes).nan_to_num().topk(8, dim=1)
            votes.append((overlap[..., None] * probabilities[nearest]).amax(dim=1))
        return torch.maximum(scores, torch.cat(votes))

    def detect(
        self, scenes: Scenes, detections: Sequence[Instances], names: Names
    ) -> list[Instances]:
        new_names = tuple(name for name in names if name not in scenes.vocabulary.object_ids)
        results = []
        for image, x in zip(scenes.images, detections, strict=True):
            corners, probabilities = self._predict(image, new_names)
            boxes, (scores, classes) = Boxes(corners), probabilities.max(dim=1)
            boxes.clip(x.image_size)
            keep = ((scores > MIN_SCORE) & boxes.nonempty()).nonzero()[:, 0]
            keep = keep[batched_nms(boxes.tensor[keep], scores[keep], classes[keep], DUPLICATE_IOU)]
            class_ids = [
                translate_ids(x.pred_classes, scenes.vocabulary.objects, names),
                translate_ids(classes[keep], new_names, names),
            ]
            joined = Instances(
                x.image_size,
                pred_boxes=Boxes.cat([x.pred_boxes, boxes[keep]]),
                pred_classes=torch.cat(class_ids),
                scores=torch.cat([x.scores, scores[keep]]),
            )
            results.append(joined[joined.pred_classes >= 0])
        return results

    @torch.no_grad()
    def _predict(self, image: Tensor, names: Names) -> tuple[Tensor, Tensor]:
        """A box (Q, 4) for each patch of the image, and its probabilities (Q, names)."""
        side = self.owl.config.vision_config.image_size
        pixels = F.interpolate(image[None].float(), (side, side), mode="bicubic", antialias=True)
        [boxes], [logits], _ = self.owl.predict(normalize(pixels, CLIP_MEAN, CLIP_STD), names)
        size = boxes.new_tensor(image.shape[:0:-1]).repeat(2)
        probabilities = (logits * self.scale + self.shift).sigmoid()
        return box_convert(boxes, "cxcywh", "xyxy") * size, probabilities
