"""Relation Networks as published (Hu et al., 2018), reading the weights of our modules.

Like the authors' code, it builds the geometry embedding once for the whole head, batches the
heads and the classes, and projects the values after the weighted sum. Its linear layers and its
batched products have the same kernels as ours.
"""

import torch
from torch import Tensor
from torchvision.ops import box_iou

from sgg_plugin.layers.linear import fast_bmm


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """(..., M, K) @ (..., K, N)."""
    batch = left.shape[:-2]
    left, right = (x.expand(*batch, -1, -1)[None].flatten(0, -3) for x in (left, right))
    return fast_bmm(left, right).view(*batch, left.shape[1], right.shape[2])


def sines_and_cosines(values: Tensor, frequencies: int) -> Tensor:
    steps = torch.arange(frequencies, dtype=values.dtype, device=values.device)
    angles = values[..., None] / 1000 ** (steps / frequencies)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def geometry_embedding(query_boxes: Tensor, key_boxes: Tensor) -> Tensor:
    """(..., N, 4) and (..., M, 4) to (..., N, M, 64)."""
    query, key = query_boxes[..., :, None, :], key_boxes[..., None, :, :]
    query_size, key_size = query[..., 2:] - query[..., :2], key[..., 2:] - key[..., :2]
    offset = (query[..., :2] + query[..., 2:]) / 2 - (key[..., :2] + key[..., 2:]) / 2
    ratios = torch.cat([(offset.abs() / query_size).clamp(min=1e-3), query_size / key_size], -1)
    return sines_and_cosines(100 * ratios.log(), 8).flatten(-2)


def relation_module(module, features: Tensor, embedding: Tensor) -> Tensor:
    """`features` (..., N, D), of which the first M are keys, and `embedding` (..., N, M, 64)."""
    heads, (count, key_count) = module.num_heads, embedding.shape[-3:-1]
    key_features = features[..., :key_count, :]
    queries = module.query(features).unflatten(-1, (heads, -1)).transpose(-2, -3)
    keys = module.key(key_features).unflatten(-1, (heads, -1)).transpose(-2, -3)
    appearance = matmul(queries, keys.mT) / queries.shape[-1] ** 0.5
    geometry = module.geometry(embedding).relu().movedim(-1, -3)
    weights = (appearance + geometry.clamp(min=1e-6).log()).softmax(dim=-1)
    sums = matmul(weights.flatten(-3, -2), key_features).unflatten(-2, (heads, count))
    values = matmul(sums, module.value.weight.unflatten(0, (heads, -1)).mT)
    return values.transpose(-2, -3).flatten(-2) + module.value.bias


def box_head(head, pooled: Tensor, boxes: Tensor, key_count: int) -> Tensor:
    """The 2fc+RM head on one image."""
    embedding = geometry_embedding(boxes, boxes[:key_count])
    features = pooled.flatten(1)
    for fc, modules in zip(head.fcs, head.relations, strict=True):
        features = fc(features)
        for module in modules:
            features = features + relation_module(module, features, embedding)
        features = features.relu()
    return features


def rescore(network, features: Tensor, scores: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """One image's (R, D), (R, C) and (R, C, 4) to boxes (C, N, 4) and scores (C, N, T)."""
    scores, order = scores.T.topk(min(network.boxes_per_class, len(scores)))
    boxes = boxes.transpose(0, 1).gather(1, order[..., None].expand(-1, -1, 4)).detach()
    ranks = sines_and_cosines(torch.arange(order.shape[1]).to(features), 512)
    embedded = network.feature_embedding(features)[order]
    embedded = embedded + network.rank_embedding(ranks)
    context = relation_module(network.relation, embedded, geometry_embedding(boxes, boxes))
    keep = network.classifier((embedded + context).relu()).sigmoid()
    return boxes, scores[..., None] * keep


def detect(
    network, features: Tensor, scores: Tensor, boxes: Tensor, threshold: float, top_k: int
) -> tuple[Tensor, Tensor, Tensor]:
    """One image's final boxes, scores and classes."""
    best = scores.amax(dim=0)
    [classes] = ((best >= network.class_threshold) | (best == best.max())).nonzero(as_tuple=True)
    boxes, scores = rescore(network, features, scores[:, classes], boxes[:, classes])
    classes = classes.repeat_interleave(scores.shape[1])
    scores, order = scores.mean(dim=-1).flatten().sort(descending=True)
    kept = order[scores > threshold][:top_k]
    return boxes.flatten(0, 1)[kept], scores[: len(kept)], classes[kept]


def keep_targets(boxes: Tensor, true_boxes: Tensor, thresholds: Tensor) -> Tensor:
    """(N, T) for the ranked `boxes` (N, 4) of one class."""
    targets = boxes.new_zeros(len(boxes), len(thresholds))
    if len(true_boxes):
        overlaps, owners = box_iou(boxes, true_boxes).max(dim=1)
        for column, threshold in enumerate(thresholds):
            for owner in range(len(true_boxes)):
                right = ((owners == owner) & (overlaps > threshold)).nonzero()
                targets[right[:1], column] = 1
    return targets


def duplicate_loss(
    network,
    features: Tensor,
    scores: Tensor,
    boxes: Tensor,
    true_boxes: Tensor,
    true_classes: Tensor,
) -> Tensor:
    """The loss of one image."""
    boxes, scores = rescore(network, features, scores, boxes)
    targets = torch.stack(
        [
            keep_targets(ranked, true_boxes[true_classes == label], network.thresholds)
            for label, ranked in enumerate(boxes)
        ]
    )
    terms = 4 * targets * (scores + 1e-8).log() + (1 - targets) * (1 - scores + 1e-8).log()
    return -terms.sum() / (len(network.thresholds) * network.boxes_per_class)
