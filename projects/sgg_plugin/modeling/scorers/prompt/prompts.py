"""The hard and the soft prompt, which score predicates through frozen encoders."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....errors import SggError
from ....structures import Names, Scenes
from ...sampling import PairTargets
from ...scorer import BoxDescriptions, PairScorer, PairScores, mean_cross_entropy
from ...text import PromptReader
from .relatedness import Relatedness
from .relation_transformer import Regions
from .visual_relation import VisualRelationModel, VisualToText, idle_loss


class _PerBox(NamedTuple):
    regions: Regions
    role_features: Tensor


class PromptScorer(PairScorer):
    """The base of both prompts: p(predicate) = p(related) x p(predicate | related).

    A prompt gives the second factor. The first is cheap, and bounds the product. So training
    prompts only related pairs, and inference only those whose bound is highest.

    Fine-tuning teaches that every predicate outside `trained_predicates` is wrong, and that a
    pair with only such a predicate is unrelated. So a new name is also judged by the pre-trained
    encoders, and for it a pair counts as related if it is so in either direction.

    Args:
        encoders: are frozen here.
        temperature: divides the cosines.
        max_pairs: how many pairs of an image get a prompt at inference; None is all.
        pretrained_weight: how much of a new name's lead or lag against the best trained name comes
            from the pre-trained encoders, from 0 to 1. The rest comes from the prompt.
    """

    open_vocabulary = True
    reads_pixels = True
    trained_predicates: frozenset[str] = frozenset()  # `PromptSGG` sets it

    def __init__(
        self,
        encoders: VisualRelationModel,
        temperature: float = 0.07,
        max_pairs: int | None = 200,
        pretrained_weight: float = 0.5,
    ) -> None:
        super().__init__()
        if temperature <= 0 or (max_pairs is not None and max_pairs < 1):
            raise SggError("a prompt's temperature and max_pairs must be above 0")
        if not 0 <= pretrained_weight <= 1:
            raise SggError(f"a prompt's pretrained_weight is from 0 to 1, not {pretrained_weight}")
        self.pretrained_weight = pretrained_weight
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
        related = self.relatedness(scenes, boxes.state.role_features, pairs)
        if self._has_new(scenes.vocabulary.predicates):
            related = self._related_either_way(scenes, boxes, pairs, related)
        bounds = related.sigmoid() * scenes.scores[pairs].prod(dim=1)
        return pairs[bounds.topk(self.max_pairs).indices.sort().values]

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        predicates = scenes.vocabulary.predicates
        if not len(pairs):
            widths = 1 + len(predicates), 3 * self.encoders.image.width
            return PairScores(*(scenes.boxes.new_zeros(0, width) for width in widths))
        related = self.relatedness(scenes, boxes.state.role_features, pairs)
        triples, names = self._encode(scenes, boxes, pairs)
        logits = self.similarities(triples, names, predicates) / self.temperature
        if not self._has_new(predicates):
            logits = torch.cat([-related[:, None], logits.log_softmax(dim=1)], dim=1)
            return PairScores(logits, triples.flatten(1))

        is_new = pairs.new_tensor([name not in self.trained_predicates for name in predicates]) > 0
        if self.pretrained_weight:
            pretrained = self.encoders.predicate_logits(triples, names, predicates)
            pretrained = (
                pretrained + _best_trained(logits, is_new) - _best_trained(pretrained, is_new)
            )
            logits = logits.lerp(pretrained, self.pretrained_weight * is_new.float())
        logits = logits.log_softmax(dim=1)
        either_way = self._related_either_way(scenes, boxes, pairs, related)
        related = torch.where(is_new, either_way[:, None], related[:, None])
        unrelated = (logits + F.logsigmoid(-related)).logsumexp(dim=1, keepdim=True)
        logits = torch.cat([unrelated, logits + F.logsigmoid(related)], dim=1)
        return PairScores(logits, triples.flatten(1))

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        boxes, labels = self.describe_boxes(scenes), targets.labels[index]
        related = self.relatedness(scenes, boxes.state.role_features, pairs)
        is_related = (labels > 0).float()
        errors = F.binary_cross_entropy_with_logits(related, is_related, reduction="sum")
        [rows] = labels.nonzero(as_tuple=True)
        if not len(rows):
            return {"loss_related": errors, "loss_predicate": idle_loss(self, pairs.device)}
        triples, names = self._encode(scenes, boxes, pairs[rows])
        logits = self.similarities(triples, names, scenes.vocabulary.predicates) / self.temperature
        weights = None if targets.label_weights is None else targets.label_weights[1:]
        return {
            "loss_related": errors / len(rows),
            "loss_predicate": mean_cross_entropy(logits, labels[rows] - 1, weights),
        }

    def _encode(
        self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor
    ) -> tuple[Tensor, list[tuple[str, str]]]:
        """The pairs' outputs (P, 3, D) and their two names."""
        objects = scenes.vocabulary.objects
        names = [(objects[s], objects[o]) for s, o in scenes.matched_labels[pairs].tolist()]
        return self.encoders.image(boxes.state.regions, pairs), names

    def _has_new(self, predicates: Names) -> bool:
        """Whether there are new names, and trained ones to hold them against."""
        return 0 < len(self.trained_predicates.intersection(predicates)) < len(predicates)

    def _related_either_way(
        self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor, related: Tensor
    ) -> Tensor:
        return related.maximum(self.relatedness(scenes, boxes.state.role_features, pairs.flip(1)))


