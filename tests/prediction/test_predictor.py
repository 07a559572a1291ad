import json
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances
from PIL import Image

import sgg_plugin
from sgg_plugin import Predictor, SggError
from sgg_plugin.formats.lines import encode_line, write_lines
from sgg_plugin.prediction.prefetch import prefetch_map
from tests.graphs import make_graph, riders
from tests.tiny_models import NAMES

RIDER = make_graph([("person", [10, 5, 50, 60]), ("horse", [5.1234, 40, 90, 95])])


@pytest.fixture(scope="module")
def ranking(detecting):
    return Predictor(detecting, top_k=100, min_score=0)


def content(graph):
    return encode_line(replace(graph, file_name="any"))


def test_a_file_an_array_and_a_pil_image_give_one_graph(ranking, photo):
    path = photo("a.png")
    graph = ranking(path)
    assert (graph.file_name, graph.width, graph.height) == ("a.png", 200, 100)
    assert len(graph.predicates) == 30  # each ordered pair of six boxes
    others = ranking([Image.open(path), np.asarray(Image.open(path))])
    assert [content(other) for other in others] == [content(graph)] * 2


@pytest.mark.parametrize("size", [(1, 1), (3, 700)])
def test_tiny_images(ranking, size):
    graph = ranking(Image.new("RGB", size))
    assert (graph.width, graph.height) == size
    assert (graph.boxes[:, 2:] <= size).all()


def test_a_folder_gives_a_list_without_hidden_and_other_files(ranking, photo, tmp_path):
    for name in ("in/b/x.JPG", "in/a/x.JPG", "in/._x.jpg", "in/.cache/y.jpg"):
        photo(name)
    (tmp_path / "in/notes.txt").touch()
    (tmp_path / "in/a/loop").symlink_to(tmp_path / "in")
    assert [graph.file_name for graph in ranking(tmp_path / "in")] == ["a/x.JPG", "b/x.JPG"]


def test_a_batch_gives_what_single_images_give(ranking, detecting, photo):
    paths = [photo(f"{seed}.png", seed, (64, 64) if seed < 3 else (90, 40)) for seed in range(5)]
    batched = sgg_plugin.predict(paths, model=detecting, top_k=100, min_score=0, batch_size=4)
    for together, alone in zip(batched, ranking(paths), strict=True):
        assert together.triplets() == alone.triplets()
        np.testing.assert_allclose(together.relation_scores, alone.relation_scores, rtol=1e-3)


def test_video_frames_are_numbered_and_rgb(ranking, video):
    results = list(ranking.stream(video, every=3))
    assert [result.graph.frame for result in results] == [0, 3, 6]
    assert [result.graph.frame_seconds for result in results] == [0, 0.6, 1.2]
    np.testing.assert_allclose(results[1].photo.getpixel((9, 9)), (90, 0, 0), atol=4)


