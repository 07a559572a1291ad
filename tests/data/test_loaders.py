import random
from itertools import islice

import numpy as np
import pytest
import torch
from detectron2.data import DatasetMapper, build_detection_train_loader
from detectron2.utils import comm
from PIL import Image

from sgg_plugin import SggError
from sgg_plugin.data import SceneGraphMapper, build_test_loader, build_train_loader

RECORDS = [dict(number=number, width=1 + 2 * (number % 3 > 0), height=2) for number in range(11)]


def draws():
    return random.random(), np.random.rand(), torch.rand(()).item()


def batches(count, build=build_train_loader, mapper=None, records=RECORDS, **options):
    """Each batch with the random numbers that its mapper and then the model would get."""
    np.random.seed(5)
    mapper = mapper or (lambda record: record | {"draws": draws()})
    loader = build(records, mapper=mapper, total_batch_size=4, **options)
    return [(batch, draws()) for batch in islice(loader, count)]


@pytest.mark.parametrize(("rank", "processes"), [(0, 1), (1, 2)])
@pytest.mark.parametrize("grouping", [True, False])
def test_any_start_gives_the_batches_of_an_unbroken_run(grouping, rank, processes, monkeypatch):
    monkeypatch.setattr(comm, "get_rank", lambda: rank)
    monkeypatch.setattr(comm, "get_world_size", lambda: processes)
    monkeypatch.setattr(comm, "all_gather", lambda value: [value])
    whole = batches(9, aspect_ratio_grouping=grouping)
    assert batches(2, start_iter=7, aspect_ratio_grouping=grouping) == whole[7:]
    assert batches(5, start_iter=4, aspect_ratio_grouping=grouping, num_workers=2) == whole[4:]
    numbers = [record["draws"] for batch, _ in whole for record in batch] + [d for _, d in whole]
    assert len(set(numbers)) == len(numbers) == 9 * (1 + 4 // processes)


@pytest.mark.parametrize("grouping", [True, False])
def test_the_images_come_in_detectron2s_order(grouping):
    own, stock = (
        [batch for batch, _ in batches(9, build, dict, aspect_ratio_grouping=grouping)]
        for build in (build_train_loader, build_detection_train_loader)
    )
    assert own == stock


def test_skipped_batches_are_not_mapped():
    mapped = []
    batches(1, mapper=lambda record: mapped.append(record) or record, start_iter=1000)
    assert len(mapped) == 4


def test_boxes_that_cannot_be_pixels_are_refused_for_any_mapper():
    boxes = [dict(bbox=[0.1, 0.2, 0.5, 0.9]), dict(bbox=[0.3, 0.1, 0.8, 0.7])]
    records = [dict(width=640, height=480, annotations=boxes)] * 4
    with pytest.raises(SggError, match="check_boxes=False"):
        batches(1, records=records)
    assert len(batches(1, records=records, check_boxes=False)) == 1


@pytest.fixture
def photos(tmp_path):
    """Three JPEGs, of which the second is cut short."""
    pixels = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    paths = [tmp_path / f"{number}.jpg" for number in range(3)]
    for path in paths:
        Image.fromarray(pixels).save(path)
    paths[1].write_bytes(paths[1].read_bytes()[:1500])
    return [dict(file_name=str(path), width=64, height=64) for path in paths]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("is_stock", [True, False])
def test_a_truncated_photo_is_skipped_and_reported_once(photos, is_stock, workers, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "sgg_plugin.data.loaders._logger.warning", lambda *args: warnings.append(args)
    )
    mapper = SceneGraphMapper("synthetic_val", True)
    if is_stock:
        mapper = DatasetMapper(True, augmentations=[], image_format="RGB")
    sound = [record["file_name"] for record in photos[::2]]
    for batch, _ in batches(3, mapper=mapper, records=photos, num_workers=workers):
        assert len(batch) == 4 and {inputs["file_name"] for inputs in batch} <= set(sound)
    assert len(warnings) == 1 and "1.jpg" in warnings[0][1]
    loader = build_test_loader(photos, mapper=mapper, num_workers=workers)
    assert [inputs["file_name"] for [inputs] in loader] == sound


def test_training_stops_with_one_message_when_no_photo_can_be_read(photos):
    mapper = SceneGraphMapper("synthetic_val", True)
    with pytest.raises(SggError, match=r"^100 training images in a row.*1\.jpg"):
        batches(1, mapper=mapper, records=photos[1:2], num_workers=1)
