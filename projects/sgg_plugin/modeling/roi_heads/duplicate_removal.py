"""The network that replaces non-maximum suppression."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...errors import SggError
from ...layers.geometry_embedding import GeometryWeights, favour_near_boxes, sinusoids
from ...layers.padding import leading_mask
from ...layers.relation_module import RelationModule, attend, pairs_per_chunk
from .chunking import map_chunks
from .duplicate_targets import keep_targets

_RANK_FREQUENCIES = 512
_POSITIVE_WEIGHT = 4.0
_EPSILON = 1e-8
# Past this many pairs in a batch, training recomputes the attention instead of storing it.
_MAX_STORED_PAIRS = 2**21


@dataclass
class Candidates:
    """The box head's results for B images, padded to R boxes.

    Attributes:
        features: (B, R, D).
        scores: (B, R, C), class probabilities without the background.
        boxes: (B, R, C, 4), or (B, R, 1, 4) if all classes share them; regressed and clipped.
        counts: how many of each image's boxes, from the first, are candidates.
    """

    features: Tensor
    scores: Tensor
    boxes: Tensor
    counts: list[int]


class Rescored(NamedTuple):
    """S groups, each the N best boxes of one class in one image, in the classifier's order.

    Attributes:
        boxes: (S, N, 4).
        scores: (S, N, T), one for each IoU threshold; zero for padding.
        present: (S, N), false for padding.
        rows: (S, N), each box's row among its image's candidates.
    """

    boxes: Tensor
    scores: Tensor
    present: Tensor
    rows: Tensor


class DuplicateRemoval(nn.Module):
    """Multiplies each box's score by the probability that it is its object's one right box.

    The boxes of a class see each other through a relation module, knowing their features and
    their rank. One set of weights serves all classes.

    Args:
        in_features: the width of the box head's output.
        boxes_per_class: how many of a class's best boxes are rescored. The rest are dropped.
        iou_thresholds: the network has one output for each; detection averages them.
        class_threshold: detection skips classes whose best score is lower, but never the image's
            best class.
        train_all_classes: False skips those classes in training too, unless the image has them.
            Their loss is near zero, and most classes are among them.
        dim, num_heads, key_dim: see `RelationModule`.
    """

    thresholds: Tensor
    ranks: Tensor

    def __init__(
        self,
        in_features: int,
        *,
        boxes_per_class: int = 100,
        iou_thresholds: Sequence[float] = (0.5, 0.6, 0.7, 0.8, 0.9),
        class_threshold: float = 0.01,
        dim: int = 128,
        num_heads: int = 16,
        key_dim: int = 64,
        train_all_classes: bool = True,
    ) -> None:
        super().__init__()
        if boxes_per_class < 1 or not iou_thresholds:
            raise SggError("duplicate removal needs boxes_per_class >= 1 and an IoU threshold")
        self.boxes_per_class = boxes_per_class
        self.class_threshold, self.train_all_classes = class_threshold, train_all_classes
        self.feature_embedding = nn.Linear(in_features, dim)
        self.rank_embedding = nn.Linear(2 * _RANK_FREQUENCIES, dim)
        self.relation = RelationModule(dim, num_heads, key_dim)
        self.classifier = nn.Linear(dim, len(iou_thresholds))
        for layer in (self.feature_embedding, self.rank_embedding, self.classifier):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.classifier.bias, -3.0)
        # From a random start, short trainings often never learn to attend to near boxes.
        favour_near_boxes(self.relation.geometry)

        ranks = sinusoids(torch.arange(boxes_per_class, dtype=torch.float64), _RANK_FREQUENCIES)
        self.register_buffer("ranks", ranks.float(), persistent=False)
        self.register_buffer("thresholds", torch.tensor(list(iou_thresholds)), persistent=False)

    def loss(self, candidates: Candidates, targets: list[Instances]) -> Tensor:
        """Cross-entropy of the final scores: summed over classes, averaged over all else."""
        images, _, classes = candidates.scores.shape
        groups = torch.arange(images * classes, device=candidates.scores.device)
        true_boxes = torch.cat([x.gt_boxes.tensor for x in targets])
        true_groups = torch.cat([i * classes + x.gt_classes for i, x in enumerate(targets)])
        if not self.train_all_classes:
            likely_images, likely_classes = self._classes_to_rescore(candidates, 0.0)
            groups = torch.cat([likely_images * classes + likely_classes, true_groups]).unique()
            true_groups = torch.searchsorted(groups, true_groups)
        boxes, scores, present, _ = self(candidates, groups // classes, groups % classes)
        keep = keep_targets(boxes, present, true_boxes, true_groups, self.thresholds)
        likelihood = _POSITIVE_WEIGHT * keep * (scores + _EPSILON).log()
        likelihood = likelihood + (1 - keep) * (1 - scores + _EPSILON).log()
        return -likelihood.sum() / (images * self.boxes_per_class * len(self.thresholds))

    def inference(
        self,
        candidates: Candidates,
        image_sizes: list[tuple[int, int]],
        score_threshold: float,
        top_k: int,
    ) -> tuple[list[Instances], list[Tensor]]:
        """Each image's `top_k` boxes (all, if negative) whose new score passes the threshold.

        As detectron2's `fast_rcnn_inference`, it also returns their rows among the candidates.
        """
        images, classes = self._classes_to_rescore(candidates, score_threshold)
        boxes, scores, _, rows = self(candidates, images, classes)
        scores = scores.mean(dim=-1)
        groups, ranks = (scores > score_threshold).nonzero(as_tuple=True)
        counts = images[groups].bincount(minlength=len(image_sizes)).tolist()

        results, kept_rows = [], []
        for size, group, rank in zip(
            image_sizes, groups.split(counts), ranks.split(counts), strict=True
        ):
            kept = len(group) if top_k < 0 else min(top_k, len(group))
            best_scores, best = scores[group, rank].topk(kept)
            best_boxes, best_classes = Boxes(boxes[group[best], rank[best]]), classes[group[best]]
            results.append(
                Instances(
                    size, pred_boxes=best_boxes, scores=best_scores, pred_classes=best_classes
                )
            )
            kept_rows.append(rows[group[best], rank[best]])
        return results, kept_rows

    def forward(self, candidates: Candidates, images: Tensor, classes: Tensor) -> Rescored:
        """Rescore the groups that `images` (S,) and `classes` (S,) name."""
        scores, order = _candidate_scores(candidates)[images, :, classes].topk(
            min(self.boxes_per_class, candidates.scores.shape[1])
        )
        present = scores >= 0
        box_classes = classes % candidates.boxes.shape[2]
        boxes = candidates.boxes.detach()[images[:, None], order, box_classes[:, None]]
        logits = self._keep_logits(candidates, images, order, boxes, present)
        keep = logits.to(scores.dtype).sigmoid()
        return Rescored(boxes, (scores * present)[..., None] * keep, present, order)

    def _classes_to_rescore(
        self, candidates: Candidates, score_threshold: float
    ) -> tuple[Tensor, ...]:
        # The added row lets an image have no boxes.
        best = nn.functional.pad(_candidate_scores(candidates), (0, 0, 0, 1)).amax(dim=1)
        is_likely = best >= best.amax(dim=1, keepdim=True).clamp(max=self.class_threshold)
        # Rescoring only lowers a score, so a class that is under the threshold stays under it.
        return (is_likely & (best > score_threshold)).nonzero(as_tuple=True)

    def _keep_logits(
        self, candidates: Candidates, images: Tensor, order: Tensor, boxes: Tensor, present: Tensor
    ) -> Tensor:
        """(S, N, T) for the groups' `boxes`, which are rows `order` (S, N) of `images` (S,)."""
        length, padded_length = order.shape[1], candidates.scores.shape[1]
        pairs = order.numel() * length
        by_box, by_rank = self._embed(candidates.features.flatten(0, 1), length)
        shared_geometry = self._shared_geometry(candidates.boxes, pairs)
        padded = min(candidates.counts) < length

        def logits_of(groups: slice) -> Tensor:
            rows = images[groups, None] * padded_length + order[groups]
            embedded, queries, keys, values = (
                _select(box_part, rows).add_(rank_part[:, None])
                for box_part, rank_part in zip(by_box, by_rank, strict=True)
            )
            geometry: Iterable[GeometryWeights | Tensor]
            if shared_geometry is None:
                geometry = self.relation.geometry_weights(boxes[groups])
            else:
                cells = rows[:, :, None] * padded_length + order[groups, None]
                geometry = [_select(shared_geometry, cells)]
            is_key = present[groups] if padded else None
            context = attend(queries, keys, values, geometry, is_key)
            return self.classifier((embedded[0] + context).relu())

        if by_box[0].requires_grad and pairs <= _MAX_STORED_PAIRS:
            return logits_of(slice(None))
        step = max(1, pairs_per_chunk(order.device) // max(1, length**2))
        geometry = (
            self.relation.geometry.parameters() if shared_geometry is None else [shared_geometry]
        )
        inputs = [*by_box, *by_rank, *geometry, *self.classifier.parameters()]
        return map_chunks(logits_of, len(order), step, inputs)

    def _embed(self, features: Tensor, length: int) -> tuple[list[Tensor], list[Tensor]]:
        """The embedding, queries, keys and values, each as a part by box plus a part by rank.

        All four are linear in the features and the rank, so each box and each rank is projected
        once instead of once a class. The parts are (heads or 1, boxes or `length`, width).
        """
        boxes, ranks = self.feature_embedding(features), self.rank_embedding(self.ranks[:length])
        # The zero row yields the projections' biases, which a sum of two parts must count once.
        rows = torch.cat([boxes, ranks, ranks.new_zeros(1, ranks.shape[1])])
        parts = [
            x.split([len(boxes), length, 1], dim=1)
            for x in (rows[None], *self.relation.project(rows))
        ]
        by_box = [box_part.contiguous() for box_part, _, _ in parts]
        return by_box, [(rank_part - bias).contiguous() for _, rank_part, bias in parts]

    def _shared_geometry(self, boxes: Tensor, pairs: int) -> Tensor | None:
        """(H, B * R * R) for all pairs of candidates, if that is less work than class by class."""
        images, length, box_classes, _ = boxes.shape
        # Looking a pair up costs half as much as computing it.
        if box_classes > 1 or 2 * images * length**2 >= pairs:
            return None
        chunks = self.relation.geometry_weights(boxes[:, :, 0])
        return torch.cat([weights.whole() for weights in chunks], dim=2).flatten(1)


def _candidate_scores(candidates: Candidates) -> Tensor:
    """(B, R, C), with -1 for rows that are not candidates, so that they rank last."""
    present = leading_mask(candidates.counts, candidates.scores)
    return candidates.scores if present is None else candidates.scores.where(present[..., None], -1)


def _select(table: Tensor, index: Tensor) -> Tensor:
    """`table[:, index]`, by a faster kernel."""
    return table.index_select(1, index.flatten()).unflatten(1, index.shape)
