from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.engine import default_argument_parser
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from torch.nn import functional as F

from sgg_plugin import cli, read_annotations
from sgg_plugin.engine.training import run
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import Motifs
from sgg_plugin.modeling.sampling import match_pairs
from tests.conftest import ROOT
from tests.scenes import NAMES, SIZE, random_relations, random_scenes

STRIDES, POOL, HIDDEN = {"p2": 4, "p3": 8, "p4": 16}, 2, 6


def make_scorer():
    torch.manual_seed(0)
    counts = np.array([[0, 1, 0, 5], [0, 1, 2, 9], [2, 3, 1, 4]])
    return Motifs(NAMES, 5, STRIDES, 3, counts, HIDDEN, 4, union_dim=7, pool_size=POOL)


def described_scenes(counts):
    scenes, total = random_scenes(counts), sum(counts)
    scenes.box_features = torch.randn(total, 5)
    scenes.class_probabilities = torch.rand(total, 4).softmax(dim=1)
    scenes.is_labelled = torch.rand(total) < 0.3
    return scenes


def literal_object_context(motifs, scenes, rows):
    """One image's boxes from right to left, one at a time: {row: (logits, label, edge context)}."""
    rows = sorted(rows, key=lambda row: -(scenes.boxes[row, 0] + scenes.boxes[row, 2]))
    inputs = []
    for row in rows:
        x1, y1, x2, y2 = (scenes.boxes[row] / torch.tensor(SIZE[::-1] * 2)).tolist()
        w, h = x2 - x1, y2 - y1
        geometry = torch.tensor([x1, y1, x2, y2, x1 + w / 2, y1 + h / 2, w, h, w * h])
        q = scenes.class_probabilities[row]
        q = torch.eye(4)[scenes.labels[row]] if scenes.is_labelled[row] else q
        parts = scenes.box_features[row], q @ motifs.class_embedding.weight
        inputs.append(torch.cat([*parts, motifs.position(geometry)]))

    def bilstm(module, sequence):
        return module.projection(module.lstm(torch.stack(sequence))[0])

    context, decoder = bilstm(motifs.object_context, inputs), motifs.decoder
    hidden = memory = torch.zeros(HIDDEN)
    label, logits, labels = 0, [], []
    for row, a, c in zip(rows, inputs, context, strict=True):
        y = decoder.from_input(torch.cat([a, c]))
        y = (y + decoder.from_label(decoder.previous_label.weight[label])).view(6, -1)
        state = decoder.from_state(hidden).view(5, -1)
        i, f, n, r = (y[:4] + state[:4]).sigmoid()
        memory = f * memory + i * (y[4] + state[4]).tanh()
        hidden = r * n * memory.tanh() + (1 - r) * y[5]
        logits.append(decoder.classifier(hidden))
        label = 1 + int(scenes.labels[row] if scenes.is_labelled[row] else logits[-1][1:].argmax())
        labels.append(label)
    edge_inputs = [
        torch.cat([motifs.label_embedding.weight[label], scenes.box_features[row], c])
        for row, label, c in zip(rows, labels, context, strict=True)
    ]
    edges = bilstm(motifs.edge_context, edge_inputs)
    return dict(zip(rows, zip(logits, labels, edges, strict=True), strict=True))


