"""An open-vocabulary scorer that embeds each name once, and reads no pixels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...graph import Vocabulary
from ...structures import Scenes
from ..long_tail import adjust_logits
from ..sampling import PairTargets
from ..scorer import BoxDescriptions, PairScorer, PairScores, mean_cross_entropy
from ..text import TextEncoder, WordVectors
from .pair_geometry import GEOMETRY_WIDTH, pair_geometry


class FactorisedScorer(PairScorer):
    """Scores any predicate from two names and two boxes, at one text pass a word.

    A network turns the pair into a vector, and a predicate's logit is its product with a vector
    made from the predicate's name.

    Args:
        known: the names in training. Their vectors are saved with the model.
        counts: from `data.count_relations`, in the ids of `known`.
        balance: `LongTail`'s, with the counts that are saved among this scorer's weights.
        object_phrases, predicate_phrases: see `WordVectors`.
        members: networks that train apart and are averaged. Annotators choose freely among
            near synonyms, and several small networks fit less of that noise than one large one.
        name_dropout: how often training hides a box's name, so that geometry learns to stand
            alone where a new name says little.
        box_jitter: training moves each edge by about this share of the box, as a detector would.
    """

    TRAINING_ONLY = ("counts",)
    open_vocabulary = True
    rarity: Tensor

    def __init__(
        self,
        text_encoder: TextEncoder,
        known: Vocabulary,
        counts: np.ndarray | None = None,
        balance: float = 0.0,
        object_phrases: Mapping[str, str] | None = None,
        predicate_phrases: Mapping[str, str] | None = None,
        members: int = 4,
        width: int = 128,
        name_dropout: float = 0.2,
        box_jitter: float = 0.03,
    ) -> None:
        super().__init__()
        self.balance, self.name_dropout, self.box_jitter = balance, name_dropout, box_jitter
        self.objects = WordVectors(text_encoder, known.objects, object_phrases)
        self.predicates = WordVectors(text_encoder, known.predicates, predicate_phrases)
        self.register_buffer("rarity", self._rarity(known, counts))
        self.members: Any = nn.ModuleList(
            _Member(text_encoder.width, width) for _ in range(members)
        )

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        objects = self.objects(scenes.vocabulary.objects)
        predicates = self.predicates(scenes.vocabulary.predicates)
        names = [member.read_object(objects)[scenes.matched_labels] for member in self.members]
        boxes = scenes.boxes
        if self.training:
            names = [x * (torch.rand_like(x[:, :1]) >= self.name_dropout) for x in names]
            sides = (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
            boxes = boxes + self.box_jitter * sides * torch.randn_like(boxes)
        terms = [
            member.prepare(x, predicates) for member, x in zip(self.members, names, strict=True)
        ]
        return BoxDescriptions(torch.cat(names, dim=1), (boxes, terms))

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        logits, features = zip(*self._member_scores(scenes, boxes, pairs), strict=True)
        mean = torch.stack(logits).float().log_softmax(dim=2).mean(dim=0)
        if self.balance:
            rarity = self.rarity[self.predicates.rows_of(scenes.vocabulary.predicates)]
            mean = adjust_logits(mean, rarity, balance=self.balance)
        return PairScores(mean, torch.cat(features, dim=1))

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        scores = self._member_scores(scenes, self.describe_boxes(scenes), pairs)
        labels = targets.labels[index].repeat(len(scores))
        logits = torch.cat([x.logits for x in scores])
        return {"loss_predicate": mean_cross_entropy(logits, labels, targets.label_weights)}

    def _member_scores(
        self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor
    ) -> list[PairScores]:
        corners, terms = boxes.state
        sizes = scenes.image_sizes[scenes.image_index[pairs[:, 0]]]
        geometry = pair_geometry(corners[pairs], sizes)
        return [member(geometry, pairs, *x) for member, x in zip(self.members, terms, strict=True)]

    def _rarity(self, known: Vocabulary, counts: np.ndarray | None) -> Tensor:
        """By row of `self.predicates`, then one entry, the median, for any other name."""
        totals = torch.ones(len(self.predicates.rows))
        if counts is not None:
            _, _, labels, occurrences = torch.as_tensor(counts[counts[:, 2] > 0]).T
            rows = torch.tensor(self.predicates.rows_of(known.predicates))
            totals.index_add_(0, rows[labels - 1], occurrences.float())
        return totals.mean() / torch.cat([totals, totals.median()[None]])


class _Member(nn.Module):
    """One network. The names' share of its first layer is computed once a box."""

    def __init__(self, text_width: int, width: int, depth: int = 2) -> None:
        super().__init__()
        # Both start near zero, so that directions outside the training names' span have no effect.
        self.read_object = nn.Linear(text_width, width, bias=False)
        self.read_predicate = nn.Linear(text_width, width + 1, bias=False)
        nn.init.normal_(self.read_object.weight, std=0.003)
        nn.init.zeros_(self.read_predicate.weight)

        self.roles = nn.Linear(width, 2 * width)
        self.geometry = nn.Sequential(
            nn.Linear(GEOMETRY_WIDTH, width), nn.SiLU(), nn.Linear(width, width)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
            )
            for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)
        self.unrelated = nn.Linear(width, 1)

    def prepare(self, names: Tensor, predicates: Tensor) -> tuple[Tensor, ...]:
        """The boxes' terms as subjects and as objects, and the predicates' weights and biases."""
        read = self.read_predicate(predicates)
        # The two gains let these terms, which start at zero, learn as fast as the others.
        return *self.roles(3 * names).chunk(2, dim=1), read[:, :-1], 5 * read[:, -1]

    def forward(
        self,
        geometry: Tensor,
        pairs: Tensor,
        as_subject: Tensor,
        as_object: Tensor,
        weights: Tensor,
        biases: Tensor,
    ) -> PairScores:
        hidden = self.geometry(geometry) + as_subject.index_select(0, pairs[:, 0])
        hidden = hidden + as_object.index_select(0, pairs[:, 1])
        for block in self.blocks:
            hidden = hidden + block(hidden)
        features = self.norm(hidden)
        logits = [self.unrelated(features), F.linear(features, weights, biases)]
        return PairScores(torch.cat(logits, dim=1), features)
