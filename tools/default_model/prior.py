"""Training the pair prior on annotations, which need no photos."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from sgg_plugin import SceneGraph, Vocabulary
from sgg_plugin.modeling import PairPrior
from sgg_plugin.structures import Scenes

from .optimizer import fit, minimise

BATCH_SIZE = 48
BOX_JITTER = 0.04
DECOY_RATE, DECOY_IOU, DROP_RATE = 0.35, 0.25, 0.1
RENAME_RATE = 0.07
NO_CONTACT = "looking at"


@dataclass
class Example:
    """One image's N boxes, with the labels of its pairs.

    Attributes:
        labels: (N,) positions in the prior's object names.
        targets: (N, N, predicates) true where the relation is annotated.
        is_judged: (N, N) the pairs that the annotators considered.
        is_detected: the boxes are a detector's.
        fold: the member of the prior that does not train on it, or -1.
    """

    boxes: Tensor
    labels: Tensor
    scores: Tensor
    size: Tensor
    targets: Tensor
    is_judged: Tensor
    is_detected: bool = False
    fold: int = -1

    def select(self, rows: Tensor) -> "Example":
        """The boxes in `rows`, which may repeat."""
        per_box = {name: getattr(self, name)[rows] for name in ("boxes", "labels", "scores")}
        per_pair = {name: getattr(self, name)[rows][:, rows] for name in ("targets", "is_judged")}
        return replace(self, **per_box, **per_pair)


def annotated_example(prior: PairPrior, graph: SceneGraph) -> Example:
    """An image's true boxes and relations."""
    count = len(graph.labels)
    targets = torch.zeros(count, count, len(prior.predicates.rows), dtype=torch.bool)
    targets[*torch.tensor(graph.pairs).T, prior.predicates.rows_of(graph.predicates)] = True
    return Example(
        boxes=torch.tensor(graph.boxes).float(),
        labels=torch.tensor(prior.objects.rows_of(graph.labels)),
        scores=torch.ones(count),
        size=torch.tensor(graph.size_or_extent()).float(),
        targets=targets,
        is_judged=~torch.eye(count, dtype=torch.bool),
    )


def mirrored(prior: PairPrior, example: Example) -> Example:
    """The example as in a mirror, where left and right swap."""
    boxes = example.boxes.clone()
    boxes[:, [0, 2]] = example.size[0] - example.boxes[:, [2, 0]]
    columns = prior.predicates.rows_of(["to the left of", "to the right of"])
    targets = example.targets.clone()
    targets[..., columns] = example.targets[..., columns[::-1]]
    return replace(example, boxes=boxes, targets=targets)


def detected_example(
    truth: Example, boxes: Tensor, labels: Tensor, scores: Tensor, person: int
) -> Example:
    """Detections, with the relations of the true boxes that they match.

    V-COCO leaves some people out, so of people only those that it annotates are judged.
    """
    matches = ((box_iou(boxes, truth.boxes) >= 0.5) & (labels[:, None] == truth.labels)).float()
    targets = torch.einsum("as,sok,bo->abk", matches, truth.targets.float(), matches) > 0
    is_actor = matches @ truth.targets.flatten(1).any(dim=1).float() > 0
    is_judged = (is_actor | (labels != person))[:, None] & ~torch.eye(len(boxes), dtype=torch.bool)
    return Example(boxes, labels, scores, truth.size, targets, is_judged, True, truth.fold)


def join(prior: PairPrior, examples: Sequence[Example]) -> tuple[Scenes, Tensor, Tensor]:
    """A batch, its judged pairs (P, 2) and their targets (P, predicates)."""
    counts = [len(x.labels) for x in examples]
    scenes = Scenes(
        boxes=torch.cat([x.boxes for x in examples]),
        labels=torch.cat([x.labels for x in examples]),
        scores=torch.cat([x.scores for x in examples]),
        image_index=torch.repeat_interleave(torch.tensor(counts)),
        image_sizes=torch.stack([x.size for x in examples]),
        counts=counts,
        vocabulary=Vocabulary(list(prior.objects.rows)),
    )
    pairs = [
        x.is_judged.nonzero() + start for x, start in zip(examples, scenes.starts, strict=True)
    ]
    return scenes, torch.cat(pairs), torch.cat([x.targets[x.is_judged] for x in examples]).float()


