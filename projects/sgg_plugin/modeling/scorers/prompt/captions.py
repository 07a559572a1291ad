"""An image's captions, each tied to the two regions that it is most likely about."""

import random
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....layers.boxes import aligned_iou, enclosing_boxes

MATCH_IOU = 0.5


class Captions(NamedTuple):
    """C texts with their (C, 4) boxes, and their (C, 2) anchors among the (N, 4) regions."""

    texts: list[str]
    boxes: Tensor
    anchors: Tensor
    regions: Tensor


def sample_captions(one: dict[str, Any], regions: Tensor, most: int) -> Captions:
    """Up to `most` of an input's region captions, or of its labels and triplets if it has none.

    Args:
        regions: the input's own boxes, or detections if it has none.
    """
    described = one.get("regions")
    if described is None or not len(described):
        texts, anchors = _annotations_as_captions(one)
        chosen = torch.randperm(len(texts))[:most]
        anchors = anchors[chosen].to(regions.device)
        boxes = enclosing_boxes(*regions[anchors].unbind(dim=1))
    else:
        texts, chosen = described.captions, torch.randperm(len(described))[:most]
        boxes = described.gt_boxes.tensor[chosen].to(regions.device)
        anchors, regions = find_anchors(boxes, regions)
    return Captions([texts[row] for row in chosen.tolist()], boxes, anchors, regions)


def find_anchors(described: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """For each of (C, 4) boxes, the two regions, or the one twice, that together span it best.

    Returns:
        The (C, 2) anchors, and the regions. A box that none span joins them, as its own anchor.
    """
    anchors = described.new_zeros(len(described), 2, dtype=torch.long)
    unmatched = torch.ones_like(anchors[:, 0], dtype=torch.bool)
    if len(regions):
        pairs = torch.triu_indices(len(regions), len(regions), device=regions.device).T
        spans = aligned_iou(described[:, None], enclosing_boxes(*regions[pairs].unbind(dim=1)))
        # A region spans the same box with each that it contains; the larger ends win such ties.
        sizes = aligned_iou(described[:, None], regions)[:, pairs].sum(dim=2)
        best = (spans + 1e-3 * sizes).argmax(dim=1)
        anchors, unmatched = pairs[best], spans.gather(1, best[:, None])[:, 0] < MATCH_IOU
    own_rows = len(regions) + unmatched.cumsum(dim=0) - 1
    anchors = torch.where(unmatched[:, None], own_rows[:, None], anchors)
    return anchors, torch.cat([regions, described[unmatched]])


def one_word_away(texts: list[str], most: int) -> list[str]:
    """Up to `most` variants of each text. In each, one word gives way to another that some text
    has before the same next word: "tied to" becomes "wired to".

    A batch's true captions mostly differ in their objects, so they alone teach few predicates.
    """
    sentences = [text.split() for text in dict.fromkeys(texts)]
    before = defaultdict(set)
    for words in sentences:
        for word, following in pairwise(words):
            before[following].add(word)
    variants = []
    for words in sentences:
        own = [
            " ".join([*words[:at], random.choice(others), *words[at + 1 :]])
            for at, (word, following) in enumerate(pairwise(words))
            if (others := sorted(before[following] - {word}))
        ]
        variants += random.sample(own, min(most, len(own)))
    return variants


def _annotations_as_captions(one: dict[str, Any]) -> tuple[list[str], Tensor]:
    names, relations = one["vocabulary"], one["relations"]
    labels = [names.objects[label] for label in one["instances"].gt_classes.tolist()]
    triplets = [
        f"{labels[s]} {names.predicates[k]} {labels[o]}"
        for (s, o), k in zip(relations.pairs.tolist(), relations.predicates.tolist(), strict=True)
    ]
    alone = torch.arange(len(labels))[:, None].expand(-1, 2)
    return labels + triplets, torch.cat([alone, relations.pairs.cpu()])
