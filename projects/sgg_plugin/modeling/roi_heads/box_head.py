"""The 2fc+RM box head."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling.roi_heads import FastRCNNConvFCHead
from torch import Tensor, nn

from ...errors import SggError
from ...layers.padding import leading_mask, pad, unpad
from ...layers.relation_module import RelationModule


class RelationBoxHead(FastRCNNConvFCHead):
    """detectron2's box head, with relation modules between each linear layer and its ReLU.

    The other layers keep their names and the modules start at zero, so with the weights of a
    trained `FastRCNNConvFCHead` this head begins by computing exactly what that one did.

    Args:
        num_relations: how many modules follow each linear layer; by default one.
        num_heads, key_dim: see `RelationModule`.
    """

    def __init__(
        self,
        input_shape: ShapeSpec,
        *,
        fc_dims: Sequence[int],
        num_relations: Sequence[int] | None = None,
        num_heads: int = 16,
        key_dim: int = 64,
        conv_dims: Sequence[int] = (),
        conv_norm: Any = "",
    ) -> None:
        super().__init__(input_shape, conv_dims=conv_dims, fc_dims=fc_dims, conv_norm=conv_norm)
        num_relations = [1] * len(fc_dims) if num_relations is None else num_relations
        if not fc_dims or len(num_relations) != len(fc_dims):
            raise SggError(
                "the relation head needs one or more linear layers and a number of modules for "
                f"each, but fc_dims is {list(fc_dims)} and num_relations is {list(num_relations)}"
            )
        self.relations = nn.ModuleList(
            nn.ModuleList(RelationModule(dim, num_heads, key_dim) for _ in range(count))
            for dim, count in zip(fc_dims, num_relations, strict=True)
        )
        for relation in _relations_in(self):
            nn.init.zeros_(relation.value.weight)

    def forward(self, pooled: Tensor, boxes: list[Tensor], key_counts: list[int]) -> Tensor:
        """The boxes' features, after attention within each image.

        Args:
            pooled: (R, C, H, W), the features of the boxes of all images.
            boxes: (R_i, 4) for each image.
            key_counts: how many of each image's boxes, from the first, the others may see.

        Returns:
            (R, fc_dims[-1]).
        """
        counts = [len(x) for x in boxes]
        padded_boxes = pad(torch.cat(boxes), counts)
        is_key = leading_mask(key_counts, padded_boxes)

        for conv in self.conv_norm_relus:
            pooled = conv(pooled)
        features = pooled.flatten(1)
        for fc, relations in zip(self.fcs, self.relations, strict=True):
            batch = pad(fc(features), counts)
            for relation in _relations_in(relations):
                batch = batch + relation(batch, padded_boxes, is_key)
            features = unpad(batch, counts).relu()
        return features


def _relations_in(module: nn.Module) -> list[RelationModule]:
    return [child for child in module.modules() if isinstance(child, RelationModule)]
