"""Training the open-vocabulary detector's head."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_iou
from tqdm import tqdm

from sgg_plugin.layers.boxes import SHAPE_WIDTH, aligned_iou, box_shape
from sgg_plugin.modeling import OpenVocabularyDetector
from sgg_plugin.modeling.detectors.open_vocabulary.head import (
    DenseOutputs,
    DetectionHead,
)
from sgg_plugin.modeling.detectors.open_vocabulary.proposals import Proposals

from .data import PhotoSet
from .optimizer import minimise

BATCH_SIZE = 8


class Example(NamedTuple):
    """An image's proposals in half precision, its true `boxes` from 0 to 1 and their `classes`."""

    proposals: Proposals
    boxes: Tensor
    classes: Tensor


class Dataset(NamedTuple):
    """Examples, and the `name_vectors` (C, width) of their classes."""

    examples: list[Example]
    name_vectors: Tensor


def propose(detector: OpenVocabularyDetector, photos: PhotoSet) -> Dataset:
    """Run the frozen networks, which is nearly all of the time that a first build takes."""
    examples = []
    for image, graph in tqdm(photos, total=len(photos.paths), disable=None):
        (boxes, tokens, cues), _ = detector.propose(image, photos.names)
        proposals = Proposals(boxes, tokens.half(), cues.half())
        examples.append(Example(proposals, *photos.targets(graph)))
    return Dataset(examples, detector.name_vectors(photos.names))


def train_head(head: DetectionHead, datasets: Sequence[Dataset], epochs: int = 8) -> None:
    """Train on each dataset's own classes. The first dataset must box every object of those.

    The others leave objects out. Each gets a term, by a box's place and size, for how likely its
    annotators were to draw the box. That term is then dropped, so scores keep the first's scale.
    """
    omissions = nn.Linear(SHAPE_WIDTH, len(datasets))
    for parameter in omissions.parameters():
        nn.init.zeros_(parameter)

    def omission(boxes: Tensor, source: int) -> Tensor:
        return (3 * omissions(box_shape(boxes)) + 12 * omissions.bias)[..., source] * (source > 0)

    def batch_loss(source: int, batch: list[Example], rescoring: bool) -> Tensor:
        parts = zip(*(x.proposals for x in batch), strict=True)
        proposals = Proposals(*(torch.stack(part).float() for part in parts))
        outputs = head(proposals, datasets[source].name_vectors)
        losses = []
        for i, example in enumerate(batch):
            own, dense = (
                Proposals(*(x[i] for x in proposals)),
                DenseOutputs(*(x[i] for x in outputs)),
            )
            logits = dense.logits + omission(own.boxes, source)[:, None]
            losses.append(_dense_loss(own.boxes, dense.boxes, logits, example))
            if rescoring:
                boxes, logits, classes, _ = head.detect(own, dense)
                targets = is_first_match(boxes, classes, example.boxes, example.classes).float()
                logits = logits + omission(boxes, source)
                losses.append(F.binary_cross_entropy_with_logits(logits, targets, reduction="sum"))
        return torch.stack(losses).sum() / (30 * BATCH_SIZE)

    batches = [(epoch, *batch) for epoch in range(epochs) for batch in _shuffled_batches(datasets)]
    # The rescorer starts once the scores that it reads have settled.
    losses = (batch_loss(source, batch, epoch >= epochs // 2) for epoch, source, batch in batches)
    trained = nn.ModuleList([head.requires_grad_(True), omissions])
    minimise(trained, losses, len(batches), learning_rate=2e-3, weight_decay=0.05)
    head.requires_grad_(False)


def is_first_match(
    boxes: Tensor, classes: Tensor, true_boxes: Tensor, true_classes: Tensor
) -> Tensor:
    """(K,) for detections, best first: whether each matches a true box that no better one does."""
    overlaps = box_iou(boxes, true_boxes).nan_to_num() * (classes[:, None] == true_classes)
    overlap, nearest = F.pad(overlaps, (0, 1)).max(dim=1)
    matches = overlap >= 0.5
    return matches & ~((nearest[:, None] == nearest) & matches).tril(-1).any(dim=1)


def _dense_loss(proposed: Tensor, refined: Tensor, logits: Tensor, example: Example) -> Tensor:
    """Cross-entropy against a ramp of the IoU, and the IoU lost by the boxes that are near one."""
    overlaps = box_iou(refined.detach(), example.boxes).nan_to_num()
    quality = ((overlaps - 0.35) / 0.35).clamp(0, 1)
    targets = torch.zeros_like(logits).scatter_reduce(
        1, example.classes.expand_as(quality), quality, "amax"
    )
    overlap, nearest = F.pad(box_iou(proposed, example.boxes).nan_to_num(), (0, 1)).max(dim=1)
    rows = (overlap > 0.4).nonzero()[:, 0]
    weights = logits[rows, example.classes[nearest[rows]]].detach().sigmoid()
    box_loss = (weights * (1 - aligned_iou(refined[rows], example.boxes[nearest[rows]]))).sum()
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") + 4 * box_loss


def _shuffled_batches(datasets: Sequence[Dataset]) -> Iterator[tuple[int, list[Example]]]:
    batches = []
    for source, dataset in enumerate(datasets):
        examples = random.sample(dataset.examples, len(dataset.examples))
        batches += [
            (source, examples[i : i + BATCH_SIZE]) for i in range(0, len(examples), BATCH_SIZE)
        ]
    yield from random.sample(batches, len(batches))
