"""Neural Motifs (Zellers et al., CVPR 2018), in the form of Scene-Graph-Benchmark."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ...graph import Vocabulary
from ...layers.boxes import enclosing_boxes
from ...layers.padding import pad, unpad
from ...layers.pooling import FeaturePool, distinct_unions
from ...layers.xavier import xavier_linear
from ...structures import Scenes
from ..scorer import BoxDescriptions, PairScorer, PairScores
from .reldn import SemanticModule

POSITION_DIM = 128


class Motifs(PairScorer):
    """LSTMs read an image's boxes from right to left: to label them, and then to describe them.

    Unlike the reference, its label embeddings start at random and not from GloVe, it has no batch
    norm, and it takes the detector's box features as they are.

    Args:
        box_feature_dim: the width of the detector's box features.
        strides, channels: the detector's feature maps, finest first, and their width.
        counts: the frequency table's starting point, from `data.count_relations`.
        hidden_dim, embedding_dim, union_dim: the widths of the LSTMs, of a label, and of a pair.
    """

    TRAINING_ONLY = ("counts",)
    reads_pixels = reads_box_features = uses_context = True

    def __init__(
        self,
        vocabulary: Vocabulary,
        box_feature_dim: int,
        strides: Mapping[str, int],
        channels: int,
        counts: np.ndarray | None = None,
        hidden_dim: int = 512,
        embedding_dim: int = 200,
        union_dim: int = 4096,
        pool_size: int = 7,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.num_classes = classes = len(vocabulary.objects)
        object_dim = box_feature_dim + embedding_dim + POSITION_DIM
        self.class_embedding = nn.Embedding(classes, embedding_dim)
        self.position = nn.Sequential(nn.Linear(9, 32), nn.Linear(32, POSITION_DIM), nn.ReLU())
        self.object_context = _BiLSTM(object_dim, hidden_dim)
        self.decoder = _Decoder(
            object_dim + hidden_dim, hidden_dim, embedding_dim, classes, dropout
        )
        self.label_embedding = nn.Embedding(1 + classes, embedding_dim)
        self.edge_context = _BiLSTM(embedding_dim + box_feature_dim + hidden_dim, hidden_dim)

        self.roles = nn.Linear(hidden_dim, 2 * hidden_dim)
        nn.init.normal_(self.roles.weight, std=10 * hidden_dim**-0.5)
        self.to_pair = xavier_linear(2 * hidden_dim, union_dim)
        self.union = _UnionFeatures(strides, channels, pool_size, union_dim)
        self.output = xavier_linear(union_dim, 1 + len(vocabulary.predicates))
        self.frequencies = SemanticModule(vocabulary, counts)

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        """Each box's edge context (N, hidden), and the decoder's object logits."""
        assert scenes.box_features is not None and scenes.class_probabilities is not None
        assert scenes.is_labelled is not None
        # From here, labels count from 1. 0 is a class that the model does not know, or no label.
        is_final = scenes.is_labelled & (scenes.labels < self.num_classes)
        final_labels = (scenes.labels + 1) * is_final
        probabilities = torch.where(
            scenes.is_labelled[:, None],
            F.one_hot(final_labels, 1 + self.num_classes)[:, 1:],
            scenes.class_probabilities[:, : self.num_classes],
        )
        if scenes.gt_classes is not None:  # teacher forcing
            final_labels = (scenes.gt_classes + 1) * (scenes.gt_classes < self.num_classes)

        by_centre = scenes.boxes[:, [0, 2]].sum(dim=1).argsort(descending=True, stable=True)
        order = by_centre[scenes.image_index[by_centre].argsort(stable=True)]
        box_features = scenes.box_features[order]
        class_vectors = probabilities[order] @ self.class_embedding.weight
        positions = self.position(_box_geometry(scenes)[order])
        objects = torch.cat([box_features, class_vectors, positions], dim=1)
        context = self.object_context(objects, scenes.counts)
        logits, labels = self.decoder(
            torch.cat([objects, context], dim=1), final_labels[order], scenes.counts
        )
        edge_inputs = torch.cat([self.label_embedding(labels), box_features, context], dim=1)
        edges = self.edge_context(edge_inputs, scenes.counts)

        edges, logits, labels = (x[order.argsort()] for x in (edges, logits, labels))
        # `to_pair` of [subject, object] is a sum of two products, computed once a box.
        subjects, objects = self.roles(edges).chunk(2, dim=1)
        subject_weight, object_weight = self.to_pair.weight.chunk(2, dim=1)
        terms = F.linear(subjects, subject_weight, self.to_pair.bias), objects @ object_weight.T
        return BoxDescriptions(edges, (*terms, labels - 1, self.union.pool(scenes)), logits)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        as_subject, as_object, labels, pool = boxes.state
        context = as_subject.index_select(0, pairs[:, 0]) + as_object.index_select(0, pairs[:, 1])
        features = context * self.union(scenes, pool, pairs)
        return PairScores(self.output(features) + self.frequencies(labels[pairs]), features)


class _BiLSTM(nn.Module):
    """A bidirectional LSTM over each image's rows, and a projection: (N, in) -> (N, hidden)."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_dim, hidden_dim, batch_first=True, bidirectional=True)
        self.projection = nn.Linear(2 * hidden_dim, hidden_dim)

    def forward(self, rows: Tensor, counts: list[int]) -> Tensor:
        batch = F.pad(pad(rows, counts), (0, 0, 0, 1))  # an image without boxes needs one step
        lengths = torch.tensor(counts).clamp(min=1)
        packed = pack_padded_sequence(batch, lengths, batch_first=True, enforce_sorted=False)
        with torch.autocast(rows.device.type, enabled=False):
            outputs, _ = pad_packed_sequence(self.lstm(packed.float())[0], batch_first=True)
        return self.projection(unpad(outputs[:, : max(counts)], counts))


