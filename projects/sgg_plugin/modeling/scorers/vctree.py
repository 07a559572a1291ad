"""VCTree (Tang et al., CVPR 2019) as in Scene-Graph-Benchmark, without reinforcement learning."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...graph import Vocabulary
from ...layers.boxes import aligned_iou
from ...layers.padding import pad, unpad
from ...structures import Scenes
from ..sampling import PairTargets
from .common.context_scorer import ContextScorer
from .common.forest import Forest, LabelDecoder, TreeLSTM
from .common.objects import (
    GEOMETRY_DIM,
    box_geometry,
    class_probabilities,
    given_labels,
    relative_corners,
)
from .reldn import SemanticModule

_CUE_DIM, _OVERLAP_DIM = 128, 6


class _Trees(NamedTuple):
    """The trees, the `validity` logits (B, N, N) behind them, and each image's number of boxes."""

    forest: Forest
    validity: Tensor
    counts: list[int]


class VCTree(ContextScorer):
    """Joins an image's boxes into the tree of likeliest relations, which tree LSTMs then read.

    Args:
        counts: the frequency table's starting point, from `data.count_relations`.
        fusion: "product" is VCTree's own head, and "sum" that of the TDE paper.
        kwargs: see `ContextScorer`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        counts: np.ndarray | None = None,
        fusion: str = "product",
        hidden_dim: int = 1024,
        dropout: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, hidden_dim, **kwargs)
        object_dim, classes = self.object_inputs.width, self.num_classes
        frequencies = SemanticModule(vocabulary, counts)
        self.validity = _PairValidity(frequencies, self.feature_dim, self.embedding_dim, hidden_dim)
        self.object_context = _TreeContext(object_dim, hidden_dim)
        if self.relabel:
            input_dim = object_dim + hidden_dim
            self.decoder = LabelDecoder(
                input_dim, hidden_dim, self.embedding_dim, classes, dropout, sample=True
            )
        self.edge_context = _TreeContext(self.edge_input_dim, hidden_dim)
        self.head = self.build_head(fusion, frequencies, rectify=True)

    def arrange(self, scenes: Scenes, objects: Tensor) -> _Trees:
        roi_features, class_vectors, _ = objects.detach().split(self.object_inputs.widths, dim=1)
        with torch.autocast(objects.device.type, enabled=False):  # rounding would change the trees
            validity = self.validity(scenes, roi_features.float(), class_vectors.float())
        return _Trees(spanning_trees(validity.detach(), scenes.counts), validity, scenes.counts)

    def decode(
        self, scenes: Scenes, objects: Tensor, context: Tensor, layout: _Trees
    ) -> tuple[Tensor, Tensor]:
        labels = given_labels(scenes, self.num_classes)
        logits = self.decoder(torch.cat([objects, context], dim=1), labels, layout.forest)
        return logits, self.choose_labels(scenes, logits)

    def layout_losses(self, layout: _Trees, targets: PairTargets) -> dict[str, Tensor]:
        related = ((targets.labels > 0) | (targets.labels.mT > 0)).float()
        losses = F.binary_cross_entropy_with_logits(layout.validity, related, reduction="none")
        counts = losses.new_tensor(layout.counts)[:, None]
        weights = (torch.arange(losses.shape[1], device=counts.device) < counts) / counts.clamp(1)
        return {"loss_tree": (losses * weights[:, :, None] * weights[:, None]).sum() / len(counts)}


class _TreeContext(TreeLSTM):
    def forward(self, rows: Tensor, trees: Any) -> Tensor:
        return super().forward(rows, trees.forest)


class _PairValidity(nn.Module):
    """Logits (B, N, N) that two boxes are related: a prior of their classes, times a gate."""

    def __init__(
        self, frequencies: SemanticModule, feature_dim: int, embedding_dim: int, dim: int
    ) -> None:
        super().__init__()
        widths = feature_dim, embedding_dim, GEOMETRY_DIM, _OVERLAP_DIM
        self.cues = nn.ModuleList(nn.Linear(width, _CUE_DIM) for width in widths)
        self.roles = nn.Sequential(
            nn.Linear(len(widths) * _CUE_DIM, dim), nn.ReLU(), nn.Linear(dim, 2 * dim), nn.ReLU()
        )
        self.gate = nn.Linear(3 * dim + 1, 1)
        table = frequencies.bias.detach().sum(dim=1).view(frequencies.num_classes, -1)
        self.prior = nn.Parameter(table + table.T)

    def forward(self, scenes: Scenes, roi_features: Tensor, class_vectors: Tensor) -> Tensor:
        inputs = roi_features, class_vectors, box_geometry(scenes), _overlap_statistics(scenes)
        cues = [layer(x) for layer, x in zip(self.cues, inputs, strict=True)]
        cues = [*cues[:2], *(x.relu() for x in cues[2:])]
        rows, columns = pad(self.roles(torch.cat(cues, dim=1)), scenes.counts).chunk(2, dim=2)
        probabilities = pad(class_probabilities(scenes, len(self.prior)), scenes.counts)
        prior = probabilities @ self.prior @ probabilities.mT

        # The gate is linear in [row x column, column, row, prior], so no pair's is ever built.
        for_product, for_column, for_row, for_prior = self.gate.weight[0].split(rows.shape[2])
        gate = (rows * for_product + for_column) @ columns.mT + (rows @ for_row)[:, :, None]
        return prior * torch.sigmoid(gate + for_prior * prior + self.gate.bias)


def _overlap_statistics(scenes: Scenes) -> Tensor:
    """(N, 6): log(1 + x) of how many boxes each meets, by what area and IoU, and of its area."""
    boxes = pad(relative_corners(scenes), scenes.counts)
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(dim=2)
    ious = aligned_iou(boxes[:, :, None], boxes[:, None])
    intersections = ious / (1 + ious) * (areas[:, :, None] + areas[:, None])
    sums = torch.stack([intersections, ious], dim=3).sum(dim=2)
    number = (ious > 0).sum(dim=2, keepdim=True)
    statistics = torch.cat([number, sums, sums / number.clamp(min=1), areas[..., None]], dim=2)
    return unpad(statistics, scenes.counts).clamp(min=0).log1p()


def spanning_trees(validity: Tensor, counts: list[int]) -> Forest:
    """Each image's greedy spanning tree over the logits (B, N, N), by Prim's algorithm.

    The root has the highest mean probability. In the binary form, a node's left child is its first
    child, and its right child is its next sibling.
    """
    images, size = np.arange(len(counts)), max(*counts, 1)
    is_box = np.arange(size) < np.array(counts)[:, None]
    scores = F.pad(validity.double(), (0, size - validity.shape[2]) * 2).nan_to_num().cpu().numpy()
    log_probabilities = np.where(is_box[:, None], -np.logaddexp(0, -scores), -np.inf)
    node = np.where(is_box, np.logaddexp.reduce(log_probabilities, axis=2), -np.inf).argmax(axis=1)

    parents, last_children = np.full((2, *is_box.shape), -1)
    depths, is_right, nearest = np.zeros((3, *is_box.shape), np.int64)
    best, is_outside = np.full(is_box.shape, -np.inf), is_box.copy()
    for step in range(1, size):
        is_outside[images, node] = False
        nearest = np.where(scores[images, node] > best, node[:, None], nearest)
        best = np.maximum(best, scores[images, node])
        node = np.where(is_outside, best, -np.inf).argmax(axis=1)

        image = images[is_box[:, step]]  # those with a box left
        child, inside = node[image], nearest[image, node[image]]
        sibling = last_children[image, inside]
        parents[image, child] = parent = np.where(sibling >= 0, sibling, inside)
        depths[image, child] = depths[image, parent] + 1
        is_right[image, child], last_children[image, inside] = sibling >= 0, child

    parents = np.where(parents >= 0, parents + np.cumsum([0, *counts[:-1]])[:, None], -1)
    fields = (torch.from_numpy(x[is_box]) for x in (parents, depths, is_right))
    return Forest(*(x.to(validity.device) for x in fields))
