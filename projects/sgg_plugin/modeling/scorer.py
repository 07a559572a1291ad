"""The part in which scene graph methods differ."""

from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from ..structures import Scenes
from .detectors import Detector
from .sampling import PairTargets


class BoxDescriptions(NamedTuple):
    """What a scorer computes once for N boxes.

    Attributes:
        features: (N, D).
        state: anything else that its `forward` needs.
        logits: (N, 1 + classes), background first, if it refines labels. They are trained against
            `Scenes.gt_classes`, and at inference decide each label that was not given.
    """

    features: Tensor
    state: Any = None
    logits: Tensor | None = None


class PairScores(NamedTuple):
    """For P pairs: (P, 1 + predicates) logits, "no relation" first, and (P, D) features."""

    logits: Tensor
    features: Tensor


class PairScorer(nn.Module):
    """Scores the predicates of `scenes.vocabulary` for pairs of boxes.

    Attributes:
        open_vocabulary: it can score names that it was not trained on. Otherwise
            `scenes.vocabulary` is the model's own, followed by any other labels of the input.
        reads_pixels: it needs `scenes.features` or `scenes.images`.
        reads_box_features: it also needs `scenes.box_features` or `scenes.class_probabilities`.
        uses_context: a box's description depends on the image's other boxes. Training then shows
            each image as in one of the model's tasks, and so never an object twice.
        needs_all_pairs: a pair's logits depend on the image's other pairs, so inference gives it
            all of them in one call.
        checks_photo: it uses `scenes.images` where there are any, but can do without.
        multi_label: each predicate competes with "no relation" alone, and not with the others.
        is_exported: the next call must prepare for any input, and not only for its own.
    """

    open_vocabulary = False
    reads_pixels = False
    reads_box_features = False
    uses_context = False
    needs_all_pairs = False
    checks_photo = False
    multi_label = False
    is_exported = False

    def attach(self, detector: Detector) -> None:
        """Build the layers whose shapes depend on the detector. The model calls it, once."""

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        """The work that does not depend on the pair. It is called once a batch."""
        return BoxDescriptions(scenes.boxes)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        """Score `pairs` (P, 2), where P may be 0. It is called once for each chunk of pairs."""
        raise NotImplementedError

    def probabilities(self, logits: Tensor) -> Tensor:
        """The probabilities (P, 1 + predicates) that `forward`'s logits stand for."""
        logits = logits.float()
        return (logits - logits[:, :1]).sigmoid() if self.multi_label else logits.softmax(dim=1)

    def shortlist(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> Tensor:
        """Those of one image's pairs that inference should score."""
        return pairs

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        """Cross-entropy of the pairs in `sample` (B, N, N), and of any refined labels."""
        pairs, index = targets.gather(sample)
        boxes = self.describe_boxes(scenes)
        logits = self(scenes, boxes, pairs).logits
        return self.classification_losses(scenes, boxes, logits, targets.labels[index], targets)

    def classification_losses(
        self,
        scenes: Scenes,
        boxes: BoxDescriptions,
        logits: Tensor,
        labels: Tensor,
        targets: PairTargets,
    ) -> dict[str, Tensor]:
        """The usual `losses`, from the sampled pairs' `logits` and `labels`."""
        loss = mean_binary_cross_entropy if self.multi_label else mean_cross_entropy
        losses = {"loss_predicate": loss(logits, labels, targets.label_weights)}
        if boxes.logits is not None:
            assert scenes.gt_classes is not None and scenes.is_labelled is not None
            rows = (~scenes.is_labelled).nonzero()[:, 0]
            classes = scenes.gt_classes[rows] + 1
            losses["loss_object"] = mean_cross_entropy(boxes.logits[rows], classes)
        return losses


def mean_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    """Mean cross-entropy. With no rows it is 0, and still reaches every weight, as DDP needs."""
    return F.cross_entropy(logits.float(), labels, weights, reduction="sum") / max(len(labels), 1)


def mean_binary_cross_entropy(
    logits: Tensor, labels: Tensor, weights: Tensor | None = None
) -> Tensor:
    """As `mean_cross_entropy`, where each class competes with the first alone."""
    odds, targets = logits.float() - logits[:, :1], F.one_hot(labels, logits.shape[1]).float()
    weights = None if weights is None else weights[labels, None]
    loss = F.binary_cross_entropy_with_logits(odds[:, 1:], targets[:, 1:], weights, reduction="sum")
    return loss / max(len(labels), 1)
