"""Datasets from `DatasetCatalog.register`, with nothing of ours in their dicts."""

import json
import re
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import torch
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, MetadataCatalog, build_detection_train_loader
from detectron2.data.datasets import register_coco_instances
from detectron2.evaluation import DatasetEvaluators
from detectron2.modeling import build_model
from detectron2.structures import Boxes, BoxMode, Instances
from detectron2.utils.events import EventStorage
from PIL import Image

from sgg_plugin import SggError, Vocabulary
from sgg_plugin.data import (
    SceneGraphMapper,
    build_train_loader,
    count_classes,
    count_relations,
    dataset_vocabulary,
    hold_out,
    load_annotations,
    load_dataset_dicts,
    with_captions,
)
from sgg_plugin.engine.training import _train_loader, train
from sgg_plugin.evaluation import BoxEvaluator, SceneGraphEvaluator
from sgg_plugin.modeling import add_sgg_config
from sgg_plugin.modeling.config import training_counts
from sgg_plugin.structures import Relations
from tests.conftest import ROOT
from tests.scenes import quick_config

NAMES = dict(thing_classes=["person", "horse"], predicate_classes=["ride", "feed"])
CORNERS = [[10, 10, 110, 50], [100, 40, 180, 90]]


def register(records, **metadata):
    name = f"plain_{uuid4().hex}"
    DatasetCatalog.register(name, lambda: records)
    MetadataCatalog.get(name).set(**metadata)
    return name


@pytest.fixture
def records(tmp_path):
    """Two photos of one base name: person rides horse, and horse feeds person."""
    records = []
    for folder, relation in (("a", (0, 0, 1)), ("b", (1, 1, 0))):
        (tmp_path / folder).mkdir()
        Image.new("RGB", (200, 100), "grey").save(path := tmp_path / folder / "1.png")
        objects = [
            dict(bbox=box, bbox_mode=BoxMode.XYXY_ABS, category_id=class_)
            for class_, box in enumerate(CORNERS)
        ]
        size = dict(width=200, height=100)
        records.append(dict(file_name=str(path), **size, annotations=objects, relations=[relation]))
    return records


@pytest.mark.parametrize("has_size", [True, False])
@pytest.mark.parametrize(
    ("mode", "box"),
    [
        (BoxMode.XYWH_ABS, [10, 10, 100, 40]),
        (1, np.array([10, 10, 100, 40])),
        (BoxMode.XYXY_REL, (0.05, 0.1, 0.55, 0.5)),
        (BoxMode.XYWH_REL, [0.05, 0.1, 0.5, 0.4]),
        (BoxMode.XYWHA_ABS, [60, 30, 40, 100, 90]),
    ],
)
def test_any_box_mode_gives_the_same_corners(records, mode, box, has_size):
    records[0]["annotations"][0].update(bbox=box, bbox_mode=mode)
    if not has_size:
        del records[0]["width"], records[0]["height"]
    name = register(records, **NAMES)
    for record in (records[0], load_dataset_dicts(name)[0]):
        mapped = SceneGraphMapper(name, is_train=True)(record)
        np.testing.assert_allclose(mapped["instances"].gt_boxes.tensor, CORNERS, atol=1e-4)
        assert mapped["relations"].pairs.tolist() == [[0, 1]]


def test_it_is_loaded_once_and_keeps_custom_keys(records):
    calls, name = [], register([], **NAMES)
    DatasetCatalog.remove(name)
    DatasetCatalog.register(name, lambda: calls.append(1) or [records[0] | {"camera": 7}])
    count_relations(name)
    [record] = load_dataset_dicts(hold_out(name, "fit", 0))
    assert SceneGraphMapper(name, True)(record)["camera"] == 7 and calls == [1]
    DatasetCatalog.remove(name)
    DatasetCatalog.register(name, lambda: records)
    assert len(load_dataset_dicts(name)) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(relations=[(0, 2, 1)]), "predicate 2 is not a position in its 2 predicate_classes"),
        (dict(relations=[(0, 0, -1)]), "subject or object -1 is not a position in its 2 annot"),
        (dict(relations=[(0, "ride", 1)]), "each predicate must be a number"),
        (dict(relations=[(0, 1)]), r"must list \(subject, predicate, object\)"),
        (dict(category_id=2), "category_id 2 is not a position in its 2 thing_classes"),
        (dict(category_id=0.5), "category_id 0.5"),
        (dict(bbox=[0, 0, float("nan"), 1]), "4 finite numbers"),
        (dict(bbox_mode=9), "not a valid BoxMode"),
        (dict(annotations=[dict(bbox=CORNERS[0], category_id=0)]), "'bbox_mode' is missing"),
    ],
)
def test_a_bad_record_is_named(records, change, message):
    is_of_image = change.keys() <= records[1].keys()
    (records[1] if is_of_image else records[1]["annotations"][0]).update(change)
    name = register(records, **NAMES)
    with pytest.raises(SggError, match=rf"'{name}', record 1 \(.*b/1\.png\): .*{message}"):
        load_dataset_dicts(name)