def literal_pair(motifs, scenes, boxes, subject, object_):
    corners, image = scenes.boxes[[subject, object_]], scenes.image_index[subject]
    union = torch.cat([corners[:, :2].amin(0), corners[:, 2:].amax(0)])
    pooler = ROIPooler(POOL, [1 / stride for stride in STRIDES.values()], 2, "ROIAlignV2")
    pooled = pooler([scenes.features[name][image, None] for name in STRIDES], [Boxes(union[None])])
    masks = torch.zeros(1, 2, 7, 7)
    for mask, box in zip(masks[0], corners / torch.tensor(SIZE[::-1] * 2) * 7, strict=True):
        (x1, y1), (x2, y2) = box[:2].floor().int(), box[2:].ceil().int()
        mask[y1:y2, x1:x2] = 1
    u = motifs.union.box_head((pooled + motifs.union.mask_convs(masks))[0].movedim(0, 2).flatten())
    (_, subject_label, subject_edge), (_, object_label, object_edge) = (
        boxes[subject],
        boxes[object_],
    )
    t = torch.cat([motifs.roles(subject_edge)[:HIDDEN], motifs.roles(object_edge)[HIDDEN:]])
    frequencies = motifs.frequencies.bias.view(4, 4, -1)[subject_label - 1, object_label - 1]
    return motifs.output(motifs.to_pair(t) * u) + frequencies


@torch.no_grad()
def test_a_batch_equals_the_formulas_for_one_box_and_one_pair_at_a_time():
    motifs, scenes = make_scorer().eval(), described_scenes([5, 0, 3])
    pairs = torch.cat([all_pairs(5), all_pairs(3) + 5])
    boxes = motifs.describe_boxes(scenes)
    expected = literal_object_context(motifs, scenes, range(5))
    expected |= literal_object_context(motifs, scenes, range(5, 8))
    torch.testing.assert_close(boxes.logits, torch.stack([expected[row][0] for row in range(8)]))
    logits = [literal_pair(motifs, scenes, expected, *pair) for pair in pairs.tolist()]
    torch.testing.assert_close(
        motifs(scenes, boxes, pairs).logits, torch.stack(logits), atol=1e-4, rtol=1e-4
    )


@torch.no_grad()
def test_training_feeds_the_true_labels_onward_and_the_prediction_for_background():
    motifs, scenes = make_scorer().eval(), described_scenes([6])
    scenes.is_labelled[:] = False
    scenes.gt_classes = torch.tensor([3, -1, 0, 2, -1, 1])
    boxes = motifs.describe_boxes(scenes)
    predicted = boxes.logits[:, 1:].argmax(dim=1)
    assert torch.equal(boxes.state[2], scenes.gt_classes.where(scenes.gt_classes >= 0, predicted))
    targets = match_pairs(scenes, [6], [random_relations(6, 2)])
    loss = motifs.losses(scenes, targets, targets.eligible)["loss_object"]
    torch.testing.assert_close(loss, F.cross_entropy(boxes.logits, scenes.gt_classes + 1))


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("counts", [[0], [1], [0, 4]])
def test_every_weight_gets_a_finite_gradient(counts, bfloat16):
    motifs, scenes = make_scorer(), described_scenes(counts)
    scenes = replace(scenes, gt_classes=scenes.labels)
    targets = match_pairs(scenes, counts, [random_relations(count, 2) for count in counts])
    with torch.autocast("cpu", torch.bfloat16, bfloat16):
        sum(motifs.losses(scenes, targets, targets.eligible).values()).backward()
    assert all(weights.grad.isfinite().all() for weights in motifs.parameters())


def test_its_config_trains_for_all_three_tasks_and_predicts(tmp_path):
    overrides = f"""train.max_iter=3 model.max_boxes=4 train.output_dir={tmp_path}/run
        dataloader.train.dataset.names=synthetic_val"""
    arguments = ["--config-file", str(ROOT / "configs/quick/motifs.py"), *overrides.split()]
    run(default_argument_parser().parse_args(arguments))
    metrics = (tmp_path / "run/metrics.json").read_text()
    assert all(
        key in metrics for key in ("loss_object", "sgdet/R@50", "sgcls/R@50", "predcls/R@50")
    )
    options = f"--model {tmp_path}/run/model --output {tmp_path}/graphs --min-score 0 --features"
    assert cli.main(["predict", str(ROOT / "tests/stored/v1/scene.png"), *options.split()]) == 0
    assert read_annotations(tmp_path / "graphs/graphs.jsonl").graphs[0].predicates
