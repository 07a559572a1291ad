"""What the detector's head adds to OWL-ViT, for names that it is and is not trained on.

It trains a head on four fifths of the default model's photos, without every third name outside
COCO, and prints AP50 on the other photos.

DETECTRON2_DATASETS=... python -m benchmarks.studies.open_objects [--cache DIR]
"""

import argparse
import random
from collections import defaultdict

import torch
from torchvision.ops import batched_nms

from sgg_plugin import load_model
from sgg_plugin.modeling.detectors.open_vocabulary.head import NMS_IOU, DetectionHead
from sgg_plugin.modeling.detectors.open_vocabulary.proposals import OWL_BOXES, Proposals
from tools.default_model.data import detector_photos
from tools.default_model.detector import Dataset, Example, is_first_match, propose, train_head

MIN_BOXES = 5


def training_part(dataset, names, withheld):
    kept = torch.tensor([name not in withheld for name in names])
    examples = [
        Example(
            x.proposals._replace(cues=x.proposals.cues[:, kept]),
            x.boxes[kept[x.classes]],
            (kept.cumsum(0) - 1)[x.classes[kept[x.classes]]],
        )
        for i, x in enumerate(dataset.examples)
        if i % 5
    ]
    return Dataset(examples, dataset.name_vectors[kept])


def zero_shot(proposals, _):
    logits = proposals.cues[:OWL_BOXES, :, 0]
    scores, cells = logits.flatten().topk(600)
    rows, classes = torch.unravel_index(cells, logits.shape)
    keep = batched_nms(proposals.boxes[rows], scores, classes, NMS_IOU)[:100]
    return proposals.boxes[rows[keep]], scores[keep], classes[keep]


def with_head(head, refine=True, rescore=True):
    def detect(proposals, name_vectors):
        dense = head(proposals, name_vectors)
        dense = dense if refine else dense._replace(boxes=proposals.boxes)
        boxes, logits, classes, rows = head.detect(proposals, dense)
        logits, order = (logits if rescore else dense.logits[rows, classes]).sort(descending=True)
        return boxes[order], logits, classes[order]

    return detect


@torch.no_grad()
def average_precisions(detect, dataset):
    """By class, on every fifth photo."""
    examples, results = dataset.examples[::5], []
    for x in examples:
        proposals = Proposals(*(part.float() for part in x.proposals))
        boxes, scores, classes = detect(proposals, dataset.name_vectors)
        results.append((scores, classes, is_first_match(boxes, classes, x.boxes, x.classes)))
    scores, classes, hits = map(torch.cat, zip(*results, strict=True))
    order = scores.argsort(descending=True)
    for label, count in enumerate(torch.cat([x.classes for x in examples]).bincount()):
        if count >= MIN_BOXES:
            ranked = hits[order][classes[order] == label]
            precisions = ranked.cumsum(0) / torch.arange(1, len(ranked) + 1)
            yield label, float(100 * precisions[ranked].sum() / count)


def report(title, detect, datasets, photo_sets, groups):
    results = defaultdict(list)
    for dataset, photos in zip(datasets, photo_sets, strict=True):
        for label, value in average_precisions(detect, dataset):
            results[groups[photos.names[label]]].append(value)
    cells = (f"{group} ({len(x)}) {sum(x) / len(x):.1f}" for group, x in sorted(results.items()))
    print(f"{title:24}", *cells, sep="   ", flush=True)


def prepare(cache):
    detector = load_model().detector
    detector.proposer.cache_dir = cache
    photo_sets = detector_photos(detector.names)
    names = sorted({name for photos in photo_sets for name in photos.names})
    others = [x for x in names if x not in photo_sets[0].names and x not in detector.coco_names]
    groups = dict.fromkeys(names, "COCO's") | dict.fromkeys(others, "trained")
    groups |= dict.fromkeys(others[::3], "withheld")
    return [propose(detector, photos) for photos in photo_sets], photo_sets, groups


def trained_head(head, datasets, photo_sets, groups):
    withheld = {name for name, group in groups.items() if group == "withheld"}
    sets = zip(datasets, photo_sets, strict=True)
    train_head(head, [training_part(dataset, photos.names, withheld) for dataset, photos in sets])
    return head


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--cache", default="output/default_model/features")
    data = prepare(parser.parse_args().cache)
    random.seed(0)
    torch.manual_seed(0)
    head = trained_head(DetectionHead(), *data)
    report("OWL-ViT alone", zero_shot, *data)
    report("with DETR and the head", with_head(head, refine=False, rescore=False), *data)
    report("and refined boxes", with_head(head, rescore=False), *data)
    report("and rescoring", with_head(head), *data)
