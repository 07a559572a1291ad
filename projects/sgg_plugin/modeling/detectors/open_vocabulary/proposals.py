"""Boxes from frozen OWL-ViT and DETR, and what the two say about each name."""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

import torch
from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert, box_iou
from torchvision.transforms.v2.functional import normalize

from ...feature_cache import cached_features
from ...hub import HubModel
from ...resize import ResizeIntoRange
from ...text import ClipTextEncoder
from ..given_boxes import IMAGENET_MEAN, IMAGENET_STD
from ..owl_labeller import CLIP_MEAN, CLIP_STD

COCO_IDS = {category["name"]: category["id"] for category in COCO_CATEGORIES if category["isthing"]}
TOKEN_WIDTH, QUERY_WIDTH, NUM_CUES = 768, 512, 9
OWL_BOXES, DETR_BOXES = 150, 50
STRIDE = 32
DETR_CUE, COCO_CUE = 7, 8  # positive for DETR's boxes alone, and 1 for its classes alone
_TEMPLATES = ("a photo of a {}", "{}")
_NEIGHBOURS = 6
_SURE_VOTE_LOGIT = -2.5


class Proposals(NamedTuple):
    """N boxes of one image, OWL-ViT's and then DETR's, for C names. A batch adds a first axis.

    Attributes:
        boxes: (N, 4) corners from 0 to 1.
        tokens: (N, TOKEN_WIDTH) OWL-ViT's token, which for a DETR box is its nearest box's.
        cues: (N, C, NUM_CUES) evidence for each name, of about unit size. The first is OWL-ViT's
            zero-shot logit, over 3.
    """

    boxes: Tensor
    tokens: Tensor
    cues: Tensor


class OwlTextEncoder(ClipTextEncoder):
    """OWL-ViT's query vectors of class names, from the network that the detector has loaded."""

    def __init__(self, owl: HubModel) -> None:
        super().__init__(owl.name, QUERY_WIDTH)
        self.pretrained = owl

    def encode(self, texts: Sequence[str]) -> Tensor:
        prompts = [template.format(text) for text in texts for template in _TEMPLATES]
        return F.normalize(super().encode(prompts)).view(len(texts), -1, self.width).sum(dim=1)


