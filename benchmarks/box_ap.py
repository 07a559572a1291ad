"""COCO's box AP of boxes in memory, also for resampled images."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor

Objects = Sequence[tuple[Tensor, Tensor, Tensor]]  # each image's boxes, scores and classes


def match(truth: Objects, detections: Objects, num_classes: int) -> COCOeval:
    """pycocotools' matches, over all areas."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(
            _as_coco(truth, num_classes), _as_coco(detections, num_classes), "bbox"
        )
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.evaluate()
    return evaluation


def precisions(evaluation: COCOeval) -> np.ma.MaskedArray:
    """AP in percent, (10 IoU thresholds, classes), masked for absent classes."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation.accumulate()
    return 100 * np.ma.masked_less(evaluation.eval["precision"][..., 0, -1], 0).mean(axis=1)


def resampled_ap(evaluation: COCOeval, counts: np.ndarray) -> np.ndarray:
    """(B,) APs in percent, where `counts` (B, images) says how often each image is drawn."""
    images, levels = counts.shape[1], evaluation.params.recThrs
    by_class = np.full((len(evaluation.params.catIds), len(counts)), np.nan)
    for label, values in enumerate(by_class):
        entries = list(filter(None, evaluation.evalImgs[label * images : (label + 1) * images]))
        if not any(x["gtIds"] for x in entries):
            continue
        objects = sum(counts[:, x["image_id"]] * len(x["gtIds"]) for x in entries)
        order = np.argsort([-score for x in entries for score in x["dtScores"]], kind="stable")
        weights = counts[:, [x["image_id"] for x in entries for _ in x["dtIds"]]][:, order]
        ranks, total = weights.cumsum(axis=1), np.zeros(len(counts))
        for is_hit in np.hstack([x["dtMatches"] for x in entries])[:, order] > 0:
            hits = weights[:, is_hit].cumsum(axis=1)
            precision = hits / ranks[:, is_hit].clip(min=1)
            envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            reached = levels.searchsorted(hits / objects[:, None].clip(min=1), side="right")
            total += (np.diff(reached, axis=1, prepend=0) * envelope).sum(axis=1)
        values[objects > 0] = total[objects > 0] / (len(levels) * len(evaluation.params.iouThrs))
    return 100 * np.nanmean(by_class, axis=0)


def _as_coco(objects: Objects, num_classes: int) -> COCO:
    records = [
        dict(image_id=image, category_id=label, score=score, iscrowd=0, area=1, bbox=bbox)
        for image, fields in enumerate(objects)
        for box, score, label in zip(*(field.tolist() for field in fields), strict=True)
        for bbox in [[box[0], box[1], box[2] - box[0], box[3] - box[1]]]
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(objects))],
        "categories": [{"id": label} for label in range(num_classes)],
        "annotations": [{"id": number, **x} for number, x in enumerate(records, start=1)],
    }
    coco.createIndex()
    return coco