def train_prior(
    prior: PairPrior, places: Sequence[Example], actions: Sequence[Example], epochs: int = 14
) -> None:
    """Train on VRD's examples (`places`) and V-COCO's (`actions`).

    Each dataset says nothing about the predicates that only the other has.
    """
    place_columns, action_columns = (
        torch.stack([x.targets.flatten(0, 1).any(dim=0) for x in examples]).any(dim=0)
        for examples in (places, actions)
    )
    place_columns &= ~action_columns
    contact_columns = action_columns.clone()
    contact_columns[prior.predicates.rows[NO_CONTACT]] = False
    person = prior.objects.rows["person"]
    action_objects = torch.cat([x.labels for x in actions if not x.is_detected]).unique()
    steps = epochs * len(places) // BATCH_SIZE
    places, actions = (
        [*examples, *(mirrored(prior, x) for x in examples)] for examples in (places, actions)
    )

    def batch_loss(examples: list[Example], columns: Tensor, are_actions: bool) -> Tensor:
        scenes, pairs, targets = join(prior, examples)
        # A box with a random name is in no relation, as after a detector's mistake.
        is_renamed = torch.rand(len(scenes.labels)) < RENAME_RATE
        # Names are drawn as often as they occur, or a rare one would be seen mostly as a mistake.
        names = scenes.labels[torch.randperm(len(scenes.labels))]
        if are_actions:  # whatever is in a person's place does not act
            any_names = torch.randint_like(names, len(prior.objects.rows))
            names = any_names.where(scenes.labels == person, names)
        targets *= ~(is_renamed & (names != scenes.labels))[pairs].any(dim=1, keepdim=True)
        scenes.labels = names.where(is_renamed, scenes.labels)
        sides = (scenes.boxes[:, 2:] - scenes.boxes[:, :2]).repeat(1, 2)
        scenes.boxes += BOX_JITTER * sides * torch.randn_like(sides)
        scores = prior(scenes, prior.describe_boxes(scenes), pairs)
        logits = scores.logits[..., columns]
        losses = F.binary_cross_entropy_with_logits(
            logits, targets[:, columns].expand_as(logits), reduction="none"
        )
        folds = torch.tensor([x.fold for x in examples])[scenes.image_index[pairs[:, 0]]]
        # A doubtful detection is often no object at all, which its own score already says.
        weights = scenes.scores[pairs].prod(dim=1)
        loss = (losses.sum(dim=2) * weights * (folds != torch.arange(len(logits))[:, None])).sum()
        if are_actions:
            subjects, objects = scenes.labels[pairs].unbind(dim=1)
            loss = loss + F.binary_cross_entropy_with_logits(
                scores.contact,
                targets[:, contact_columns].amax(dim=1),
                weights * (subjects == person) * torch.isin(objects, action_objects),
                reduction="sum",
            )
        return loss / (50 * BATCH_SIZE)

    def loss() -> Tensor:
        with_decoys = [_with_decoys(x, person) for x in random.sample(actions, BATCH_SIZE)]
        place_loss = batch_loss(random.sample(places, BATCH_SIZE), place_columns, False)
        return place_loss + batch_loss(with_decoys, action_columns, True)

    minimise(prior, (loss() for _ in range(steps)), steps, learning_rate=4e-3, weight_decay=0.1)
    prior.is_sparse.copy_(place_columns)


def fit_salience(prior: PairPrior, boxes: Tensor, scores: Tensor, is_annotated: Tensor) -> None:
    """Learn which detections, with boxes (N, 4) from 0 to 1, annotators draw."""

    def loss() -> Tensor:
        probabilities = (scores * prior.log_salience(boxes, scores).exp()).clamp(max=1)
        return F.binary_cross_entropy(probabilities, is_annotated.float(), reduction="sum")

    fit(prior.salience, loss)


def _with_decoys(example: Example, person: int) -> Example:
    """Drop some boxes, and add moved copies that are in no action.

    V-COCO boxes only what is in an action, so that every chair in it is sat on.
    """
    if example.is_detected:
        return _with_fewer_bystanders(example, person)
    count = len(example.labels)
    sources = (torch.rand(count) < DECOY_RATE).nonzero()[:, 0]
    originals = example.boxes[sources]
    centres, sides = (originals[:, :2] + originals[:, 2:]) / 2, originals[:, 2:] - originals[:, :2]
    reach = 0.6 * sides + 0.2 * example.size
    centres = centres + reach * torch.randn_like(centres) * torch.tensor([1.0, 0.5])
    sides = sides * (0.35 * torch.randn(len(sources), 1) - 0.15).exp()
    decoys = torch.cat([centres - sides / 2, centres + sides / 2], dim=1)
    decoys = decoys.clamp(min=0).minimum(example.size.repeat(2))
    is_usable = (decoys[:, 2:] - decoys[:, :2] > 0.5 * sides).all(dim=1)
    is_usable &= box_iou(decoys, originals).diagonal() < DECOY_IOU
    kept = (torch.rand(count) >= DROP_RATE).nonzero()[:, 0]
    result = example.select(torch.cat([kept, sources[is_usable]]))
    result.boxes[len(kept) :] = decoys[is_usable]
    result.targets[len(kept) :] = result.targets[:, len(kept) :] = False
    return _with_fewer_bystanders(result, person)


def _with_fewer_bystanders(example: Example, person: int) -> Example:
    """Only people act, which a few of the other pairs are enough to teach."""
    rate = 0.1 if example.is_detected else 0.3
    is_sampled = (torch.rand(example.is_judged.shape) < rate) | (example.labels[:, None] == person)
    return replace(example, is_judged=example.is_judged & is_sampled)
