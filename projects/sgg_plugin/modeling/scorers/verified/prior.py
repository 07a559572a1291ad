"""What two names and two boxes say about each trained predicate."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ....graph import Vocabulary
from ....layers.boxes import SHAPE_WIDTH, box_shape
from ....layers.padding import pad, unpad
from ....structures import Scenes
from ...text import TextEncoder
from ...text.word_vectors import WordVectors
from ..pair_geometry import GEOMETRY_WIDTH, pair_geometry

_RIVALRY_WIDTH = 6


class BoxTerms(NamedTuple):
    """What the prior computes once for N boxes.

    Attributes:
        names: (N, members, width).
        rivalry: (N, M, 6) with each of the M boxes of the same image.
        positions: (N,) each box's place among those M.
        salience: (N,) see `PairPrior.log_salience`.
    """

    names: Tensor
    rivalry: Tensor
    positions: Tensor
    salience: Tensor


class PriorScores(NamedTuple):
    """The prior's outputs for P pairs.

    Attributes:
        logits: (members, P, predicates).
        contact: (P,) the logit that the subject handles the object, and does not wear it.
        features: (P, members * width).
    """

    logits: Tensor
    contact: Tensor
    features: Tensor


class PairPrior(nn.Module):
    """Small networks with one independent logit a predicate, since a rider also sits and holds.

    Args:
        known: the names in training. Their vectors are saved with the model.
        object_phrases, predicate_phrases: see `WordVectors`.
        members: networks that train apart and are averaged.
        name_dropout: how often training hides a box's name, so that geometry can stand alone.
        sparse_offset: raises the logit of a predicate that `is_sparse`, from its chance of being
            annotated to that of being true.
        sparse_offsets: replaces it for single predicates.

    Attributes:
        is_sparse: (predicates,) true for those learned from labels that leave most true relations
            out. They favour the boxes that annotators pick.
    """

    is_sparse: Tensor
    offsets: Tensor

    def __init__(
        self,
        text_encoder: TextEncoder,
        known: Vocabulary,
        object_phrases: Mapping[str, str] | None = None,
        predicate_phrases: Mapping[str, str] | None = None,
        members: int = 4,
        width: int = 128,
        name_dropout: float = 0.15,
        sparse_offset: float = 0.0,
        sparse_offsets: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.name_dropout = name_dropout
        self.objects = WordVectors(text_encoder, known.objects, object_phrases)
        self.predicates = WordVectors(text_encoder, known.predicates, predicate_phrases)
        # It starts near zero, so that the directions that no training name spans stay silent.
        self.read_name = nn.Linear(text_encoder.width, members * width, bias=False)
        nn.init.normal_(self.read_name.weight, std=0.003)
        self.members = nn.ModuleList(
            _Member(width, len(self.predicates.rows)) for _ in range(members)
        )
        self.contact = nn.Sequential(
            nn.Linear(GEOMETRY_WIDTH + _RIVALRY_WIDTH, 64), nn.SiLU(), nn.Linear(64, 1)
        )
        self.salience = nn.Linear(SHAPE_WIDTH, 1)
        self.register_buffer("is_sparse", torch.zeros(len(self.predicates.rows), dtype=torch.bool))
        offsets = [(sparse_offsets or {}).get(name, sparse_offset) for name in self.predicates.rows]
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)

    def log_salience(self, boxes: Tensor, scores: Tensor) -> Tensor:
        """The log of a detection's chance to be annotated, over its score: 0 for a score of 1.

        Args:
            boxes: (N, 4) from 0 to 1.
            scores: (N,).
        """
        odds = self.salience(box_shape(boxes))[:, 0].float().exp()
        return -(scores + (1 - scores) / odds).log()

    def describe_boxes(self, scenes: Scenes) -> BoxTerms:
        """The work that is done once a box."""
        names = self.read_name(self.objects(scenes.vocabulary.objects))[scenes.labels]
        names = 3 * names.unflatten(1, (len(self.members), -1))
        if self.training:
            names = names * (torch.rand_like(names[..., :1]) >= self.name_dropout)
        boxes, labels, scores = (
            pad(x, scenes.counts) for x in (scenes.boxes, scenes.labels, scenes.scores)
        )
        positions = torch.ones_like(labels).cumsum(dim=1) - 1
        with torch.autocast(boxes.device.type, enabled=False):
            features = rivalry(boxes, labels, scores)
        features, positions = unpad(features, scenes.counts), unpad(positions, scenes.counts)
        relative_boxes = scenes.boxes / scenes.image_sizes[scenes.image_index].repeat(1, 2)
        return BoxTerms(
            names, features, positions, self.log_salience(relative_boxes, scenes.scores)
        )

    def forward(self, scenes: Scenes, terms: BoxTerms, pairs: Tensor) -> PriorScores:
        """Score `pairs` (P, 2)."""
        subjects, objects = pairs.unbind(dim=1)
        sizes = scenes.image_sizes[scenes.image_index[subjects]]
        layout = [
            pair_geometry(scenes.boxes[pairs], sizes),
            terms.rivalry[subjects, terms.positions[objects]],
        ]
        geometry = torch.cat(layout, dim=1)
        outputs = [
            member(geometry, terms.names[:, i], subjects, objects)
            for i, member in enumerate(self.members)
        ]
        logits = torch.stack([x for x, _ in outputs]).float()
        # It reads no names, so as to suit any object, and by its box alone a shirt is handled.
        contact = self.contact(geometry)[:, 0].float()
        if not self.training and (wearing := self.predicates.rows.get("wearing")) is not None:
            is_not_worn = (-logits[..., wearing].mean(dim=0)).sigmoid()
            contact = (contact.sigmoid() * is_not_worn**2).logit(eps=1e-6)
        offsets = terms.salience[pairs].sum(dim=1, keepdim=True) + self.offsets
        logits = logits + offsets * self.is_sparse
        return PriorScores(logits, contact, torch.cat([x for _, x in outputs], dim=1))


def rivalry(boxes: Tensor, labels: Tensor, scores: Tensor) -> Tensor:
    """How a pair compares with those that swap its subject, or its object, for a box of the same
    class. That gives a racket to the nearer of two players.

    Args:
        boxes: (B, N, 4).
        labels, scores: (B, N). A box counts as a rival by its score, which is 0 for padding.

    Returns:
        (B, N, N, 6): for three measures of closeness, the pair's share among each kind of rival.
    """
    first, second = boxes[:, :, None], boxes[:, None]
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1)
    starts = torch.maximum(first[..., :2], second[..., :2])
    overlap = (torch.minimum(first[..., 2:], second[..., 2:]) - starts).clamp(min=0)
    covered = overlap / sides[:, None]
    covered = covered[..., 0] * covered[..., 1]
    offset = (first - second)[..., :2] + (first - second)[..., 2:]
    distance = (offset / (sides[:, :, None] + sides[:, None])).square().sum(dim=-1).sqrt()
    closeness = torch.stack([6 * covered, 6 * covered.mT, -4 * distance.clamp(max=4)], dim=1).exp()

    positions = torch.ones_like(labels).cumsum(dim=1)
    is_other = positions[:, :, None] != positions[:, None]
    rivals = (((labels[:, :, None] == labels[:, None]) & is_other) * scores[:, None])[:, None]
    closeness = closeness * is_other[:, None]
    totals = torch.cat([rivals @ closeness, closeness @ rivals.mT], dim=1)
    own = closeness.repeat(1, 2, 1, 1) + 1e-9
    return (2 * own / (own + totals) - 2).permute(0, 2, 3, 1)


class _Member(nn.Module):
    def __init__(self, width: int, num_predicates: int, depth: int = 2) -> None:
        super().__init__()
        self.roles = nn.Linear(width, 2 * width)
        self.geometry = nn.Sequential(
            nn.Linear(GEOMETRY_WIDTH + _RIVALRY_WIDTH, width), nn.SiLU(), nn.Linear(width, width)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
            )
            for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)
        self.classifier = nn.Linear(width, num_predicates)

    def forward(
        self, geometry: Tensor, names: Tensor, subjects: Tensor, objects: Tensor
    ) -> tuple[Tensor, Tensor]:
        as_subject, as_object = self.roles(names).chunk(2, dim=1)
        hidden = self.geometry(geometry) + as_subject.index_select(0, subjects)
        hidden = hidden + as_object.index_select(0, objects)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        features = self.norm(hidden)
        return self.classifier(features) - 6, features  # most predicates are rare