def test_a_video_that_is_cut_short_gives_its_frames_and_an_error(ranking, video):
    whole = video.read_bytes()
    video.write_bytes(whole[: (whole.index(b"movi") + whole.index(b"idx1")) // 2])
    errors = []
    assert 2 <= len(list(ranking.stream(video, on_error=errors.append))) <= 4
    assert "of its 1.4 seconds" in str(errors[0])


def test_an_unreadable_file_raises_by_default(ranking, tmp_path):
    with pytest.raises(SggError, match=r"gone.jpg: No such file"):
        ranking(tmp_path / "gone.jpg")


def test_a_users_model_gets_a_threshold_and_its_own_scores(prior, photo):
    path = photo("a.jpg")
    graph = sgg_plugin.predict(path, RIDER, model=prior)
    assert graph.triplets() == [("person", "near", "horse")]
    assert graph.relation_scores == pytest.approx([0.4])
    assert sgg_plugin.predict(path, RIDER, model=prior, min_score=0.41).triplets() == []
    assert (graph.boxes == RIDER.boxes).all()
    plain = sgg_plugin.predict(path, RIDER, model=prior, min_score=0)
    assert plain.triplets() == [("person", "near", "horse"), ("horse", "near", "person")]
    plain = sgg_plugin.predict(path, RIDER, model=prior, min_score=0, predicates_per_pair=2)
    assert plain.relation_scores == pytest.approx([0.4, 0.3, 0.03, 0.02])


def test_given_detections_lose_only_the_unsure(prior):
    person, horse = RIDER.boxes
    objects = [("horse", horse, 0.6), ("tree", person, 0.1), ("person", person, 0.5)]
    [graph] = Predictor(prior)(boxes=make_graph([*objects, ("horse", horse + 1, 0.4)]))
    assert graph.labels == ["horse", "person", "horse"]


def test_the_users_words(prior, detecting, photo):
    [graph] = Predictor(prior, predicates="near,on", min_score=0.1)(boxes=RIDER)
    assert set(graph.predicates) <= {"near", "on"} and graph.predicates
    graph = Predictor(detecting, objects=["tree"], min_score=0)(photo("a.jpg"), RIDER.boxes)
    assert graph.labels == ["tree", "tree"]


@pytest.mark.parametrize("kind", ["objects", "predicates"])
def test_a_closed_model_refuses_an_unknown_word_at_once(prior, kind):
    with pytest.raises(SggError, match=r"closed vocabulary.*'juggle'"):
        Predictor(prior, **{kind: "juggle"})


def test_a_closed_model_refuses_an_unknown_label(prior):
    with pytest.raises(SggError, match=r"closed vocabulary.*'yak'"):
        Predictor(prior)(boxes=replace(RIDER, labels=["person", "yak"]))


def test_only_boxes_without_a_label_are_named_by_the_model(ranking, photo):
    graph = ranking(photo("a.jpg"), replace(RIDER, labels=["", "horse"]))
    assert graph.labels[0] in NAMES.objects and graph.object_scores[0] < 1
    assert (graph.labels[1], graph.object_scores[1]) == ("horse", 1)


def test_instances_are_scaled_to_the_photo_and_need_their_names(prior, photo):
    predictor, path = Predictor(prior, min_score=0), photo("a.jpg")
    instances = Instances((50, 100), pred_boxes=Boxes(torch.tensor(RIDER.boxes / 2)))
    instances.pred_classes, instances.scores = torch.tensor([0, 1]), torch.tensor([0.5, 1])
    graph = predictor(path, instances, class_names=["person", "horse"])
    np.testing.assert_allclose(graph.boxes, RIDER.boxes, rtol=1e-6)
    assert graph.relation_scores[0] == pytest.approx(0.5 * 0.4)
    with pytest.raises(SggError, match="class_names"):
        predictor(path, instances)
    with pytest.raises(SggError, match="for an image of 100 x 50"):
        predictor(photo("b.jpg", size=(100, 100)), instances, class_names=["person", "horse"])


def test_coco_results_find_their_photos_by_id(ranking, photo, tmp_path):
    results = [dict(image_id=42, bbox=[10 * row, 5, 20, 30], score=0.9) for row in range(2)]
    (tmp_path / "results.json").write_text(json.dumps(results))
    photo("in/COCO_val2014_000000000042.jpg"), photo("in/000000000043.jpg")
    [graph] = ranking(tmp_path / "in", tmp_path / "results.json")
    assert (graph.file_name, graph.image_id) == ("COCO_val2014_000000000042.jpg", 42)
    assert graph.boxes.tolist() == [[0, 5, 20, 35], [10, 5, 30, 35]]


def test_annotations_go_to_the_right_photo_or_to_none(prior, photo, tmp_path):
    names = ["a/x.jpg", "b/x.jpg", "y.png", "z.jpg"]
    write_lines([riders(file_name=name, image_id=name) for name in names], tmp_path / "b.jsonl")
    for name in ("a/x.jpg", "b/x.jpg", "c/x.jpg", "y.jpg", "a/z.jpg", "b/z.jpg"):
        photo(f"in/{name}")
    errors = []
    results = Predictor(prior).stream(tmp_path / "in", tmp_path / "b.jsonl", on_error=errors.append)
    assert sorted((result.graph.file_name, result.graph.image_id) for result in results) == [
        (name, name) for name in names[:3]
    ]
    assert [error.problem for error in errors] == [
        "the boxes of 'z.jpg' fit several photos by name"
    ] * 2


def test_a_model_that_reads_pixels_needs_the_photo(ranking):
    with pytest.raises(SggError, match=r"photo was not found.*reads pixels"):
        ranking(boxes=RIDER)


def test_features_follow_their_objects_and_relations(detecting, photo):
    path, boxes = photo("a.jpg"), replace(riders(), object_scores=None)
    every = Predictor(detecting, top_k=100, min_score=0, features=True)(path, boxes)
    short = Predictor(detecting, top_k=3, min_score=1e-6, features=True)(path, boxes)
    assert short.object_features.shape == (4, 16)
    assert 0 < len(short.pairs) < len(every.pairs)
    rows = [every.pairs.tolist().index(pair) for pair in short.pairs.tolist()]
    np.testing.assert_allclose(short.relation_features, every.relation_features[rows], atol=1e-4)


def test_a_missing_detectron2_gets_the_remedy(monkeypatch):
    monkeypatch.delitem(sys.modules, "sgg_plugin.checkpoint", raising=False)
    monkeypatch.delitem(sys.modules, "sgg_plugin.checkpoint.loading", raising=False)
    monkeypatch.setitem(sys.modules, "detectron2.data.transforms", None)
    with pytest.raises(SggError, match="make install"):
        Predictor()


def test_work_ahead_keeps_its_order_and_its_bound():
    begun = []

    def work(number):
        begun.append(number)
        time.sleep(0.002 * (number % 3))
        return number

    for expected, number in enumerate(prefetch_map(work, range(20), depth=3, threads=4)):
        assert number == expected and max(begun) <= number + 3


def test_an_unsure_name_is_taken_off_a_given_box_which_stays(detecting, photo):
    path = photo("a.jpg")
    assert Predictor(detecting, min_score=0)(path, RIDER.boxes).object_scores.max() < 0.3
    graph = Predictor(detecting, min_score=1e-9)(path, RIDER.boxes)
    assert (graph.labels, graph.triplets()) == (["", ""], [])


def test_a_given_boxs_further_fields_reach_its_graph(prior):
    objects = [("tree", [0, 0, 9, 9], 0.1), ("person", [0, 0, 5, 5], 0.9)]
    boxes = replace(make_graph(objects), object_fields={"attributes": [["tall"], ["old"]]})
    assert Predictor(prior)(boxes=boxes)[0].object_fields == {"attributes": [["old"]]}
