"""RelDN as published: every pair pooled and scored in full, and a loop for each loss.

Its linear layers have the scorer's own kernels. RoIAlign is detectron2's.
"""

import torch
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes, pairwise_iou
from torch.nn import functional as F

from sgg_plugin.layers.linear import fast_linear

PAIRS_AT_ONCE = 512  # the fastest at inference; for a backward pass, all at once is


class PlainScorer:
    """The logits of a complete `RelDNScorer`, from its weights, for one image or several."""

    def __init__(self, scorer):
        self.scorer, visual = scorer, scorer.visual
        scales = [1 / shape.stride for shape in visual.shapes.values()]
        self.pooler = ROIPooler(visual.pool_size, scales, 2, "ROIAlignV2")
        # In the pooler's order, so that its output needs no copy.
        self.first_weights = {
            head: head[0].weight.unflatten(1, (-1, head.channels)).mT.flatten(1)
            for head in [*visual.end_heads, visual.union_head]
        }

    def __call__(self, scenes, pairs):
        visual = self.scorer.visual
        # The published code also pools the two ends again for each pair. This is kinder to it.
        pooled = self.pool(scenes.features, scenes.boxes, scenes.image_index)
        subjects, objects = (self.box_head(head, pooled) for head in visual.end_heads)
        union_features = scenes.features
        if visual.second_backbone is not None:
            union_features = visual.second_backbone(scenes.images).features

        logits = []
        for chunk in [pairs] if torch.is_grad_enabled() else pairs.split(PAIRS_AT_ONCE):
            s, o = chunk.unbind(1)
            unions = union(scenes.boxes[s], scenes.boxes[o])
            pooled = self.pool(union_features, unions, scenes.image_index[s])
            roi_features = subjects[s], self.box_head(visual.union_head, pooled), objects[o]
            hidden = torch.cat(roi_features, dim=1)
            hidden = F.leaky_relu(visual.first(hidden), 0.1)
            hidden = F.leaky_relu(visual.second(hidden), 0.1)
            logits.append(
                self.semantic(scenes.labels[s], scenes.labels[o])
                + self.spatial(
                    scenes.boxes[s], scenes.boxes[o], scenes.image_sizes[scenes.image_index[s]]
                )
                + visual.output(hidden)
                + visual.skips[0](subjects[s])
                + visual.skips[1](objects[o])
            )
        return torch.cat(logits)

    def pool(self, features, boxes, image_index):
        """`boxes` must be in order of image."""
        maps = [features[name] for name in self.scorer.visual.shapes]
        by_image = [Boxes(boxes[image_index == image]) for image in range(len(maps[0]))]
        return self.pooler(maps, by_image).flatten(1)

    def box_head(self, head, pooled):
        return head[2](fast_linear(pooled, self.first_weights[head], head[0].bias).relu())

    def semantic(self, subject_labels, object_labels):
        module = self.scorer.semantic
        return module.bias.unflatten(0, (module.num_classes, -1))[subject_labels, object_labels]

    def spatial(self, s, o, image_sizes):
        u, module = union(s, o), self.scorer.spatial
        parts = delta(s, o), delta(s, u), delta(u, o), place(s, image_sizes), place(o, image_sizes)
        hidden = F.leaky_relu(module.hidden[0](torch.cat(parts, dim=1)), 0.1)
        return module.output(F.leaky_relu(module.hidden[2](hidden), 0.1))


def union(a, b):
    return torch.cat([torch.min(a[:, :2], b[:, :2]), torch.max(a[:, 2:], b[:, 2:])], dim=1)


def centre_and_size(boxes):
    x1, y1, x2, y2 = boxes.unbind(1)
    return (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1).clamp(min=1), (y2 - y1).clamp(min=1)


def delta(a, b):
    (xa, ya, wa, ha), (xb, yb, wb, hb) = centre_and_size(a), centre_and_size(b)
    forward = [(xb - xa) / wa, (yb - ya) / ha, torch.log(wb / wa), torch.log(hb / ha)]
    return torch.stack([*forward, (xa - xb) / wb, (ya - yb) / hb], dim=1)