class HardPrompt(PromptScorer):
    """Compares a projection of the pair with the sentence "subject predicate object".

    Each sentence that occurs is encoded once. The projection is the pre-trained one plus a
    correction, so fine-tuning starts from what the captions taught. If the encoders have a
    predicate head, its cosines are added, for the same reason.

    Args:
        with_names: False leaves the subject and the object out of the sentences. A predicate then
            costs one text pass in all, which a slow text encoder needs.
    """

    def __init__(
        self,
        encoders: VisualRelationModel,
        temperature: float = 0.07,
        max_pairs: int | None = 200,
        pretrained_weight: float = 0.5,
        with_names: bool = True,
    ) -> None:
        super().__init__(encoders, temperature, max_pairs, pretrained_weight)
        self.with_names = with_names
        self.projection = nn.Linear(3 * encoders.image.width, encoders.text.width)
        for weights in self.projection.parameters():
            nn.init.zeros_(weights)

    def similarities(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: tuple[str, ...]
    ) -> Tensor:
        encoders = self.encoders
        visual = encoders.project(triples) + self.projection(triples.flatten(1))
        if self.with_names:
            similarities = encoders.sentence_cosines(visual, names, predicates)
        else:
            similarities = encoders.predicate_cosines(visual, predicates)
        if encoders.predicate_head is None:
            return similarities
        return similarities + encoders.head_cosines(triples, names, predicates)


class SoftPrompt(PromptScorer):
    """Compares each predicate's name with the text encoder's reading of a prompt.

    The prompt is "context subject [MASK] object", with the context decoded from the pair.

    Args:
        length: the number of context vectors.
    """

    def __init__(
        self,
        encoders: VisualRelationModel,
        temperature: float = 0.07,
        max_pairs: int | None = 200,
        length: int = 4,
        pretrained_weight: float = 0.5,
    ) -> None:
        if not isinstance(encoders.text, PromptReader):
            raise SggError(
                f"the soft prompt puts vectors among words, and {type(encoders.text).__name__} "
                "cannot read those; use ClipTextEncoder or BertTextEncoder, or the hard prompt"
            )
        super().__init__(encoders, temperature, max_pairs, pretrained_weight)
        self.decoder = VisualToText(encoders, length)

    def similarities(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: tuple[str, ...]
    ) -> Tensor:
        text = cast(PromptReader, self.encoders.text)
        prompts = text.read_prompts(self.decoder(triples), names)
        return self.encoders.predicate_cosines(prompts, predicates)


def _best_trained(logits: Tensor, is_new: Tensor) -> Tensor:
    return logits.masked_fill(is_new, -torch.inf).amax(dim=1, keepdim=True)
