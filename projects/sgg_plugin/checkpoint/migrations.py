"""Bringing the config of an earlier release's model folder up to date, in memory."""

import logging
from functools import reduce
from typing import Any

from ..graph import Vocabulary

logger = logging.getLogger(__name__)


def name_rcnn_classes(config: dict[str, Any], vocabulary: Vocabulary) -> None:
    """Spell out the names that 0.1.0 gave, by position, to an R-CNN of another class count."""
    detector = _entry(config, "model", "detector")
    count, objects = _entry(detector, "rcnn", "roi_heads", "num_classes"), vocabulary.objects
    if not isinstance(count, int) or count == len(objects) or count > 100_000:
        return
    if not detector.get("names"):
        detector["names"] = [*objects[:count], *map("class {}".format, range(len(objects), count))]
        logger.warning(
            f"This model's R-CNN has {count} classes for {len(objects)} names, and is named by "
            "position, as it was trained. If its labels are wrong, list its own classes under "
            "model.detector.names in config.yaml"
        )


def _entry(node: Any, *keys: str) -> Any:
    return reduce(lambda x, key: x.get(key) if isinstance(x, dict) else None, keys, node)
