"""The relation modules of the box head, and duplicate removal, on one image."""

from functools import partial

import torch
from detectron2.layers import ShapeSpec
from torch import Tensor, nn

from benchmarks.baselines import relation_networks as published
from benchmarks.harness import Comparison
from sgg_plugin.layers.linear import use_fast_linear
from sgg_plugin.modeling.roi_heads import DuplicateRemoval, RelationBoxHead
from sgg_plugin.modeling.roi_heads.duplicate_removal import Candidates

WIDTH, CLASSES, IMAGE_SIZE = 1024, 80, (800, 1200)


def random_boxes(*shape: int) -> Tensor:
    corners = torch.rand(*shape, 2) * 500
    return torch.cat([corners, corners + 16 + torch.rand(*shape, 2) * 280], dim=-1)


def relation_head(device: str, proposals: int = 300) -> Comparison:
    """The geometry and both modules, without the linear layers that any box head has."""
    torch.manual_seed(0)
    head = RelationBoxHead(ShapeSpec(channels=1, height=1, width=1), fc_dims=[WIDTH, WIDTH])
    for [module] in head.relations:
        nn.init.normal_(module.value.weight, std=0.01)
    use_fast_linear(head).to(device)
    features = torch.randn(proposals, WIDTH).to(device)
    boxes = random_boxes(proposals).to(device)
    head.fcs = [nn.Identity(), nn.Identity()]
    return Comparison(
        tuned=torch.no_grad()(lambda: head(features, [boxes], [proposals])),
        baseline=torch.no_grad()(lambda: published.box_head(head, features, boxes, proposals)),
        agree=partial(torch.allclose, atol=1e-3),
    )


def duplicate_removal(
    device: str, proposals: int = 300, boxes_per_class: int = 100, box_classes: int = 1
) -> Comparison:
    """The worst case: every class has a score high enough to escape pruning."""
    torch.manual_seed(0)
    network = DuplicateRemoval(WIDTH, boxes_per_class=boxes_per_class)
    use_fast_linear(network).to(device).requires_grad_(False)
    features = torch.randn(proposals, WIDTH).relu().to(device)
    scores = (3 * torch.randn(proposals, CLASSES + 1)).softmax(dim=1)[:, :-1].to(device)
    boxes = random_boxes(proposals, box_classes).to(device)
    candidates = Candidates(features[None], scores[None], boxes[None], [proposals])

    def agree(tuned, baseline) -> bool:
        true_boxes, true_scores, true_classes = baseline
        return (
            torch.equal(tuned.pred_boxes.tensor, true_boxes)
            and torch.equal(tuned.pred_classes, true_classes)
            and torch.allclose(tuned.scores, true_scores, atol=1e-5)
        )

    return Comparison(
        tuned=lambda: network.inference(candidates, [IMAGE_SIZE], 1e-3, 100)[0][0],
        baseline=lambda: published.detect(
            network, features, scores, boxes.expand(-1, CLASSES, -1), 1e-3, 100
        ),
        agree=agree,
    )


ROWS = {
    "relation_head": relation_head,
    "relation_head_1000": partial(relation_head, proposals=1000),
    "duplicate_removal": duplicate_removal,
    "duplicate_removal_1000": partial(duplicate_removal, proposals=1000, boxes_per_class=150),
    "duplicate_removal_class_boxes": partial(duplicate_removal, box_classes=CLASSES),
}