@pytest.mark.parametrize("key", NAMES)
def test_missing_metadata_is_named(records, key):
    name = register(records, **{other: NAMES[other] for other in NAMES if other != key})
    with pytest.raises(SggError, match=f"{name}.*{key}"):
        dataset_vocabulary(name)


def test_relations_under_another_key_train_no_prior(records):
    for record in records:
        record["links"] = record.pop("relations")
    with pytest.raises(SggError, match=r'no relation to learn from in plain.*"relations"'):
        count_relations(register(records, **NAMES))
    records[1]["relationships"] = records[1].pop("links")
    with pytest.raises(SggError, match=r'record 1.*"relationships", but only the key "relations"'):
        load_dataset_dicts(register(records, **NAMES))


@pytest.mark.parametrize("has_size", [True, False])
@pytest.mark.parametrize(
    ("scale", "message"), [(1, "fractions from 0 to 1"), (100, "percent"), (4000, "larger images")]
)
def test_boxes_that_are_not_pixels_are_refused(records, scale, message, has_size):
    for record in records:
        Image.new("L", (1000, 500)).save(record["file_name"])
        record.update(width=1000, height=500)
        for entry in record["annotations"]:
            entry["bbox"] = np.divide(entry["bbox"], [200, 100] * 2) * scale
    with pytest.raises(SggError, match=f"the training set: .*{message}"):
        build_train_loader(records, mapper=dict, total_batch_size=1)
    for record in () if has_size else records:
        del record["width"], record["height"]
    name = register(records, **NAMES)
    with pytest.raises(SggError, match=f"{name}.*{message}"):
        SceneGraphMapper(name, is_train=True)
    [record, _] = load_dataset_dicts(register(records, **NAMES, box_units="pixels"))
    if has_size:
        assert record["annotations"][1]["bbox"][2] == pytest.approx(0.9 * scale)


def test_boxes_follow_photos_that_were_shrunk_after_annotation(records):
    for record in records:
        Image.new("L", (100, 50)).save(record["file_name"])
    record = load_dataset_dicts(register(records, **NAMES))[0]
    assert record["annotations"][1]["bbox"] == [50, 20, 90, 45]


def test_widths_given_as_corners_are_refused(records):
    for record in records:
        for entry in record["annotations"]:
            entry["bbox"] = [120, 60, 50, 30]
    with pytest.raises(SggError, match=r"inverted.*bbox_mode"):
        load_dataset_dicts(register(records, **NAMES))


def test_a_truncated_photo_is_left_out_before_training(records):
    photo = Path(records[0]["file_name"])
    photo.write_bytes(photo.read_bytes()[:-60])
    [record] = load_dataset_dicts(register(records, **NAMES))
    assert record["file_name"] == records[1]["file_name"]


def test_mixed_datasets_keep_their_own_ids_also_in_yacs(records):
    first = register(records[:1], **NAMES)
    second = register(records[:1], thing_classes=["dog", "person"], predicate_classes=["feed"])
    assert dataset_vocabulary([first, second]).objects == ("person", "horse", "dog")
    cfg = get_cfg()
    add_sgg_config(cfg)
    cfg.DATASETS.TRAIN = (first, second)
    triplets = [row for row in training_counts(cfg).tolist() if row[2]]
    assert triplets == [[0, 1, 1, 1], [2, 0, 2, 1]]  # person rides horse, dog feeds person
    mapper = SceneGraphMapper([first, second], True)
    mapped = map(mapper, load_dataset_dicts([first, second]))
    assert [inputs["vocabulary"].predicates[0] for inputs in mapped] == ["ride", "feed"]
    with pytest.raises(SggError, match=r"must come from .*load_dataset_dicts"):
        mapper(records[0])


def oracle(inputs):
    """The true graph, in another order of names."""
    is_first = Path(inputs["file_name"]).parent.name == "a"
    instances = Instances((100, 200), pred_boxes=Boxes(torch.tensor(CORNERS)))
    instances.pred_classes, instances.scores = torch.tensor([1, 0]), torch.ones(2)
    pair, predicate = ([0, 1], 1) if is_first else ([1, 0], 0)
    relations = Relations(torch.tensor([pair]), torch.tensor([predicate]), torch.ones(1))
    vocabulary = Vocabulary(["horse", "person"], ["feed", "ride"])
    return dict(instances=instances, relations=relations, vocabulary=vocabulary, task="sgdet")


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize(
    "image_ids", [(), ("x", "y"), (1, 1), (1, "y"), np.arange(2), [("a", 1), ("b", 1)]], ids=str
)
def test_a_perfect_model_scores_100_with_any_image_ids(records, image_ids, is_raw, tmp_path):
    for record, image_id in zip(records, image_ids, strict=False):
        record["image_id"] = image_id
    name = register(records, **NAMES)
    scene_graphs = SceneGraphEvaluator(name, tmp_path / "out", train_dataset=name)
    evaluator = DatasetEvaluators([scene_graphs, BoxEvaluator(name, tmp_path / "out")])
    inputs = (records if is_raw else load_dataset_dicts(name))[::-1]
    evaluator.process(inputs, list(map(oracle, inputs)))
    results = evaluator.evaluate()
    assert (results["sgdet"]["R@20"], results["bbox"]["AP"]) == pytest.approx((100, 100))


