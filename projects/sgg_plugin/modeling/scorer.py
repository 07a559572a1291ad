"""The part in which scene graph methods differ."""

from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from ..structures import Scenes
from .sampling import PairTargets


class BoxDescriptions(NamedTuple):
    """What a scorer works out once for N boxes: (N, D) features, and anything else it likes."""

    features: Tensor
    state: Any = None


class PairScores(NamedTuple):
    """For P pairs: (P, 1 + predicates) logits, "no relation" first, and (P, D) features."""

    logits: Tensor
    features: Tensor


class PairScorer(nn.Module):
    """Scores the predicates of `scenes.vocabulary` for pairs of boxes.

    Attributes:
        open_vocabulary: it can score names that it was not trained on.
        reads_pixels: it needs `scenes.features` or `scenes.images`.
    """

    open_vocabulary = False
    reads_pixels = False

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        """The work that does not depend on the pair. It is called once a batch."""
        return BoxDescriptions(scenes.boxes)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        """`pairs` is (P, 2), and P may be 0. It is called once for each chunk of pairs."""
        raise NotImplementedError

    def shortlist(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> Tensor:
        """Those of one image's pairs that inference should score."""
        return pairs

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        logits = self(scenes, self.describe_boxes(scenes), pairs).logits
        return {"loss_predicate": predicate_loss(logits, targets.outcomes[index])}


def predicate_loss(logits: Tensor, outcomes: Tensor) -> Tensor:
    """Mean cross-entropy. With no pairs it is 0, and still reaches every weight, as DDP needs."""
    return F.cross_entropy(logits.float(), outcomes, reduction="sum") / max(len(outcomes), 1)
