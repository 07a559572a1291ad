"""An image's captions, each tied to the two regions that it is most likely about."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....layers.boxes import aligned_iou, enclosing_boxes

MATCH_IOU = 0.5

Phrase = tuple[str, ...]


class Captions(NamedTuple):
    """C texts with their (C, 4) boxes, and their (C, 2) anchor rows among the (N, 4) regions.

    Attributes:
        phrases: if the texts were parsed, each as (name,) or as (subject, predicate, object).
    """

    texts: list[str]
    boxes: Tensor
    anchors: Tensor
    regions: Tensor
    phrases: Sequence[Phrase] = ()


def sample_captions(model_input: dict[str, Any], regions: Tensor, limit: int) -> Captions:
    """Up to `limit` of an input's region captions, or of its labels and triplets if it has none.

    Args:
        regions: the input's own boxes, or detections if it has none.
    """
    captioned = model_input.get("regions")
    if captioned is None or not len(captioned):
        texts, anchors = _annotations_as_captions(model_input)
        chosen = torch.randperm(len(texts))[:limit]
        anchors = anchors[chosen].to(regions.device)
        boxes = enclosing_boxes(*regions[anchors].unbind(dim=1))
    else:
        texts, chosen = captioned.captions, torch.randperm(len(captioned))[:limit]
        boxes = captioned.gt_boxes.tensor[chosen].to(regions.device)
        anchors, regions = find_anchors(boxes, regions)
    return Captions([texts[row] for row in chosen.tolist()], boxes, anchors, regions)


def find_anchors(captioned: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """For each of (C, 4) boxes, the two regions, or the one twice, that together span it best.

    Returns:
        The (C, 2) anchors, and the regions. A box that none span joins them, as its own anchor.
    """
    anchors = captioned.new_zeros(len(captioned), 2, dtype=torch.long)
    unmatched = torch.ones_like(anchors[:, 0], dtype=torch.bool)
    if len(regions):
        pairs = torch.triu_indices(len(regions), len(regions), device=regions.device).T
        spans = aligned_iou(captioned[:, None], enclosing_boxes(*regions[pairs].unbind(dim=1)))
        # A region paired with any that it contains has the same union; larger regions win the tie.
        sizes = aligned_iou(captioned[:, None], regions)[:, pairs].sum(dim=2)
        best = (spans + 1e-3 * sizes).argmax(dim=1)
        anchors, unmatched = pairs[best], spans.gather(1, best[:, None])[:, 0] < MATCH_IOU
    added_rows = len(regions) + unmatched.cumsum(dim=0) - 1
    anchors = torch.where(unmatched[:, None], added_rows[:, None], anchors)
    return anchors, torch.cat([regions, captioned[unmatched]])


def one_word_away(texts: list[str], limit: int) -> list[str]:
    """Up to `limit` variants of each text, each with one word replaced.

    The new word is one that some text has before the same next word: "tied to" becomes "wired to".
    A batch's true captions mostly differ in their objects, so they alone teach few predicates.
    """
    sentences = [text.split() for text in dict.fromkeys(texts)]
    before = defaultdict(set)
    for words in sentences:
        for word, following in pairwise(words):
            before[following].add(word)
    variants = []
    for words in sentences:
        candidates = [
            " ".join([*words[:index], random.choice(others), *words[index + 1 :]])
            for index, (word, following) in enumerate(pairwise(words))
            if (others := sorted(before[following] - {word}))
        ]
        variants += random.sample(candidates, min(limit, len(candidates)))
    return variants


def _annotations_as_captions(model_input: dict[str, Any]) -> tuple[list[str], Tensor]:
    vocabulary, relations = model_input["vocabulary"], model_input["relations"]
    labels = [vocabulary.objects[label] for label in model_input["instances"].gt_classes.tolist()]
    triplets = [
        f"{labels[s]} {vocabulary.predicates[k]} {labels[o]}"
        for (s, o), k in zip(relations.pairs.tolist(), relations.predicates.tolist(), strict=True)
    ]
    alone = torch.arange(len(labels))[:, None].expand(-1, 2)
    return labels + triplets, torch.cat([alone, relations.pairs.cpu()])