class _Decoder(nn.Module):
    """A highway LSTM that labels the boxes in turn, each knowing the label before it."""

    def __init__(
        self, input_dim: int, hidden_dim: int, embedding_dim: int, classes: int, dropout: float
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.previous_label = nn.Embedding(1 + classes, embedding_dim)  # row 0 starts a sequence
        # Four gates, the memory's input, and the highway, which does not read the state.
        self.from_input = nn.Linear(input_dim, 6 * hidden_dim)
        self.from_label = nn.Linear(embedding_dim, 6 * hidden_dim, bias=False)
        self.from_state = nn.Linear(hidden_dim, 5 * hidden_dim, bias=False)
        self.classifier = nn.Linear(hidden_dim, 1 + classes)

    def forward(self, rows: Tensor, labels: Tensor, counts: list[int]) -> tuple[Tensor, Tensor]:
        """Logits (N, 1 + classes), and `labels` (N,) with each 0 replaced by the prediction."""
        inputs, labels = (F.pad(pad(x, counts), (0, 0, 0, 1)) for x in (rows, labels[:, None]))
        label_terms = self.from_label(self.previous_label.weight)
        hidden = memory = rows.new_zeros(len(counts), self.from_state.in_features)
        mask = F.dropout(torch.ones_like(hidden), self.dropout, self.training)
        label = torch.zeros_like(labels[:, 0, 0])
        all_logits, all_labels = [], []
        for term, known in zip(self.from_input(inputs).unbind(1), labels.unbind(1), strict=True):
            gates, highway = (term + label_terms[label]).split(self.from_state.out_features, dim=1)
            *gates, candidate = (gates + self.from_state(hidden)).chunk(5, dim=1)
            write, forget, output, carry = (gate.sigmoid() for gate in gates)
            memory = forget * memory + write * candidate.tanh()
            hidden = (carry * output * memory.tanh() + (1 - carry) * highway) * mask
            all_logits.append(self.classifier(hidden))
            label = known[:, 0].where(known[:, 0] > 0, all_logits[-1][:, 1:].argmax(dim=1) + 1)
            all_labels.append(label)
        logits, labels = (torch.stack(x, dim=1)[:, :-1] for x in (all_logits, all_labels))
        return unpad(logits, counts), unpad(labels, counts)


class _UnionFeatures(nn.Module):
    """A box head over a pair's pooled union, plus a drawing of the two boxes in the image."""

    def __init__(self, strides: Mapping[str, int], channels: int, pool_size: int, dim: int) -> None:
        super().__init__()
        self.strides, self.pool_size = dict(strides), pool_size
        self.mask_convs = nn.Sequential(
            nn.Conv2d(2, channels // 2, 7, stride=2, padding=3),
            nn.ReLU(),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.Conv2d(channels // 2, channels, 3, padding=1),
            nn.ReLU(),
        )
        self.box_head = nn.Sequential(
            xavier_linear(channels * pool_size**2, dim),
            nn.ReLU(),
            xavier_linear(dim, dim),
            nn.ReLU(),
        )

    def pool(self, scenes: Scenes) -> FeaturePool:
        maps = [scenes.features[name] for name in self.strides]
        return FeaturePool(maps, list(self.strides.values()), self.pool_size)

    def forward(self, scenes: Scenes, pool: FeaturePool, pairs: Tensor) -> Tensor:
        """(P, 2) -> (P, dim)."""
        unions, union_of_pair = distinct_unions(scenes.boxes, pairs)
        union_boxes = enclosing_boxes(*scenes.boxes[unions].unbind(dim=1))
        pooled = pool(union_boxes, scenes.image_index[unions[:, 0]]).index_select(0, union_of_pair)

        size = 4 * self.pool_size - 1
        corners = _box_geometry(scenes)[:, :4, None][pairs] * size  # (P, 2, 4, 1)
        cells = torch.arange(size, device=pairs.device)
        inside = (cells >= corners[:, :, :2].floor()) & (cells < corners[:, :, 2:].ceil())
        masks = inside[:, :, 1, :, None] & inside[:, :, 0, None, :]
        drawn = self.mask_convs(masks.float().contiguous(memory_format=torch.channels_last))
        return self.box_head(pooled + drawn.permute(0, 2, 3, 1).flatten(1))


def _box_geometry(scenes: Scenes) -> Tensor:
    """(N, 9): each box's corners, centre, size and area, as shares of its image's."""
    corners = scenes.boxes / scenes.image_sizes[scenes.image_index].repeat(1, 2)
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    return torch.cat([corners, centres, sizes, sizes.prod(dim=1, keepdim=True)], dim=1)
