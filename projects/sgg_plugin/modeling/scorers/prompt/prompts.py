"""The hard and the soft prompt, which score predicates through frozen encoders."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....errors import SggError
from ....limits import MAX_PROMPTS
from ....structures import Scenes
from ...sampling import PairTargets
from ...scorer import BoxDescriptions, PairScorer, PairScores, mean_cross_entropy
from .relatedness import Relatedness
from .relation_transformer import Regions
from .visual_relation import (
    VisualRelationModel,
    VisualToText,
    cosines,
    idle_loss,
    masked_language_model,
)

PROMPTS_PER_PASS = 16_384


class _PerBox(NamedTuple):
    regions: Regions
    role_features: Tensor


class PromptScorer(PairScorer):
    """The base of both prompts: p(predicate) = p(related) x p(predicate | related).

    A prompt gives the second factor. The first is cheap, and bounds the product. So training
    prompts only related pairs, and inference only those whose bound is highest.

    Args:
        encoders: are frozen here.
        temperature: divides the cosines.
        max_pairs: how many pairs of an image get a prompt at inference; None is all.
    """

    open_vocabulary = True
    reads_pixels = True

    def __init__(
        self, encoders: VisualRelationModel, temperature: float = 0.07, max_pairs: int | None = 200
    ) -> None:
        super().__init__()
        if temperature <= 0 or (max_pairs is not None and max_pairs < 1):
            raise SggError("a prompt's temperature and max_pairs must be above 0")
        self.encoders = encoders.requires_grad_(False)
        self.temperature, self.max_pairs = temperature, max_pairs
        self.relatedness = Relatedness(encoders.image.width, encoders.text.width)

    def similarities(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: tuple[str, ...]
    ) -> Tensor:
        """(P, predicates) cosines, from P > 0 pairs' outputs (P, 3, D) and their two names."""
        raise NotImplementedError

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        if torch.compiler.is_exporting():
            raise SggError("its prompts are text that is written anew for each pair")
        regions = self.encoders.image.regions(scenes)
        names = [scenes.vocabulary.objects[label] for label in scenes.matched_labels.tolist()]
        role_features = self.relatedness.describe(regions.features, self.encoders.text.embed(names))
        return BoxDescriptions(regions.features, _PerBox(regions, role_features))

    def shortlist(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> Tensor:
        if self.max_pairs is None or len(pairs) <= self.max_pairs:
            return pairs
        related = self.relatedness(scenes, boxes.state.role_features, pairs).sigmoid()
        bounds = related * scenes.scores[pairs].prod(dim=1)
        return pairs[bounds.topk(self.max_pairs).indices.sort().values]

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        related = self.relatedness(scenes, boxes.state.role_features, pairs)[:, None]
        logits, features = self._prompt(scenes, boxes, pairs)
        return PairScores(torch.cat([-related, logits.log_softmax(dim=1)], dim=1), features)

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        boxes, labels = self.describe_boxes(scenes), targets.labels[index]
        related = self.relatedness(scenes, boxes.state.role_features, pairs)
        is_related = (labels > 0).float()
        errors = F.binary_cross_entropy_with_logits(related, is_related, reduction="sum")
        [rows] = labels.nonzero(as_tuple=True)
        logits = self._prompt(scenes, boxes, pairs[rows]).logits
        weights = None if targets.label_weights is None else targets.label_weights[1:]
        return {
            "loss_related": errors / max(len(rows), 1),
            "loss_predicate": mean_cross_entropy(logits, labels[rows] - 1, weights)
            if len(rows)
            else idle_loss(self, pairs.device),
        }

    def _prompt(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        """Logits without "no relation"."""
        objects, predicates = scenes.vocabulary.objects, scenes.vocabulary.predicates
        if not len(pairs):
            widths = len(predicates), 3 * self.encoders.image.width
            return PairScores(*(scenes.boxes.new_zeros(0, width) for width in widths))
        triples = self.encoders.image(boxes.state.regions, pairs)
        names = [(objects[s], objects[o]) for s, o in scenes.matched_labels[pairs].tolist()]
        logits = self.similarities(triples, names, predicates) / self.temperature
        return PairScores(logits, triples.flatten(1))


class HardPrompt(PromptScorer):
    """Compares a projection of the pair with the sentence "subject predicate object".

    Each sentence that occurs is encoded once. The projection is the pre-trained one plus a
    correction, so fine-tuning starts from what the captions taught.
    """

    def __init__(
        self, encoders: VisualRelationModel, temperature: float = 0.07, max_pairs: int | None = 200
    ) -> None:
        super().__init__(encoders, temperature, max_pairs)
        self.projection = nn.Linear(3 * encoders.image.width, encoders.text.width)
        for weights in self.projection.parameters():
            nn.init.zeros_(weights)

    def similarities(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: tuple[str, ...]
    ) -> Tensor:
        if len(names) * len(predicates) > MAX_PROMPTS:
            raise SggError(
                f"{len(names):,} pairs and {len(predicates):,} predicates make more sentences than "
                f"the limit of {MAX_PROMPTS:,}; the soft prompt reads each predicate only once"
            )
        visual = self.encoders.project(triples) + self.projection(triples.flatten(1))
        step = max(PROMPTS_PER_PASS // len(predicates), 1)
        parts = []
        for start in range(0, len(names), step):
            part = slice(start, start + step)
            sentences = [f"{s} {k} {o}" for s, o in names[part] for k in predicates]
            textual = self.encoders.text.embed(sentences).unflatten(0, (-1, len(predicates)))
            parts.append(cosines(visual[part, None], textual)[:, 0])
        return torch.cat(parts)


class SoftPrompt(PromptScorer):
    """Compares each predicate's name with the text encoder's output at a mask token.

    The encoder reads "context subject [MASK] object", with the context decoded from the pair.

    Args:
        length: the number of context vectors.
    """

    def __init__(
        self,
        encoders: VisualRelationModel,
        temperature: float = 0.07,
        max_pairs: int | None = 200,
        length: int = 4,
    ) -> None:
        masked_language_model(encoders.text, "the soft prompt", "the hard prompt")
        super().__init__(encoders, temperature, max_pairs)
        self.decoder = VisualToText(encoders, length)

    def similarities(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: tuple[str, ...]
    ) -> Tensor:
        text = masked_language_model(self.encoders.text, "the soft prompt", "the hard prompt")
        distinct = list({name for pair in names for name in pair})
        pieces = dict(zip(distinct, text.tokenize(distinct), strict=True))
        tokens = text.pad([[*pieces[s], text.special.mask, *pieces[o]] for s, o in names])
        outputs = text.read(tokens, self.decoder(triples))
        at_mask = (outputs * (tokens == text.special.mask)[..., None]).sum(dim=1)
        return cosines(at_mask, text.embed(predicates))
