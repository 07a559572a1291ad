"""Captions of a whole photo, cut into phrases about one detection or two."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import torch
from detectron2.structures import Instances
from torch import Tensor
from torchvision.ops import generalized_box_iou

from ....layers.boxes import enclosing_boxes
from ....structures import Names
from .captions import Captions, Phrase

MAX_PREDICATE_WORDS = 4
MAX_PREDICATES = 500
_DETERMINERS = frozenset(["a", "an", "the", "his", "her", "their", "its", "some", "two", "another"])
_FILLERS = frozenset(["is", "are", "that", "who", "while", "and"])


@dataclass
class CaptionGrounder:
    """Ties the objects that an English caption names to a detector's boxes.

    "A man is riding a brown horse" yields "person" and "horse" for the two boxes, and "person
    riding horse" for the pair, which is the form of the hard prompt's sentences.

    Attributes:
        synonyms: the detector's class for other words, such as {"man": "person"}.
        context: how many of the best detections join the named ones as regions.
    """

    synonyms: Mapping[str, str] = field(default_factory=dict)
    context: int = 8

    def __call__(
        self, captions: Sequence[str], detections: Instances, names: Names, limit: int
    ) -> Captions:
        """Up to `limit` phrases, for detections whose classes are positions in `names`."""
        boxes, rows_of = detections.pred_boxes.tensor, dict[str, list[int]]()
        for row, label in enumerate(detections.pred_classes.tolist()):
            rows_of.setdefault(names[label], []).append(row)
        # Of several boxes of a class, a caption means a sure one that is near the other object.
        nearness = (generalized_box_iou(boxes, boxes) + 1).fill_diagonal_(0)
        fits = (nearness * detections.scores * detections.scores[:, None]).cpu()

        rows: dict[Phrase, tuple[int, int]] = {}
        lexicon = _lexicon(names, tuple(self.synonyms.items()))
        for caption in captions:
            mentions, triplets = parse(caption, lexicon)
            rows |= {(name,): (rows_of[name][0],) * 2 for name in mentions if name in rows_of}
            for subject, predicate, object_ in triplets:
                subjects, objects = rows_of.get(subject, []), rows_of.get(object_, [])
                if (options := fits[subjects][:, objects]).any():
                    first, second = divmod(int(options.argmax()), len(objects))
                    rows[subject, predicate, object_] = subjects[first], objects[second]
        return self._sample(rows, boxes, limit)

    def common_predicates(self, captions: Sequence[str], names: Names) -> Names:
        """The words that the captions most often have between two of `names`."""
        lexicon = _lexicon(names, tuple(self.synonyms.items()))
        triplets = (triplet for caption in captions for triplet in parse(caption, lexicon)[1])
        counts = Counter(predicate for _, predicate, _ in triplets)
        return tuple(predicate for predicate, _ in counts.most_common(MAX_PREDICATES))

    def _sample(
        self, rows_of: dict[Phrase, tuple[int, int]], boxes: Tensor, limit: int
    ) -> Captions:
        phrases = list(rows_of)
        phrases = [phrases[index] for index in torch.randperm(len(phrases))[:limit].tolist()]
        anchors = boxes.new_tensor([rows_of[x] for x in phrases], dtype=torch.long).view(-1, 2)
        best = torch.arange(min(self.context, len(boxes)), device=boxes.device)
        rows = torch.cat([anchors.flatten(), best]).unique()
        unions = enclosing_boxes(*boxes[anchors].unbind(dim=1))
        texts = [" ".join(phrase) for phrase in phrases]
        return Captions(texts, unions, torch.searchsorted(rows, anchors), boxes[rows], phrases)


def parse(caption: str, lexicon: Mapping[str, str]) -> tuple[list[str], list[tuple[str, str, str]]]:
    """The classes that a caption names, and the triplets of the words between two names.

    Args:
        lexicon: the class of each word, or of each two words.
    """
    words, spans = re.findall(r"\w+", caption.lower()), list[tuple[int, int, str]]()
    start = 0
    while start < len(words):
        end = start + (2 if " ".join(words[start : start + 2]) in lexicon else 1)
        if name := lexicon.get(" ".join(words[start:end])):
            if spans and spans[-1][1] == start:  # a "baby elephant" is an elephant
                start = spans.pop()[0]
            spans.append((start, end, name))
        start = end

    triplets = []
    for (_, start, subject), (end, _, object_) in pairwise(spans):
        between = [word for word in words[start:end] if word not in _FILLERS]
        cuts = [index for index, word in enumerate(between) if word in _DETERMINERS]
        predicate = between[: cuts[-1]] if cuts else between
        if 0 < len(predicate) <= MAX_PREDICATE_WORDS:
            # In "a man in a hat riding a horse", it is the man who rides.
            subject = spans[0][2] if predicate[0].endswith("ing") else subject
            triplets.append((subject, " ".join(predicate), object_))
    return [name for _, _, name in spans], triplets


@lru_cache(maxsize=4)
def _lexicon(names: Names, synonyms: tuple[tuple[str, str], ...]) -> dict[str, str]:
    singular = {name.lower(): name for name in names} | dict(synonyms)
    plural = {word + ending: name for word, name in singular.items() for ending in ("s", "es")}
    return plural | singular
