"""The base of the scorers that follow Scene-Graph-Benchmark."""

from torch import Tensor

from ....graph import Vocabulary
from ....structures import Scenes
from ...detectors import Detector
from ...scorer import PairScorer
from .objects import complete_labels, given_labels
from .roi_features import RoIFeatures


class RoIScorer(PairScorer):
    """A closed-vocabulary scorer that reads boxes and unions through `RoIFeatures`.

    Args:
        feature_dim, pool_size, union_channels: see `RoIFeatures`.
        relabel: learn to classify the boxes anew. False keeps the detector's labels and scores,
            which is better where the training set is small.
    """

    uses_context = True
    roi_features: RoIFeatures

    def __init__(
        self,
        vocabulary: Vocabulary,
        feature_dim: int = 4096,
        pool_size: int = 7,
        union_channels: int = 256,
        relabel: bool = True,
    ) -> None:
        super().__init__()
        self.num_classes, self.num_logits = len(vocabulary.objects), 1 + len(vocabulary.predicates)
        self.feature_dim, self.relabel = feature_dim, relabel
        self.pool_size, self.union_channels = pool_size, union_channels

    def attach(self, detector: Detector) -> None:
        self.reads_pixels = bool(detector.output_shape())
        self.reads_box_features = detector.finds_boxes
        if not hasattr(self, "roi_features"):  # a trained scorer keeps its weights
            sizes = self.feature_dim, self.pool_size, self.union_channels
            self.roi_features = RoIFeatures(detector, *sizes)

    def choose_labels(self, scenes: Scenes, logits: Tensor | None) -> Tensor:
        """(N,) the given labels, and otherwise the best of `logits`, or else the detector's."""
        if logits is None:
            return scenes.matched_labels.clamp(max=self.num_classes)
        return complete_labels(given_labels(scenes, self.num_classes), logits)
