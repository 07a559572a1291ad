"""The two encoders that pre-training aligns, and the decoder from the one to the other."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....errors import SggError
from ....limits import MAX_PROMPTS
from ....structures import Names, Scenes
from ...text import TextEncoder
from .relation_transformer import RelationTransformer

PROMPTS_PER_PASS = 16_384
NAME_GAIN = 8  # a unit vector would be faint beside the normalised outputs of the transformer


class VisualRelationModel(nn.Module):
    """An image encoder and a text encoder, with a projection into the text's space.

    Args:
        temperature: divides the cosine of a region and a text.
        phrases: how predicates read in a caption, such as {"wear": "wearing"}.
        predicate_head: add a `PredicateHead`, which pre-training teaches the captions' predicates.
    """

    def __init__(
        self,
        image: RelationTransformer,
        text: TextEncoder,
        temperature: float = 0.07,
        phrases: Mapping[str, str] | None = None,
        predicate_head: bool = False,
    ) -> None:
        super().__init__()
        self.image, self.text, self.temperature = image, text, temperature
        self.projection = nn.Linear(image.width, text.width)
        self.phrases = dict(phrases or {})
        self.predicate_head = PredicateHead(image.width, text.width) if predicate_head else None

    def phrased(self, predicates: Names) -> Names:
        """The predicates as the text encoder should read them."""
        return tuple(self.phrases.get(name, name) for name in predicates)

    def project(self, triples: Tensor) -> Tensor:
        """(P, 3, D) -> (P, text width), in any order: a caption does not mark its subject."""
        return self.projection(triples.mean(dim=1))

    def name_logits(self, scenes: Scenes, names: tuple[str, ...]) -> Tensor:
        """(N, names): how well each name serves as the caption of each box."""
        rows = torch.arange(len(scenes.boxes), device=scenes.boxes.device)
        anchors = torch.stack([rows, rows], dim=1)
        triples = self.image.encode(self.image.regions(scenes), anchors, scenes.boxes).triples
        return cosines(self.project(triples), self.text.embed(names)) / self.temperature

    def predicate_logits(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: Names
    ) -> Tensor:
        """(P, predicates): how likely each predicate is in each pair's caption."""
        if self.predicate_head is not None:
            return self.head_cosines(triples, names, predicates) / self.temperature
        return self.sentence_cosines(self.project(triples), names, predicates) / self.temperature

    def head_cosines(
        self, triples: Tensor, names: list[tuple[str, str]], predicates: Names
    ) -> Tensor:
        """(P, predicates) cosines of the predicate head's guesses with the predicates."""
        assert self.predicate_head is not None
        name_vectors = self.text.embed([name for pair in names for name in pair])
        guesses = self.predicate_head(triples, name_vectors.unflatten(0, (len(names), 2)))
        return self.predicate_cosines(guesses, predicates)

    def predicate_cosines(self, vectors: Tensor, predicates: Names) -> Tensor:
        """(P, predicates) cosines of (P, text width) with the predicates alone."""
        return cosines(vectors, self.text.embed(self.phrased(predicates)))

    def sentence_cosines(
        self, visual: Tensor, names: list[tuple[str, str]], predicates: Names
    ) -> Tensor:
        """(P, predicates) cosines of (P, text width) with "subject predicate object"."""
        if len(names) * len(predicates) > MAX_PROMPTS:
            raise SggError(
                f"{len(names):,} pairs and {len(predicates):,} predicates make more sentences than "
                f"the limit of {MAX_PROMPTS:,}; ask for fewer, or lower the scorer's max_pairs"
            )
        predicates = self.phrased(predicates)
        step = max(PROMPTS_PER_PASS // len(predicates), 1)
        parts = []
        for start in range(0, len(names), step):
            part = slice(start, start + step)
            sentences = [f"{s} {k} {o}" for s, o in names[part] for k in predicates]
            textual = self.text.embed(sentences).unflatten(0, (-1, len(predicates)))
            parts.append(cosines(visual[part, None], textual)[:, 0])
        return torch.cat(parts)


class PredicateHead(nn.Module):
    """Guesses the text vector of the words between a caption's subject and its object.

    Matching whole captions teaches few predicates: the two names alone tell captions apart, and a
    pair looks the same as its reverse. This head is given the names and the roles.
    """

    def __init__(self, image_width: int, text_width: int) -> None:
        super().__init__()
        self.visual = nn.Linear(3 * image_width, image_width)
        self.names = nn.Linear(2 * text_width, image_width)
        self.output = nn.Linear(image_width, text_width)

    def forward(self, triples: Tensor, name_vectors: Tensor) -> Tensor:
        """(P, 3, D) and the unit vectors (P, 2, text width) of the names -> (P, text width)."""
        hidden = self.visual(triples.flatten(1)) + NAME_GAIN * self.names(name_vectors.flatten(1))
        return self.output(hidden.relu())


class VisualToText(nn.Module):
    """Learned queries read a pair's outputs, and become vectors that the text encoder reads."""

    def __init__(self, encoders: VisualRelationModel, length: int) -> None:
        super().__init__()
        width, heads = encoders.image.width, encoders.image.heads
        self.queries = nn.Parameter(torch.randn(length, width))
        self.roles = nn.Parameter(torch.randn(3, width))
        self.layer = nn.TransformerDecoderLayer(
            width, heads, 2 * width, dropout=0.0, batch_first=True
        )
        self.output = nn.Linear(width, encoders.text.width)

    def forward(self, triples: Tensor) -> Tensor:
        """(P, 3, D) -> (P, length, text width), each about as long as a word's embedding."""
        queries = self.queries.expand(len(triples), -1, -1)
        vectors = self.output(self.layer(queries, triples + self.roles))
        return vectors * 2 * vectors.shape[2] ** -0.5


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """(..., A, D), (..., B, D) -> (..., A, B). In float32, as a temperature magnifies rounding."""
    with torch.autocast(first.device.type, enabled=False):
        return F.normalize(first.float(), dim=-1) @ F.normalize(second.float(), dim=-1).mT


def idle_loss(module: nn.Module, device: torch.device) -> Tensor:
    """Zero, for a batch with nothing to learn. It reaches every weight, as DDP needs."""
    trained = (weights.flatten()[0] for weights in module.parameters() if weights.requires_grad)
    return 0 * sum(trained, torch.zeros((), device=device))