class Proposer:
    """The two frozen networks. DETR is the more exact, but knows COCO's classes alone."""

    def __init__(self, owl: str, detr: str, cache_dir: str | None = None) -> None:
        self.owl = HubModel("OwlViTForObjectDetection", owl, ["owlvit"])
        self.detr = HubModel("DetrForObjectDetection", detr, ["model"])
        self.detr_resize, self.cache_dir = ResizeIntoRange(480, 480, 800), cache_dir
        self.owl_side: int | None = None  # in place of the one that it was trained at

    @torch.no_grad()
    def __call__(
        self, image: Tensor, queries: Tensor, coco_ids: Tensor, rival_queries: Tensor
    ) -> tuple[Proposals, Tensor]:
        """The proposals in an image (3, H, W) from 0 to 255, and its tokens (TOKEN_WIDTH, S, S).

        Args:
            queries: (C, QUERY_WIDTH) unit vectors from `OwlTextEncoder`.
            coco_ids: (C,) the DETR output that votes for each name, or -1.
            rival_queries: (R, QUERY_WIDTH) everyday names. One that fits a box better counts
                against the others, whether or not it was asked for.
        """
        tokens = cached_features(self.cache_dir, self.owl, image, self._run_owl)["tokens"]
        grid = tokens.unflatten(0, (isqrt(len(tokens)), -1))[None]
        detr = self.detr_outputs(image)
        with torch.autocast(image.device.type, enabled=False):
            owl = self.owl.on(image.device)
            logits = owl.class_predictor(tokens[None], torch.cat([queries, rival_queries])[None])[0]
            logits, best_logits = logits[0, :, : len(queries)], logits[0].amax(dim=1)
            owl_boxes = _corners(owl.box_predictor(tokens[None], grid, bool(self.owl_side))[0])

            probabilities = detr["logits"].softmax(dim=1)
            objectness, detr_rows = (1 - probabilities[:, -1]).topk(DETR_BOXES)
            probabilities = probabilities[detr_rows][:, coco_ids] * (coco_ids >= 0)
            detr_boxes = _corners(detr["boxes"][detr_rows])

            owl_rows = best_logits.topk(OWL_BOXES).indices
            boxes = torch.cat([owl_boxes[owl_rows], detr_boxes])
            overlaps, neighbours = box_iou(boxes, owl_boxes).nan_to_num().topk(_NEIGHBOURS, dim=1)
            support = logits[neighbours] + 4 * overlaps.clamp(min=0.05).log()[..., None]
            rows = torch.cat([owl_rows, neighbours[OWL_BOXES:, 0]])
            overlaps, voters = box_iou(boxes, detr_boxes).nan_to_num().topk(_NEIGHBOURS, dim=1)
            votes = (overlaps[..., None] ** 2 * probabilities[voters]).amax(dim=1)
            is_coco = (coco_ids >= 0).float()
            # OWL-ViT can miss a class altogether, as in a panorama, and must not overrule DETR.
            floor = (_SURE_VOTE_LOGIT + 6 * votes.log()).clamp(min=-12)
            own_logits = logits[rows].maximum(floor)
            cues = [
                own_logits / 3,
                support.amax(dim=1).maximum(floor - 1) / 3 + 1.5,
                torch.cat([logits, floor]).amax(dim=0) / 3 + 1,
                (own_logits - best_logits[rows, None]).clamp(-6, 0) / 3,
                2 * votes,
                ((votes + 0.01).log() / 2 + 1) * is_coco,
                2 * F.pad(probabilities**4, (0, 0, OWL_BOXES, 0)),
                F.pad(objectness + 1, (OWL_BOXES, 0))[:, None] / 2,
                is_coco,
            ]
        proposals = Proposals(boxes, tokens[rows], torch.stack(torch.broadcast_tensors(*cues), 2))
        return proposals, grid[0].permute(2, 0, 1)

    def detr_outputs(self, image: Tensor) -> dict[str, Tensor]:
        """DETR's "logits" and "boxes", a row a query, and its "encoder" map (h, w, C)."""
        return cached_features(self.cache_dir, self.detr, image, self._run_detr)

    def _run_owl(self, image: Tensor) -> dict[str, Tensor]:
        owl = self.owl.on(image.device)
        side = self.owl_side or owl.config.vision_config.image_size
        pixels = F.interpolate(image[None].float(), (side, side), mode="bicubic", antialias=True)
        grid, _ = owl.image_embedder(normalize(pixels, CLIP_MEAN, CLIP_STD), bool(self.owl_side))
        return {"tokens": grid.flatten(1, 2)[0].half()}

    def _run_detr(self, image: Tensor) -> dict[str, Tensor]:
        # An export can follow the sizes within DETR only for multiples of 4 that span two cells.
        height, width = image.shape[1:]
        resized = self.detr_resize.output_size(height, width, step=4, min_steps=STRIDE // 2)
        pixels = F.interpolate(image[None].float(), resized, mode="bilinear", antialias=True)
        pixels = normalize(pixels, list(IMAGENET_MEAN), list(IMAGENET_STD))
        detr = self.detr.on(image.device)
        outputs = detr.model(pixels.contiguous(memory_format=torch.channels_last))
        states = outputs.last_hidden_state[0].float()
        cells = outputs.encoder_last_hidden_state[0].unflatten(
            0, ((resized[0] + STRIDE - 1) // STRIDE, -1)
        )
        with torch.autocast(image.device.type, enabled=False):  # bfloat16 would move small boxes
            logits, boxes = detr.class_labels_classifier(states), detr.bbox_predictor(states)
        return {"logits": logits, "boxes": boxes.sigmoid(), "encoder": cells.half()}


def _corners(centres_and_sizes: Tensor) -> Tensor:
    return box_convert(centres_and_sizes, "cxcywh", "xyxy").clamp(0, 1)
