"""The losses that align regions with their captions."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ....structures import Names
from ...scorer import mean_cross_entropy
from ...text import MaskedTextEncoder
from .captions import Phrase
from .relation_transformer import Encoded
from .visual_relation import VisualRelationModel, cosines


def contrastive_loss(regions: Tensor, texts: Tensor, text_of: Tensor, temperature: float) -> Tensor:
    """InfoNCE in both directions. Regions with the same caption are not each other's negatives.

    Args:
        regions: (C, D).
        texts: (U, D) the distinct captions, and any wrong ones.
        text_of: (C,) each region's caption.
    """
    logits = cosines(regions, texts) / temperature
    rows = torch.arange(len(text_of), device=text_of.device)
    same_caption = (text_of[:, None] == text_of) & (rows[:, None] != rows)
    to_regions = logits.T[text_of].masked_fill(same_caption, -torch.inf)
    return (F.cross_entropy(logits, text_of) + F.cross_entropy(to_regions, rows)) / 2


def masked_region_loss(
    encoded: Encoded, masked: Tensor, features: Tensor, temperature: float
) -> Tensor:
    """The output at a masked region must pick its true feature among the batch's (N, D)."""
    rows = encoded.context_rows
    positions = (masked[rows] & (rows >= 0)).nonzero(as_tuple=True)
    logits = cosines(encoded.context[positions], features.detach()) / temperature
    return mean_cross_entropy(logits, rows[positions])


def masked_token_loss(
    text: MaskedTextEncoder, captions: list[str], context: Tensor, rate: float
) -> Tensor:
    """Cross-entropy of a share of each caption's words, at least one, which are masked.

    The encoder reads the other words, and the (C, L, width) vectors decoded from the region.
    """
    tokens = text.pad(text.tokenize(captions))
    words = text.is_word(tokens)
    draws = torch.rand_like(tokens, dtype=torch.float).where(words, 2)
    hidden = words & (draws <= draws.amin(dim=1, keepdim=True).clamp(min=rate))
    positions = hidden.nonzero()
    logits = text.predict_tokens(tokens.masked_fill(hidden, text.special.mask), context, positions)
    return mean_cross_entropy(logits, tokens[positions[:, 0], positions[:, 1]])


def masked_predicate_loss(
    encoders: VisualRelationModel, triples: Tensor, phrases: Sequence[Phrase], predicates: Names
) -> Tensor:
    """The predicate head must pick each phrase's predicate, if that is among `predicates`.

    They all compete in every batch, so the head also learns how common each is.

    Args:
        triples: (C, 3, D) the outputs at each phrase's subject, union and object.
    """
    ids = {predicate: index for index, predicate in enumerate(predicates)}
    rows = [row for row, phrase in enumerate(phrases) if len(phrase) == 3 and phrase[1] in ids]
    names = [(phrases[row][0], phrases[row][2]) for row in rows]
    labels = triples.new_tensor([ids[phrases[row][1]] for row in rows], dtype=torch.long)
    return mean_cross_entropy(encoders.predicate_logits(triples[rows], names, predicates), labels)
