"""The standard scorers at their papers' sizes, on a 608 x 992 image's pyramid, with VG150's names.

Each row scores every pair of 30 boxes that have no labels, so nothing is pruned.
"""

from functools import partial

import torch
from detectron2.structures import Boxes, Instances

from benchmarks.baselines.scorers import TWINS
from benchmarks.harness import Comparison
from benchmarks.rows import reldn
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import IMP, Motifs, PENet, SceneGraphModel, Transformer, VCTree
from sgg_plugin.structures import Scenes

BOXES, HEIGHT, WIDTH = 30, 608, 992


def random_scene(detector, device):
    scale = torch.tensor([WIDTH / reldn.WIDTH, HEIGHT / reldn.HEIGHT] * 2)
    probabilities = (4 * torch.randn(BOXES, len(reldn.NAMES.objects))).softmax(dim=1)
    scores, labels = probabilities.max(dim=1)
    detections = Instances(
        (HEIGHT, WIDTH),
        pred_boxes=Boxes(reldn.random_boxes(BOXES) * scale),
        pred_classes=labels,
        scores=scores,
        class_probabilities=probabilities,
        is_labelled=torch.zeros(BOXES, dtype=torch.bool),
    )
    features = {
        name: torch.randn(1, x.channels, HEIGHT // x.stride, WIDTH // x.stride, device=device)
        for name, x in detector.output_shape().items()
    }
    return Scenes.join([detections.to(device)], reldn.NAMES, features)


def inference(scorer_class, device):
    torch.manual_seed(0)
    scorer, detector = scorer_class(reldn.NAMES), reldn.Pyramid()
    SceneGraphModel(vocabulary=reldn.NAMES, detector=detector, scorer=scorer).to(device).eval()
    if scorer_class is VCTree:  # without counts it is 0, and all trees would tie
        torch.nn.init.normal_(scorer.validity.prior)
    scenes, pairs = random_scene(detector, device), all_pairs(BOXES, device)

    @torch.no_grad()
    def tuned():
        boxes = scorer.describe_boxes(scenes)
        return boxes.logits, scorer(scenes, boxes, pairs).logits

    twin = torch.no_grad()(TWINS[scorer_class.__name__])
    return Comparison(tuned, partial(twin, scorer, scenes, pairs), reldn.close)


ROWS = {
    scorer.__name__.lower(): partial(inference, scorer)
    for scorer in (Motifs, Transformer, VCTree, IMP, PENet)
}
