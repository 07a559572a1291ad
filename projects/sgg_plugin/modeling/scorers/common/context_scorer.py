"""The two-stage design of Motifs, which Transformer and VCTree follow."""

from typing import Any

import torch
from torch import Tensor, nn

from ....errors import SggError
from ....graph import Vocabulary
from ....structures import Scenes
from ...sampling import PairTargets
from ...scorer import BoxDescriptions, PairScores, mean_cross_entropy
from ..reldn import SemanticModule
from .heads import BoxContexts, ProductHead, RunningMean, SumHead
from .objects import ObjectInputs, given_labels
from .roi_scorer import RoIScorer


class ContextScorer(RoIScorer):
    """An object context labels the boxes, an edge context describes them, and a head joins two.

    A subclass sets both contexts, which map rows (N, D) and `arrange`'s layout to (N, hidden).

    Args:
        hidden_dim, embedding_dim: the widths of a context and of a label.
        tde: at inference, rank by the total direct effect. It needs no other training.
        kwargs: see `RoIScorer`.
    """

    TRAINING_ONLY = ("counts",)
    object_context: nn.Module
    edge_context: nn.Module
    head: ProductHead | SumHead

    def __init__(
        self,
        vocabulary: Vocabulary,
        hidden_dim: int = 512,
        embedding_dim: int = 200,
        tde: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, **kwargs)
        self.hidden_dim, self.embedding_dim, self.tde = hidden_dim, embedding_dim, tde
        self.edge_input_dim = embedding_dim + self.feature_dim + hidden_dim
        self.object_inputs = ObjectInputs(self.num_classes, self.feature_dim, embedding_dim)
        self.label_embedding = nn.Embedding(self.num_classes + 1, embedding_dim, padding_idx=-1)
        self.mean_box = RunningMean(embedding_dim + self.feature_dim)

    def build_head(
        self, fusion: str, frequencies: SemanticModule, rectify: bool = False
    ) -> ProductHead | SumHead:
        """The head that `fusion` names."""
        if fusion == "product":
            return ProductHead(frequencies, self.hidden_dim, self.feature_dim, rectify)
        if fusion == "sum":
            return SumHead(frequencies, self.hidden_dim, self.feature_dim)
        raise SggError(f"fusion must be 'product' or 'sum', not {fusion!r}")

    def arrange(self, scenes: Scenes, objects: Tensor) -> Any:
        """How the contexts read the boxes, given `ObjectInputs`' rows."""
        raise NotImplementedError

    def decode(
        self, scenes: Scenes, objects: Tensor, context: Tensor, layout: Any
    ) -> tuple[Tensor, Tensor]:
        """Object logits (N, 1 + classes), and the labels (N,) that the edge context reads."""
        raise NotImplementedError

    def layout_losses(self, layout: Any, targets: PairTargets) -> dict[str, Tensor]:
        """The losses that train `arrange`."""
        return {}

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        roi_features, union_features = self.roi_features(scenes)
        objects = self.object_inputs(scenes, roi_features)
        layout = self.arrange(scenes, objects)
        context = self.object_context(objects, layout)
        is_unlabelled = given_labels(scenes, self.num_classes) == self.num_classes
        logits, labels = None, self.choose_labels(scenes, None)
        if self.relabel and (self.training or is_unlabelled.any()):
            logits, labels = self.decode(scenes, objects, context, layout)

        boxes = torch.cat([self.label_embedding(labels), roi_features], dim=1)
        self.mean_box.update(boxes)
        edges = self.edge_context(torch.cat([boxes, context], dim=1), layout)
        counterfactual = None
        if self.tde and not self.training:
            inputs = torch.cat([self.mean_box.mean.expand_as(boxes), context], dim=1)
            counterfactual = self.head.roles(self.edge_context(inputs, layout))
        state = BoxContexts(self.head.roles(edges), counterfactual, labels, union_features, layout)
        return BoxDescriptions(edges, state, logits)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        return self.head(scenes, boxes.state, pairs)

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        boxes, labels = self.describe_boxes(scenes), targets.labels[index]
        logits, features = self(scenes, boxes, pairs)
        losses = self.classification_losses(scenes, boxes, logits, labels, targets)
        if isinstance(self.head, SumHead):  # each branch must also predict alone
            for name, branch in self.head.branches(features, boxes.state.labels[pairs]).items():
                losses[f"loss_{name}"] = mean_cross_entropy(branch, labels, targets.label_weights)
        return losses | self.layout_losses(boxes.state.layout, targets)