def test_captions_go_to_their_own_folders_photo(records):
    captioned = [records[0] | {"regions": [dict(bbox=CORNERS[0], caption="a rider")]}]
    name = with_captions(register(records, **NAMES), register(captioned, **NAMES))
    assert [graph.captions for graph in load_annotations(name).graphs] == [["a rider"], []]


def test_a_plain_detector_keeps_the_training_sets_class_ids(records):
    first = register(records[:1], **NAMES)
    second = register(records[:1], thing_classes=["horse", "dog"], predicate_classes=["feed"])
    config = quick_config(f"dataloader.train.dataset.names=[{first},{second}]")
    batch = next(iter(_train_loader(config.dataloader.train, torch.nn.Identity(), 0)))
    classes = {inputs["dataset"]: inputs["instances"].gt_classes.tolist() for inputs in batch}
    assert classes == {first: [0, 1], second: [1, 2]}

    instances = Instances((100, 200), pred_boxes=Boxes(torch.tensor(CORNERS)), scores=torch.ones(2))
    instances.pred_classes = torch.tensor([1, 2])
    evaluator = BoxEvaluator(second, train_dataset=[first, second])
    evaluator.process(records[:1], [{"instances": instances}])
    assert evaluator.evaluate()["bbox"]["AP"] == pytest.approx(100)


def test_the_example_of_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("datasets/own/images").mkdir(parents=True)
    Image.new("RGB", (600, 400)).save("datasets/own/images/coffee.png")
    page = (ROOT / "docs/own-data.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], {})
    [record] = load_dataset_dicts("table")
    assert (record["width"], record["annotations"][0]["bbox"]) == (600, [170, 16, 412, 306])
    assert load_annotations("table").graphs[0].triplets() == [("cup", "on", "saucer")]


def last_metrics(config, name, folder):
    config.dataloader.train.dataset.names = config.dataloader.test.dataset.names = name
    config.dataloader.train.total_batch_size = 2
    config.train.update(max_iter=1, output_dir=str(folder))
    train(config)
    return json.loads((folder / "metrics.json").read_text().splitlines()[-1])


def test_it_trains_and_evaluates_by_name(records, tmp_path):
    metrics = last_metrics(quick_config(), register(records, **NAMES), tmp_path)
    assert metrics["predcls/ng-R@50"] == 100 and "bbox/AP50" in metrics


def test_a_yacs_config_trains_on_it_with_detectron2s_loader(records):
    cfg = get_cfg()
    add_sgg_config(cfg)
    cfg.DATASETS.TRAIN = (register(records, **NAMES),)
    cfg.MODEL.update(META_ARCHITECTURE="RelDN", DEVICE="cpu", PIXEL_STD=[99.0] * 3)
    cfg.MODEL.RESNETS.update(DEPTH=18, RES2_OUT_CHANNELS=64)
    cfg.MODEL.ROI_HEADS.update(NAME="StandardROIHeads", BATCH_SIZE_PER_IMAGE=8)
    cfg.MODEL.ROI_BOX_HEAD.update(
        NAME="FastRCNNConvFCHead", NUM_FC=2, FC_DIM=8, POOLER_RESOLUTION=2
    )
    cfg.SOLVER.IMS_PER_BATCH, cfg.DATALOADER.NUM_WORKERS = 1, 0
    mapper = SceneGraphMapper(cfg.DATASETS.TRAIN, True, image_format=cfg.INPUT.FORMAT)
    model, loader = build_model(cfg), build_detection_train_loader(cfg, mapper=mapper)
    assert model.vocabulary == Vocabulary(*NAMES.values())
    with EventStorage():
        assert 0 < model(next(iter(loader)))["loss_predicate"] < 100


def test_register_coco_instances_serves_a_detector(records, tmp_path):
    content = dict(
        images=[dict(id=5, file_name="a/1.png", width=200, height=100)],
        annotations=[dict(id=1, image_id=5, category_id=7, bbox=[9, 9, 99, 40], area=9, iscrowd=0)],
        categories=[dict(id=3, name="cat"), dict(id=7, name="dog")],
    )
    (tmp_path / "coco.json").write_text(json.dumps(content))
    register_coco_instances(name := uuid4().hex, {}, str(tmp_path / "coco.json"), str(tmp_path))
    assert count_classes(name) == 2
    evaluator, [record] = BoxEvaluator(name), load_dataset_dicts(name)
    instances = Instances((100, 200), pred_boxes=Boxes(torch.tensor([[9, 9, 108, 49]])))
    instances.pred_classes, instances.scores = torch.tensor([1]), torch.ones(1)
    evaluator.process([record], [{"instances": instances}])
    figures = evaluator.evaluate()["bbox"]
    assert (figures["AP-dog"], figures["APs"]) == pytest.approx((100, 100))  # the file's own area

    config = quick_config()
    config.model = config.model.detector.rcnn
    assert "bbox/AP50" in last_metrics(config, name, tmp_path)
