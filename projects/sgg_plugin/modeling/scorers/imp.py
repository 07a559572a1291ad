"""Iterative message passing (Xu et al., CVPR 2017), in the form of Scene-Graph-Benchmark."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...graph import Vocabulary
from ...layers.ranking import all_pairs
from ...layers.xavier import xavier_linear
from ...structures import Scenes
from ..sampling import PairTargets
from ..scorer import BoxDescriptions, PairScores
from .common.roi_scorer import RoIScorer

UNIONS_PER_PASS = 1024


class IMP(RoIScorer):
    """Boxes and pairs update each other's states through gated messages. It reads no label.

    A box's label depends on its pairs, so `describe_boxes` does all the work: on every pair at
    inference, and on the sampled ones in training.

    Args:
        kwargs: see `RoIScorer`.
    """

    def __init__(
        self, vocabulary: Vocabulary, hidden_dim: int = 512, iterations: int = 3, **kwargs: Any
    ) -> None:
        super().__init__(vocabulary, **kwargs)
        self.iterations = iterations
        self.to_node = xavier_linear(self.feature_dim, hidden_dim)
        self.to_edge = xavier_linear(self.feature_dim, hidden_dim)
        self.node_cell, self.edge_cell = _GRUCell(hidden_dim), _GRUCell(hidden_dim)
        # Four gates of [node, edge]: to the edge from its subject and object, and back to each.
        self.gates = xavier_linear(2 * hidden_dim, 4)
        if self.relabel:
            self.classifier = xavier_linear(hidden_dim, 1 + self.num_classes)
        self.output = xavier_linear(hidden_dim, self.num_logits)

    def describe_boxes(self, scenes: Scenes, pairs: Tensor | None = None) -> BoxDescriptions:
        """The nodes' and the edges' last states, after messages along `pairs` (P, 2)."""
        if pairs is None:
            images = zip(scenes.counts, scenes.starts, strict=True)
            pairs = torch.cat([all_pairs(n, scenes.boxes.device) + start for n, start in images])
        roi_features, union_features = self.roi_features(scenes)
        chunks = pairs.split(UNIONS_PER_PASS)
        edges = torch.cat([self.to_edge(union_features(chunk)).relu() for chunk in chunks])
        nodes = self.node_cell(self.node_cell.from_input(self.to_node(roi_features)))
        edges = self.edge_cell(self.edge_cell.from_input(edges))
        for _ in range(self.iterations):
            nodes, edges = self._exchange(nodes, edges, *pairs.unbind(dim=1))

        edge_rows = pairs.new_zeros(len(nodes), len(nodes))
        edge_rows[pairs.unbind(dim=1)] = torch.arange(len(pairs), device=pairs.device)
        logits = self.classifier(nodes) if self.relabel else None
        return BoxDescriptions(nodes, (edges, edge_rows), logits)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        edges, edge_rows = boxes.state
        features = edges.index_select(0, edge_rows[pairs.unbind(dim=1)])
        return PairScores(self.output(features), features)

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        pairs, index = targets.gather(sample)
        boxes, labels = self.describe_boxes(scenes, pairs), targets.labels[index]
        logits = self(scenes, boxes, pairs).logits
        return self.classification_losses(scenes, boxes, logits, labels, targets)

    def _exchange(
        self, nodes: Tensor, edges: Tensor, subjects: Tensor, objects: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One round. Whatever is linear in a node is computed once a box, and then gathered."""
        for_node, for_edge = self.gates.weight.chunk(2, dim=1)
        rows = torch.stack([subjects, objects, subjects, objects], dim=1)
        gates = F.linear(nodes, for_node, self.gates.bias).gather(0, rows) + edges @ for_edge.T
        from_subject, from_object, to_subject, to_object = gates.sigmoid().split(1, dim=1)

        layer = self.edge_cell.from_input
        terms = F.linear(nodes, layer.weight)
        to_edges = torch.addcmul(layer.bias, from_subject, terms.index_select(0, subjects))
        to_edges = to_edges.addcmul(from_object, terms.index_select(0, objects))
        to_nodes = edges.new_zeros(nodes.shape).index_add(0, subjects, to_subject * edges)
        to_nodes = self.node_cell.from_input(to_nodes.index_add(0, objects, to_object * edges))
        return self.node_cell(to_nodes, nodes), self.edge_cell(to_edges, edges)


class _GRUCell(nn.Module):
    """`nn.GRUCell`, with the input's projection `from_input` left to the caller."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.from_input, self.from_state = nn.Linear(dim, 3 * dim), nn.Linear(dim, 3 * dim)

    def forward(self, terms: Tensor, state: Tensor | None = None) -> Tensor:
        """The next state (n, dim), from `from_input`'s terms. No `state` stands for zeros."""
        recurrent = self.from_state.bias if state is None else self.from_state(state)
        reset, update, candidate = terms.chunk(3, dim=-1)
        state_reset, state_update, state_candidate = recurrent.chunk(3, dim=-1)
        update = (update + state_update).sigmoid()
        candidate = (candidate + (reset + state_reset).sigmoid() * state_candidate).tanh()
        return (1 - update) * candidate + (0 if state is None else update * state)
