"""An open-vocabulary scorer that embeds each name once, and reads no pixels."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...graph import Vocabulary
from ...layers.linear import FastLinear
from ...structures import Scenes
from ..scorer import BoxDescriptions, PairScorer, PairScores
from .pair_geometry import GEOMETRY_WIDTH, pair_geometry
from .text_encoders import TextEncoder
from .word_vectors import WordVectors

WORD_WIDTH = 128


class FactorisedScorer(PairScorer):
    """A network turns two names and two boxes into a vector, and a predicate's logit is its
    product with a vector made from the predicate's name. A prompt encodes every triple of names;
    here a new vocabulary costs one text pass a word.

    Args:
        known: the names in training. Their vectors are saved with the model.
        counts: from `data.count_relations`, in the ids of `known`.
        balance: from 0, which predicts the likeliest predicate, towards 1, which takes all
            predicates to be equally common. It trades R for mR, at inference only.
        object_phrases, predicate_phrases: see `WordVectors`.
        name_dropout: how often training hides a box's name, so that geometry learns to stand
            alone where a new name says little.
        box_jitter: training moves each edge by about this share of the box, as a detector would.
    """

    TRAINING_ONLY = ("counts",)
    open_vocabulary = True
    log_counts: Tensor

    def __init__(
        self,
        text_encoder: TextEncoder,
        known: Vocabulary,
        counts: np.ndarray | None = None,
        balance: float = 0.0,
        object_phrases: Mapping[str, str] | None = None,
        predicate_phrases: Mapping[str, str] | None = None,
        width: int = 256,
        depth: int = 2,
        dropout: float = 0.1,
        name_dropout: float = 0.1,
        box_jitter: float = 0.03,
    ) -> None:
        super().__init__()
        self.balance, self.name_dropout, self.box_jitter = balance, name_dropout, box_jitter
        self.objects = WordVectors(text_encoder, known.objects, object_phrases)
        self.predicates = WordVectors(text_encoder, known.predicates, predicate_phrases)
        self.register_buffer("log_counts", self._log_counts(known, counts))

        # Both start near zero, so that the directions that no training name spans stay silent.
        self.read_object = nn.Linear(text_encoder.width, WORD_WIDTH, bias=False)
        self.read_predicate = nn.Linear(text_encoder.width, width + 1, bias=False)
        nn.init.normal_(self.read_object.weight, std=0.003)
        nn.init.zeros_(self.read_predicate.weight)

        self.roles = FastLinear(WORD_WIDTH, 2 * width)
        self.geometry = nn.Sequential(
            nn.Linear(GEOMETRY_WIDTH, width), nn.SiLU(), FastLinear(width, width)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), FastLinear(width, width), nn.SiLU(), FastLinear(width, width)
            )
            for _ in range(depth)
        )
        self.norm = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout))
        self.unrelated = nn.Linear(width, 1)

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        words = self.read_object(3 * self.objects(scenes.vocabulary.objects))[scenes.labels]
        boxes = scenes.boxes
        if self.training:
            words = words * (torch.rand_like(words[:, :1]) >= self.name_dropout)
            sides = (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
            boxes = boxes + self.box_jitter * sides * torch.randn_like(boxes)
        sizes = scenes.image_sizes[scenes.image_index]
        predicates = self.read_predicate(self.predicates(scenes.vocabulary.predicates))
        return BoxDescriptions(words, (boxes, sizes, self.roles(words).chunk(2, dim=1), predicates))

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        corners, sizes, (as_subject, as_object), predicates = boxes.state
        subjects, objects = pairs.unbind(dim=1)
        hidden = self.geometry(pair_geometry(corners[pairs], sizes[subjects]))
        hidden = hidden + as_subject.index_select(0, subjects) + as_object.index_select(0, objects)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        features = self.norm(hidden)
        logits = F.linear(features, predicates[:, :-1], 5 * predicates[:, -1])
        if self.balance and not self.training:
            logits = self._balanced(logits, scenes.vocabulary.predicates)
        return PairScores(torch.cat([self.unrelated(features), logits], dim=1), features)

    def _balanced(self, logits: Tensor, names: tuple[str, ...]) -> Tensor:
        """Favour rare predicates, but keep each pair's chance of having any relation."""
        prior = self.log_counts[self.predicates.rows_of(names)]
        shares = (logits - self.balance * prior).log_softmax(dim=1)
        return shares + logits.logsumexp(dim=1, keepdim=True)

    def _log_counts(self, known: Vocabulary, counts: np.ndarray | None) -> Tensor:
        """By row of `self.predicates`, then one entry, the median, for any other name."""
        totals = torch.ones(len(self.predicates.rows))
        if counts is not None:
            _, _, outcomes, amounts = torch.as_tensor(counts[counts[:, 2] > 0]).T
            rows = torch.tensor(self.predicates.rows_of(known.predicates))
            totals.index_add_(0, rows[outcomes - 1], amounts.float())
        return torch.cat([totals, totals.median()[None]]).log()
