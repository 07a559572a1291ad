"""What Relation Networks add to the time that detectron2's Faster R-CNN R50-FPN takes on an image.

    python benchmarks/studies/relation_overhead.py [--proposals 300 1000]

The weights are random, so the classifier's bias decides how many classes escape pruning. The two
detectors differ only in their ROI heads, which are therefore timed apart from the shared rest.
The plain detector gets the same fast linear layers as `RelationROIHeads`.
"""

import argparse
import time
from copy import deepcopy
from functools import partial

import torch
from detectron2 import model_zoo
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from tabulate import tabulate

from sgg_plugin.layers.linear import use_fast_linear
from sgg_plugin.modeling.roi_heads import DuplicateRemoval, RelationBoxHead, RelationROIHeads


def best_seconds(works, repeats):
    """Each work's best time, taking turns."""
    times = torch.empty(repeats, len(works))
    for repeat in range(repeats):
        for column, work in enumerate(works):
            start = time.perf_counter()
            work()
            times[repeat, column] = time.perf_counter() - start
    return times.amin(dim=0).tolist()


def relation_heads(standard, classes, shared_boxes, boxes_per_class):
    config = deepcopy(standard)
    config._target_ = RelationROIHeads
    config.box_head._target_ = RelationBoxHead
    config.duplicate_removal = L(DuplicateRemoval)(
        in_features=1024, boxes_per_class=boxes_per_class
    )
    config.box_predictor.update(cls_agnostic_bbox_reg=shared_boxes, test_score_thresh=0.001)
    heads = instantiate(config).eval()
    heads.box_predictor.cls_score.weight.mul_(1e-3)
    heads.box_predictor.cls_score.bias[classes:] = -20
    return heads


@torch.no_grad()
def overhead(proposals):
    config = model_zoo.get_config("common/models/mask_rcnn_fpn.py").model
    for key in ("mask_in_features", "mask_pooler", "mask_head"):
        del config.roi_heads[key]
    config.pixel_std = [58.0] * 3  # keeps a network with random weights finite
    config.proposal_generator.post_nms_topk = (proposals, proposals)
    model = use_fast_linear(instantiate(config)).eval()
    images = model.preprocess_image([{"image": torch.rand(3, 800, 1200) * 255}])

    def propose():
        features = model.backbone(images.tensor)
        return images, features, model.proposal_generator(images, features)[0]

    inputs = propose()
    assert len(inputs[2][0]) == proposals
    cases = [(8, True), (80, True), (8, False), (80, False)]
    per_class = 100 if proposals <= 300 else 150
    variants = [relation_heads(config.roi_heads, *case, per_class) for case in cases]
    works = [propose, *(partial(heads, *inputs) for heads in [model.roi_heads, *variants])]
    shared, standard, *with_relations = best_seconds(works, repeats=5)
    return [
        {
            "proposals": proposals,
            "classes left": classes,
            "boxes": "shared" if shared_boxes else "per class",
            "Faster R-CNN ms": 1000 * (shared + standard),
            "added ms": 1000 * (seconds - standard),
            "added %": 100 * (seconds - standard) / (shared + standard),
        }
        for (classes, shared_boxes), seconds in zip(cases, with_relations, strict=True)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--proposals", type=int, nargs="+", default=[300, 1000])
    torch.manual_seed(0)
    rows = [row for count in parser.parse_args().proposals for row in overhead(count)]
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".1f"))
