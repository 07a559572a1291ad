"""From the boxes' contexts to a pair's logits, and to their total direct effect (TDE).

TDE (Tang et al., CVPR 2020) subtracts the logits that the pair would get if its two boxes looked
like the average box, in the same scene.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....layers.boxes import enclosing_boxes
from ....layers.xavier import xavier_linear
from ....structures import Scenes
from ...scorer import PairScores
from ..reldn import SemanticModule
from .objects import with_centre_and_size
from .roi_features import UnionFeatures

PAIR_GEOMETRY_DIM = 32


class BoxContexts(NamedTuple):
    """What a head reads of N boxes.

    Attributes:
        terms: `PairRoles`' output.
        counterfactual: the same for average boxes, under TDE.
        labels: (N,) for the frequency table.
        layout: the order or the tree in which the boxes were read.
    """

    terms: Tensor
    counterfactual: Tensor | None
    labels: Tensor
    union_features: UnionFeatures
    layout: Any


class RunningMean(nn.Module):
    """The mean row of about the last `window` training batches."""

    mean: Tensor
    batches: Tensor

    def __init__(self, dim: int, window: int = 100) -> None:
        super().__init__()
        self.window = window
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("batches", torch.zeros(()))

    @torch.no_grad()
    def update(self, rows: Tensor) -> None:
        """Take in (n, dim). It does nothing outside training."""
        if self.training and len(rows):
            self.batches.add_(1).clamp_(max=self.window)
            self.mean.lerp_(rows.float().mean(dim=0), 1 / self.batches)


class PairRoles(nn.Module):
    """A linear map of [subject's role, object's role], as two terms computed once a box.

    Args:
        rectify: a ReLU on the roles.
    """

    def __init__(self, hidden_dim: int, dim: int, rectify: bool = False) -> None:
        super().__init__()
        self.roles = nn.Linear(hidden_dim, 2 * hidden_dim)
        nn.init.normal_(self.roles.weight, std=10 * hidden_dim**-0.5)
        self.activation = nn.ReLU() if rectify else nn.Identity()
        self.to_pair = xavier_linear(2 * hidden_dim, dim)

    def forward(self, contexts: Tensor) -> Tensor:
        """(N, hidden) -> (2, N, dim), for `pair_sum`."""
        subjects, objects = self.activation(self.roles(contexts)).chunk(2, dim=1)
        for_subject, for_object = self.to_pair.weight.chunk(2, dim=1)
        subjects = F.linear(subjects, for_subject, self.to_pair.bias)
        return torch.stack([subjects, F.linear(objects, for_object)])


def pair_sum(terms: Tensor, pairs: Tensor) -> Tensor:
    """(2, N, D) terms of subjects and of objects, and pairs (P, 2) -> (P, D)."""
    return terms[0].index_select(0, pairs[:, 0]) + terms[1].index_select(0, pairs[:, 1])


class ProductHead(nn.Module):
    """Motifs' head: a classifier of context x union features, plus the frequency table.

    Args:
        skip: add a linear map of the two roles.
    """

    def __init__(
        self,
        frequencies: SemanticModule,
        hidden_dim: int,
        dim: int,
        rectify: bool = False,
        skip: bool = False,
    ) -> None:
        super().__init__()
        num_logits, self.dim, self.skip = frequencies.bias.shape[1], dim, skip
        self.roles = PairRoles(hidden_dim, dim + skip * num_logits, rectify)
        self.output, self.frequencies = xavier_linear(dim, num_logits), frequencies

    def forward(self, scenes: Scenes, boxes: BoxContexts, pairs: Tensor) -> PairScores:
        if boxes.counterfactual is None:
            terms, prior = boxes.terms, self.frequencies(boxes.labels[pairs])
        else:  # the logits are affine in the terms, so all else cancels
            terms, prior = boxes.terms - boxes.counterfactual, -self.output.bias
        context = pair_sum(terms, pairs)
        features = context[:, : self.dim] * boxes.union_features(pairs)
        logits = self.output(features) + prior
        return PairScores(logits + context[:, self.dim :] if self.skip else logits, features)


class SumHead(nn.Module):
    """The TDE paper's head: a sum of logits from context, union features and frequencies."""

    def __init__(self, frequencies: SemanticModule, hidden_dim: int, dim: int) -> None:
        super().__init__()
        num_logits = frequencies.bias.shape[1]
        self.roles, self.frequencies = PairRoles(hidden_dim, dim), frequencies
        self.geometry = nn.Sequential(
            xavier_linear(PAIR_GEOMETRY_DIM, hidden_dim),
            nn.ReLU(),
            xavier_linear(hidden_dim, dim),
            nn.ReLU(),
        )
        self.mean_geometry = RunningMean(PAIR_GEOMETRY_DIM)
        self.from_context = xavier_linear(dim, num_logits)
        self.from_union = xavier_linear(dim, num_logits)

    def forward(self, scenes: Scenes, boxes: BoxContexts, pairs: Tensor) -> PairScores:
        geometry = _pair_geometry(scenes, pairs)
        self.mean_geometry.update(geometry)
        context = pair_sum(boxes.terms, pairs).relu() * self.geometry(geometry)
        if boxes.counterfactual is not None:  # the other branches cancel, so no union is pooled
            average = self.geometry(self.mean_geometry.mean[None])
            effect = context - pair_sum(boxes.counterfactual, pairs).relu() * average
            return PairScores(F.linear(effect, self.from_context.weight), effect)
        features = torch.cat([context, boxes.union_features(pairs)], dim=1)
        by_context, by_union, by_frequency = self.branches(features, boxes.labels[pairs]).values()
        return PairScores(by_context + by_union + by_frequency, features)

    def branches(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Each branch's logits, from `forward`'s features and the pairs' labels (P, 2)."""
        context, unions = features.chunk(2, dim=1)
        return {
            "context": self.from_context(context),
            "union": self.from_union(unions),
            "frequency": self.frequencies(labels),
        }


def _pair_geometry(scenes: Scenes, pairs: Tensor) -> Tensor:
    """(P, 32): corners, centre and size of the subject, the object, the union and the overlap."""
    subjects, objects = scenes.boxes[pairs].unbind(dim=1)
    starts = torch.maximum(subjects[:, :2], objects[:, :2])
    ends = torch.minimum(subjects[:, 2:], objects[:, 2:])
    overlaps = torch.cat([starts, ends], dim=1) * (starts < ends).all(dim=1, keepdim=True)
    boxes = torch.stack([subjects, objects, enclosing_boxes(subjects, objects), overlaps], dim=1)
    sides = scenes.image_sizes.amax(dim=1).clamp(min=100)[scenes.image_index[pairs[:, 0]]]
    return with_centre_and_size(boxes).flatten(1) / sides[:, None]
