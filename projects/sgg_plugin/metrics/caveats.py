"""What a reader must know before trusting a report's figures."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from unicodedata import normalize

from ..graph import Vocabulary
from .report import Report
from .tally import Tally

ASK_FOR_TRUE_NAMES = (
    "names must be spelt alike, so rename them, or predict with `sgg predict --{} NAMES` and the "
    "truth's names, which `sgg inspect --json` lists"
)
_VG150_NAME_COUNTS = (150, 50)
_VG150_IMAGES = {"train": 57_723, "val": 5_000, "test": 26_446}


def caveats(report: Report, tally: Tally, names: Vocabulary) -> Iterator[str]:
    """The report's warnings. `names` are those that the truth's file lists."""
    is_vg150 = (len(names.objects), len(names.predicates)) == _VG150_NAME_COUNTS
    if is_vg150 and report.images not in _VG150_IMAGES.values():
        standard = ", ".join(f"{count:,} ({split})" for split, count in _VG150_IMAGES.items())
        yield (
            f"the truth has 150 classes and 50 predicates, as VG150 does, but {report.images:,} "
            f"images with relations; published figures use {standard}"
        )
    lists = {
        "images without predictions, which score 0": report.images_without_predictions,
        "predicted labels that the truth never uses, which are misses": report.unknown_labels,
        "predicted predicates that the truth never uses, which are misses": (
            report.unknown_predicates
        ),
        "predicates without true relations, which mean recall leaves out": report.absent_predicates,
        "true names that differ only in case or punctuation, and count as different": (
            _lookalikes(names.objects) + _lookalikes(names.predicates)
        ),
    }
    yield from (f"{what}: {some_of(items)}" for what, items in lists.items() if items)
    if len(report.unknown_predicates) > max(1, len(tally.predicates) / 2):
        remedy = ASK_FOR_TRUE_NAMES.format("predicates")
        yield f"most predicted predicates are not the truth's; {remedy}"
    if count := tally.counts["unscored images"]:
        yield f"images whose relations have no scores, and so are ranked by name: {count:,}"
    if count := tally.counts["unknown images"]:
        yield f"predicted images that the truth lacks, which were left out: {count:,}"
    if count := tally.counts["scaled images"]:
        yield f"images predicted at another size, whose boxes were scaled to the truth's: {count:,}"
    if count := tally.counts["misrecorded sizes"]:
        yield f"images whose true boxes fit the predicted size, not the recorded one: {count:,}"
    if report.protocol == "openimages" and not tally.has_several_predicates:
        yield "the predictions have one predicate a pair, where published figures rank two"
    if tally.counts["boxes"] and not tally.box_states.any():
        yield "no predicted box overlaps a true one; boxes must be [x1, y1, x2, y2] in pixels"
    if report.zero_shot_relations == 0:
        yield "no true relation is zero-shot, so there is no zero-shot recall"


def _lookalikes(names: Sequence[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in names:
        plain = re.sub(r"[\s_.,-]+", " ", normalize("NFKC", name).casefold()).strip()
        spellings[plain].append(name)
    return [name for alike in spellings.values() if len(alike) > 1 for name in alike]


def some_of(names: Sequence[str], shown: int = 5) -> str:
    """The start of a list, such as "'a', 'b' and 3 more"."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more