def place(boxes, image_sizes):
    (x1, y1, x2, y2), (width, height) = boxes.unbind(1), image_sizes.unbind(1)
    _, _, w, h = centre_and_size(boxes)
    corners = [x1 / width, y1 / height, x2 / width, y2 / height]
    return torch.stack([*corners, w * h / (width * height)], dim=1)


def top_triplets(pairs, box_scores, probabilities, top_k=100, per_pair=1):
    """(subject, object, predicate) rows and their scores, from every pair's probabilities."""
    best, predicates = probabilities.topk(min(per_pair, probabilities.shape[1]), dim=1)
    scores = best * (box_scores[pairs[:, 0]] * box_scores[pairs[:, 1]])[:, None]
    scores, places = scores.flatten().topk(min(top_k, scores.numel()))
    rows = pairs[places // best.shape[1]]
    return torch.cat([rows, predicates.flatten()[places, None]], dim=1), scores


def contrastive_losses(logits, anchors, outcomes, partner_classes, margin=0.2):
    """One side's class-agnostic, entity-class-aware and predicate-aware losses, for one image."""
    affinity = 1 - logits.softmax(dim=1)[:, 0]
    predicted = logits[:, 1:].argmax(dim=1) + 1
    hinges = [], [], []

    def add(kind, positives, negatives):
        if positives.any() and negatives.any():
            gap = affinity[positives].min() - affinity[negatives].max()
            hinges[kind].append(F.relu(margin - gap))

    for anchor in anchors.unique():
        positives = (anchors == anchor) & (outcomes > 0)
        negatives = (anchors == anchor) & (outcomes == 0)
        add(0, positives, negatives)
        for label in partner_classes[positives & (partner_classes >= 0)].unique():
            add(1, positives & (partner_classes == label), negatives & (partner_classes == label))
        for predicate in outcomes[positives].unique():
            add(2, positives & (outcomes == predicate), negatives & (predicted == predicate))
    return torch.stack([sum(terms, logits.sum() * 0) / (len(terms) + 1) for terms in hinges])


def match_pairs(boxes, labels, relations):
    """One image's (N, N) outcomes, and which boxes match a true subject, and a true object."""
    same = labels[:, None] == labels
    overlap = pairwise_iou(Boxes(boxes), Boxes(boxes)) * same
    subjects, objects = overlap[:, relations.pairs[:, 0]], overlap[:, relations.pairs[:, 1]]
    outcomes = torch.zeros_like(same, dtype=torch.long)
    if len(relations):
        quality, triplet = torch.min(subjects[:, None], objects[None]).max(dim=2)
        outcomes = (relations.predicates[triplet] + 1) * (quality >= 0.5)
    return outcomes, (subjects >= 0.5).any(dim=1), (objects >= 0.5).any(dim=1)


def training_losses(scorer, scenes, relations, samples):
    """One image's four losses, with every pair of each of its three (N, N) samples scored."""
    outcomes, is_subject, is_object = match_pairs(scenes.boxes, scenes.labels, relations)
    main, *sides = pair_lists = [sample.nonzero() for sample in samples]
    main_logits, *side_logits = scorer(scenes, torch.cat(pair_lists)).split(
        [len(pairs) for pairs in pair_lists]
    )
    contrastive = 0
    for side, is_partner in enumerate([is_object, is_subject]):
        anchors, partners = sides[side][:, side], sides[side][:, 1 - side]
        classes = torch.where(is_partner[partners], scenes.labels[partners], -1)
        targets = outcomes[sides[side].unbind(1)]
        contrastive += contrastive_losses(side_logits[side], anchors, targets, classes)
    weighted = contrastive * contrastive.new_tensor([1.0, 0.5, 0.1])
    return torch.cat([F.cross_entropy(main_logits, outcomes[main.unbind(1)])[None], weighted])
