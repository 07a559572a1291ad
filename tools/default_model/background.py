"""Rebuild the features of everyday photos that `sgg finetune` takes as counter-examples.

DETECTRON2_DATASETS=datasets python -m tools.default_model.background
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torchvision.ops import nms
from tqdm import tqdm

from sgg_plugin.data import load_annotations
from sgg_plugin.finetuning.background import Background
from sgg_plugin.finetuning.features import Student

COCO_PHOTOS, VRD_PHOTOS, PHOTOS_PER_ACTION = 400, 200, 10
# benchmarks/studies/finetuning.py teaches these.
WITHHELD_ACTIONS = ("rowing_a_boat", "walking_the_dog", "pouring_liquid", "playing_violin")
REGIONS_PER_PHOTO, REGIONS = 12, 2000


def everyday_photos() -> Iterator[Path]:
    """The first training photos of COCO, of VRD, and of each action of Stanford 40."""
    for dataset, limit in [
        ("coco_people_train", COCO_PHOTOS),
        ("vrd_photos_train", VRD_PHOTOS),
        ("stanford40_train", PHOTOS_PER_ACTION),
    ]:
        annotations, counts = load_annotations(dataset), Counter[str | None]()
        for graph in annotations.graphs:
            counts[action := graph.image_fields.get("action")] += 1
            if counts[action] <= limit and action not in WITHHELD_ACTIONS:
                yield annotations.image_path(graph)


@torch.no_grad()
def collect(student: Student, photos: Sequence[Path]) -> Background:
    """The photos' features. The regions are spread evenly over the names that fit them best."""
    embeddings, detections, regions = [], [], []
    queries = student.detector.queries.embed(student.names)
    for index, path in enumerate(tqdm(photos, disable=None)):
        image = student.image(path)
        embeddings.append(student.scorer.photo_encoder(image))
        detections.append(student.detect(image))
        boxes, vectors, biases = student.regions(image, student.names[:1])
        logits, labels = (vectors @ queries.T + biases[:, None]).max(dim=1)
        rows = nms(boxes, logits, 0.5)[:REGIONS_PER_PHOTO]
        photo_rows = torch.full_like(rows, index)
        regions.append((vectors[rows], biases[rows], photo_rows, logits[rows], labels[rows]))
    vectors, biases, photo_rows, logits, labels = map(torch.cat, zip(*regions, strict=True))
    ranks = ((labels[:, None] == labels) & (logits[:, None] < logits)).sum(dim=1)
    rows = ranks.argsort(stable=True)[:REGIONS]
    return Background(
        networks=student.networks,
        names=list(student.names),
        embeddings=torch.stack(embeddings),
        sizes=torch.tensor([x.image_size for x in detections]),
        counts=torch.tensor([len(x) for x in detections]),
        boxes=torch.cat([x.pred_boxes.tensor for x in detections]),
        labels=torch.cat([x.pred_classes for x in detections]),
        scores=torch.cat([x.scores for x in detections]),
        region_embeddings=vectors[rows],
        region_biases=biases[rows],
        region_photos=photo_rows[rows],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--cache",
        default="output/default_model/features",
        help="keeps the frozen networks' outputs",
    )
    collect(Student(None, parser.parse_args().cache), list(everyday_photos())).save()
