import numpy as np
import pytest
from detectron2.data import DatasetCatalog, DatasetMapper, MetadataCatalog
from detectron2.data import transforms as T
from PIL import Image

from sgg_plugin import InputError, SceneGraph, SggError
from sgg_plugin.data import SceneGraphMapper, hold_out, load_annotations, load_dataset_dicts
from sgg_plugin.data.mirror import Mirror
from sgg_plugin.formats.lines import write_lines

FLIP = T.RandomFlip(prob=1)


def dataset(folder, predicates=("left of", "right of", "on"), size=(100, 50), photo=True):
    graph = SceneGraph(
        "a.png",
        *size,
        boxes=np.array([[0.0, 0, 20, 20], [40, 0, 60, 20], [70, 0, 90, 20]]),
        labels=["cat", "dog", "bird"],
        pairs=np.array([[0, 1], [2, 1], [1, 2]]),
        predicates=list(predicates),
        caption_boxes=np.array([[0.0, 0, 20, 20]]),
        captions=["the left cat"],
    )
    write_lines([graph], folder / "graphs.jsonl")
    if photo:
        Image.new("RGB", (100, 50)).save(folder / "a.png")
    return str(folder / "graphs.jsonl")


def mapped(name, *augmentations, load_images=True):
    [record] = load_dataset_dicts(name, need_images=load_images)
    record = SceneGraphMapper(name, True, augmentations, load_images)(record)
    names, relations = record["vocabulary"], record["relations"]
    labels = [names.objects[class_] for class_ in record["instances"].gt_classes]
    edges = zip(relations.pairs.tolist(), relations.predicates, strict=True)
    return record, [(labels[s], names.predicates[p], labels[o]) for (s, o), p in edges]


def test_a_crop_drops_boxes_with_their_relations(tmp_path):
    record, triplets = mapped(dataset(tmp_path), T.CropTransform(30, 0, 70, 50))
    assert triplets == [("bird", "right of", "dog"), ("dog", "on", "bird")]
    assert record["instances"].gt_boxes.tensor[:, 0].tolist() == [10, 40]
    assert len(record["regions"]) == 0


@pytest.mark.parametrize("load_images", [True, False])
def test_a_flip_swaps_sides(tmp_path, load_images):
    record, triplets = mapped(dataset(tmp_path, photo=load_images), FLIP, load_images=load_images)
    assert [predicate for _, predicate, _ in triplets] == ["right of", "left of", "on"]
    assert record["instances"].gt_boxes.tensor[0].tolist() == [80, 0, 100, 20]
    assert record["regions"].captions.tolist() == ["the right cat"]
    assert ("image" in record) == load_images


def test_two_flips_swap_nothing(tmp_path):
    assert mapped(dataset(tmp_path), FLIP, FLIP)[1][0] == ("cat", "left of", "dog")


def test_an_image_whose_predicate_has_no_mirror_is_not_flipped(tmp_path):
    record, triplets = mapped(dataset(tmp_path, ["left of", "on", "on"]), FLIP)
    assert triplets[0] == ("cat", "left of", "dog")
    assert record["instances"].gt_boxes.tensor[0, 0] == 0


def test_side_words_in_any_spelling():
    words = ["left_of", "toRightOf", "LEFT OF", "在左边", "bright", "upright", "leftover"]
    mirrored = ["right_of", "toLeftOf", "RIGHT OF", "在右边", "bright", "upright", "leftover"]
    assert list(map(Mirror(), words)) == mirrored


def test_a_vertical_flip_is_refused():
    with pytest.raises(SggError, match="vertical"):
        SceneGraphMapper("synthetic_val", True, [T.RandomFlip(horizontal=False, vertical=True)])


def test_a_missing_image_is_found_before_training(tmp_path):
    with pytest.raises(InputError, match=r"image a\.png: 1 of 1 images are missing"):
        load_dataset_dicts(dataset(tmp_path, photo=False))


def test_detectron2s_own_mapper_works_even_with_a_wrong_recorded_size(tmp_path):
    name = dataset(tmp_path, size=(50, 100))
    load_annotations(name)
    assert MetadataCatalog.get(name).thing_classes == ["bird", "cat", "dog"]
    [record] = DatasetCatalog.get(name)
    record = DatasetMapper(True, augmentations=[], image_format="RGB")(record)
    assert record["instances"].gt_classes.tolist() == [1, 2, 0]


def test_holding_out_splits_a_dataset_in_two():
    fit, validation = (
        {graph.file_name for graph in load_annotations(hold_out("synthetic_val", part, 30)).graphs}
        for part in ("fit", "validation")
    )
    assert fit.isdisjoint(validation) and len(fit | validation) == 100
    assert 15 < len(validation) < 45


def test_training_reads_a_16_bit_photo_as_prediction_does(tmp_path):
    name = dataset(tmp_path, photo=False)
    Image.fromarray(np.full((50, 100), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    image = SceneGraphMapper(name, is_train=True)(load_dataset_dicts(name)[0])["image"]
    assert image.shape == (3, 50, 100) and image.unique().tolist() == [100]
