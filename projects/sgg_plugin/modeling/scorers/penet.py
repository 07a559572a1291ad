"""PE-Net, the prototype-based embedding network (Zheng et al., CVPR 2023)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...graph import Vocabulary
from ...structures import Scenes
from ..sampling import PairTargets
from ..scorer import BoxDescriptions, PairScores
from .common.objects import ObjectInputs
from .common.roi_scorer import RoIScorer

PROTOTYPE_MARGIN, PAIR_MARGIN, RIVALS = 7.0, 1.0, 10


class PENet(RoIScorer):
    """Embeds a pair near its predicate's prototype. A logit is their scaled cosine.

    Args:
        hidden_dim, embedding_dim: the widths of an entity and of a word.
        kwargs: see `RoIScorer`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        hidden_dim: int = 2048,
        embedding_dim: int = 300,
        dropout: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, **kwargs)
        dim, classes = hidden_dim, self.num_classes
        if self.relabel:
            self.object_inputs = ObjectInputs(classes, self.feature_dim, embedding_dim)
            self.classifier = nn.Sequential(
                nn.Linear(self.object_inputs.width, dim // 4), nn.Linear(dim // 4, 1 + classes)
            )
        self.object_words = nn.Embedding(classes + 1, embedding_dim, padding_idx=-1)
        self.predicate_words = nn.Embedding(self.num_logits, embedding_dim)
        self.roles = nn.Linear(self.feature_dim, 2 * dim)
        self.to_semantic = _mlp(dim, 2 * dim, dim, dropout)
        self.from_union = _mlp(self.feature_dim, dim, dim)
        # One each for the subject, the object and the predicate.
        self.from_word = nn.ModuleList(_mlp(embedding_dim, dim // 2, dim) for _ in range(3))
        self.fusions = nn.ModuleList(_GatedFusion(dim, sign, dropout) for sign in (1, 1, -1))
        self.projection = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), _mlp(dim, dim, 2 * dim))
        self.log_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        roi_features, union_features = self.roi_features(scenes)
        logits = self.classifier(self.object_inputs(scenes, roi_features)) if self.relabel else None
        words = self.object_words(self.choose_labels(scenes, logits))
        visual = self.to_semantic(self.roles(roi_features).unflatten(1, (2, -1)))
        subjects, objects = (
            self.fusions[role](self.from_word[role](words), visual[:, role]) for role in range(2)
        )
        prototypes = self.projection(self.from_word[2](self.predicate_words.weight)).float()
        return BoxDescriptions(subjects, (objects, prototypes, union_features), logits)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        objects, prototypes, union_features = boxes.state
        subjects = boxes.features.index_select(0, pairs[:, 0])
        objects = objects.index_select(0, pairs[:, 1])
        fused = (subjects + objects).relu() - (subjects - objects).square()
        visual = self.to_semantic(self.from_union(union_features(pairs)))
        features = self.projection(self.fusions[2](fused, visual)).float()
        cosines = F.normalize(features) @ F.normalize(prototypes).T
        return PairScores(self.log_scale.exp() * cosines, features)

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        boxes, labels = self.describe_boxes(scenes), targets.labels[index]
        logits, features = self(scenes, boxes, pairs)
        losses = self.classification_losses(scenes, boxes, logits, labels, targets)
        with torch.autocast(features.device.type, enabled=False):
            return losses | prototype_losses(boxes.state[1], features, labels)


def prototype_losses(prototypes: Tensor, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Push prototypes (K, D) apart, and pull pairs (P, D) to those of their `labels` (P,)."""
    count, directions = len(prototypes), F.normalize(prototypes)
    is_self = torch.eye(count, dtype=torch.bool, device=labels.device)
    gaps = _squared_distances(prototypes, prototypes.detach()).masked_fill(is_self, torch.inf)
    distances = _squared_distances(features, prototypes)
    rivals = distances.masked_fill(is_self[labels], torch.inf)
    rivals = rivals.topk(min(RIVALS, count - 1), largest=False).values.mean(dim=1)
    hinges = F.relu(PAIR_MARGIN + distances.gather(1, labels[:, None])[:, 0] - rivals)
    return {
        "loss_prototype_cosine": (directions @ directions.detach().T).norm(dim=1).sum() / count**2,
        "loss_prototype_distance": F.relu(PROTOTYPE_MARGIN - gaps.amin(dim=1)).mean(),
        "loss_pair_distance": hinges.sum() / max(len(labels), 1),
    }


class _GatedFusion(nn.Module):
    """Adds or subtracts the gated visual part, then applies a residual layer and a norm."""

    def __init__(self, dim: int, sign: int, dropout: float) -> None:
        super().__init__()
        self.sign, self.gate, self.norm = sign, nn.Linear(2 * dim, dim), nn.LayerNorm(dim)
        self.residual = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, semantic: Tensor, visual: Tensor) -> Tensor:
        gate = self.gate(torch.cat([semantic, visual], dim=1)).sigmoid()
        fused = semantic.addcmul(gate, visual, value=self.sign)
        return self.norm(fused + self.residual(fused))


def _mlp(input_dim: int, hidden_dim: int, dim: int, dropout: float = 0.0) -> nn.Sequential:
    first, second = nn.Linear(input_dim, hidden_dim), nn.Linear(hidden_dim, dim)
    for layer in (first, second):  # torch's smaller default lets the union's signal fade away
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.ReLU(), nn.Dropout(dropout), second)


def _squared_distances(rows: Tensor, columns: Tensor) -> Tensor:
    """(R, D), (C, D) -> (R, C), without building their (R, C, D) differences."""
    return rows.square().sum(1, keepdim=True) + columns.square().sum(1) - 2 * rows @ columns.T
