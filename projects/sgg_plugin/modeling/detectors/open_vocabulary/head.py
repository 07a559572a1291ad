"""The trained part of the open-vocabulary detector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_area, box_iou

from ....layers.boxes import SHAPE_WIDTH, box_shape
from .proposals import DETR_CUE, NUM_CUES, QUERY_WIDTH, TOKEN_WIDTH, Proposals

NMS_IOU, VOTING_IOU = 0.5, 0.55
CANDIDATES, DETECTIONS = 600, 100
_CONTEXT_CUES = 9


class DenseOutputs(NamedTuple):
    """Of N proposals: refined `boxes` (N, 4), `logits` (N, C) and `features` (N, width)."""

    boxes: Tensor
    logits: Tensor
    features: Tensor


class Candidates(NamedTuple):
    """K detections: `boxes` (K, 4), and `logits`, `classes` and proposal `rows`, each (K,)."""

    boxes: Tensor
    logits: Tensor
    classes: Tensor
    rows: Tensor


class DetectionHead(nn.Module):
    """Refines the proposals and scores them for each name, then rescores those that survive NMS.

    It starts as OWL-ViT's zero-shot logit. All its weights are shared among names, which it knows
    by their query vectors alone, so a name that it never saw gains too.
    """

    def __init__(self, width: int = 192, name_width: int = 48, dropout: float = 0.3) -> None:
        super().__init__()
        self.read_token = nn.Sequential(nn.Dropout(dropout), nn.Linear(TOKEN_WIDTH, width))
        self.read_box = nn.Linear(SHAPE_WIDTH + 1, width)
        self.trunk = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Dropout(dropout))
        self.read_name = nn.Linear(QUERY_WIDTH, name_width + NUM_CUES + 1, bias=False)
        self.name_term = nn.Linear(width, name_width)
        self.cue_weights = nn.Linear(width, NUM_CUES + 1)
        self.box_deltas = nn.Linear(width, 4)
        self.rescorer = nn.Sequential(
            nn.Linear(NUM_CUES + _CONTEXT_CUES + SHAPE_WIDTH + 1, 64),
            nn.GELU(),
            nn.Linear(64, 64),
            nn.GELU(),
            nn.Linear(64, 1),
        )
        for layer in (self.name_term, self.cue_weights, self.box_deltas, self.rescorer[-1]):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def forward(self, proposals: Proposals, names: Tensor) -> DenseOutputs:
        """Score one image's proposals, or a batch's, for centred query vectors (C, QUERY_WIDTH)."""
        boxes, tokens, cues = proposals
        shape = _shape_and_source(boxes, cues[..., 0, :])
        features = self.trunk(self.read_token(tokens) + self.read_box(shape))
        name_vectors, name_weights = self.read_name(names).tensor_split([-NUM_CUES - 1], dim=1)
        box_weights = self.cue_weights(features)
        weights = box_weights[..., None, :] + 5 * self.cue_weights.bias + name_weights
        logits = (weights[..., 1:] * cues).sum(dim=-1) + weights[..., 0] + 3 * cues[..., 0]
        logits = logits + self.name_term(features) @ (4 * name_vectors).T
        sides = (boxes[..., 2:] - boxes[..., :2]).tile(2)
        refined = boxes + 0.4 * sides * torch.tanh(0.25 * self.box_deltas(features))
        return DenseOutputs(refined.clamp(0, 1), logits, features)

    def detect(self, proposals: Proposals, dense: DenseOutputs) -> Candidates:
        """One image's detections. A logit says whether a box is the first to match an object."""
        with torch.no_grad():
            logits, cells = dense.logits.flatten().topk(min(CANDIDATES, dense.logits.numel()))
            rows, classes = torch.unravel_index(cells, dense.logits.shape)
            boxes = dense.boxes[rows]
            keep = batched_nms(boxes, logits, classes, NMS_IOU)[:DETECTIONS]
            overlaps = box_iou(boxes[keep], boxes).nan_to_num() * (classes[keep, None] == classes)
            votes = (overlaps > VOTING_IOU) * logits.sigmoid()
            weights = (2 * logits).masked_fill(overlaps <= VOTING_IOU, -1e4).softmax(dim=1)
            boxes = torch.where(votes.any(dim=1, keepdim=True), weights @ boxes, boxes[keep])
            logits, rows, classes = logits[keep], rows[keep], classes[keep]
            cues = proposals.cues[rows, classes]
            inputs = [
                cues,
                _shape_and_source(boxes, cues),
                _context_cues(boxes, logits, classes, votes.sum(dim=1)),
            ]
        return Candidates(boxes, logits + self.rescorer(torch.cat(inputs, 1))[:, 0], classes, rows)


def _shape_and_source(boxes: Tensor, cues: Tensor) -> Tensor:
    is_detr = cues[..., DETR_CUE, None] > 0
    return torch.cat([box_shape(boxes), is_detr], dim=-1)


def _context_cues(boxes: Tensor, logits: Tensor, classes: Tensor, votes: Tensor) -> Tensor:
    """(K, _CONTEXT_CUES): how each box, best first, lies among the others of its class."""
    scores, areas, overlaps = logits.sigmoid(), box_area(boxes), box_iou(boxes, boxes).nan_to_num()
    shared = overlaps * (areas[:, None] + areas) / (1 + overlaps)
    inside = shared / areas[:, None].clamp(min=1e-8)
    same_class = (classes[:, None] == classes) * scores
    better, worse = same_class.tril(-1), same_class.triu(1)
    cues = [
        logits / 2,
        votes.log1p(),
        better.sum(dim=1).log1p(),
        2 * (better.amax(dim=1) - scores).clamp(min=0),
        4 * (better * overlaps).amax(dim=1),
        2 * (better * inside**2).amax(dim=1),
        2 * (better * inside.T**2).amax(dim=1),
        2 * (worse * inside**2).amax(dim=1),
        (worse * inside.T**2).sum(dim=1).log1p(),
    ]
    return torch.stack(cues, dim=1)
