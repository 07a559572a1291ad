"""Predictions in other pixels than the truth's."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.generated_graphs import generate
from sgg_plugin import SggError, evaluate, read_annotations
from sgg_plugin.formats import repair_sizes
from sgg_plugin.formats.lines import write_lines
from tests.graphs import make_graph


def resized(graph, x, y=None, has_size=True):
    factors = np.array([x, y or x])
    size = (factors * [graph.width, graph.height]).round().astype(int).tolist()
    width, height = size if has_size else (None, None)
    return replace(graph, width=width, height=height, boxes=graph.boxes * np.tile(factors, 2))


TRUTH, PREDICTIONS = (
    [resized(graph, 1 + n / 2, 1 + n % 3) for n, graph in enumerate(graphs)]
    for graphs in zip(*generate(8), strict=True)
)
METRICS = evaluate(TRUTH, PREDICTIONS).metrics


@pytest.mark.parametrize("factors", [(0.5,), (2,), (0.25, 0.5)])
def test_predictions_that_state_their_size_are_scaled(factors):
    report = evaluate(TRUTH, [resized(graph, *factors) for graph in PREDICTIONS])
    assert report.metrics == METRICS and METRICS["R@50"] > 0
    assert report.fingerprint == evaluate(TRUTH, PREDICTIONS).fingerprint
    assert report.warnings[-1].endswith("scaled to the truth's: 8")


@pytest.mark.parametrize("factors", [(0.5, 0.5), (2, 2), (0.5, 2)])
def test_a_misrecorded_size_moves_no_box(factors):
    truth = [replace(resized(graph, *factors), boxes=graph.boxes) for graph in TRUTH]
    assert evaluate(truth, PREDICTIONS).metrics == METRICS


def test_boxes_in_a_corner_follow_the_stated_sizes():
    objects = [("man", [5, 5, 20, 30]), ("hat", [30, 10, 40, 20]), ("dog", [10, 30, 30, 40])]
    truth = replace(make_graph(objects, [(0, "wear", 1)]), width=640, height=480)
    assert evaluate([truth], [resized(truth, 0.5)]).metrics["R@20"] == 100
    with pytest.raises(SggError, match=r"match 0 of 3 .* but 3 if multiplied by 2\."):
        evaluate([truth], [resized(truth, 0.5, has_size=False)])


def test_a_turned_photo_is_refused():
    turned = replace(PREDICTIONS[0], width=TRUTH[0].height, height=TRUTH[0].width)
    with pytest.raises(SggError, match=r"600 x 800 in the predictions.*EXIF"):
        evaluate(TRUTH, [turned, *PREDICTIONS[1:]])


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        (lambda w, h: (0.5,), r"(2|1\.9\d|2\.0\d)\. "),
        (lambda w, h: (1.25,), r"0\.(79|8)"),
        (lambda w, h: (1000 / max(w, h),), r"the image's longer side / (99\d|100\d)"),
        (lambda w, h: (600 / min(w, h),), r"the image's shorter side / (59\d|60\d)"),
        (lambda w, h: (1 / w, 1 / h), r"the image's width and height / (1|0\.99)"),
    ],
)
def test_another_scale_without_sizes_is_refused_with_its_factor(factors, message):
    graphs = [resized(g, *factors(g.width, g.height), has_size=False) for g in PREDICTIONS]
    with pytest.raises(SggError, match=f"another scale.* multiplied by {message}"):
        evaluate(TRUTH, graphs)


@pytest.mark.parametrize("has_size", [True, False])
def test_a_file_in_fractions_meets_itself_and_pixels(has_size, tmp_path):
    path = tmp_path / "truth.jsonl"
    graphs = [resized(graph, 1 / graph.width, 1 / graph.height, False) for graph in TRUTH]
    if has_size:
        graphs = [replace(g, boxes=small.boxes) for g, small in zip(TRUTH, graphs, strict=True)]
    write_lines(graphs, path)
    assert evaluate(path, path).metrics == evaluate(TRUTH, TRUTH).metrics
    assert evaluate(path, PREDICTIONS).metrics == METRICS


def test_pixels_without_sizes_cannot_meet_fractions():
    fractions = [resized(graph, 1 / graph.width, 1 / graph.height) for graph in TRUTH]
    with pytest.raises(SggError, match="the truth's are from 0 to 1"):
        evaluate(fractions, [resized(graph, 1, has_size=False) for graph in PREDICTIONS])


@pytest.mark.parametrize("side", [0.05, 0.2, 0.6])
def test_a_model_that_guesses_is_scored_and_not_refused(side):
    random = np.random.default_rng(0)
    truth = [replace(graph, labels=["a"] * len(graph.labels)) for graph in TRUTH]
    guesses = []
    for graph in PREDICTIONS:
        starts = random.uniform(0, 1 - side, (len(graph.labels), 2))
        boxes = np.c_[starts, starts + side] * np.tile([graph.width, graph.height], 2)
        guesses.append(replace(graph, boxes=boxes, labels=["a"] * len(boxes)))
    assert evaluate(truth, guesses).metrics["R@50"] < 5


@pytest.mark.parametrize("factor", [0.001, 0.5, 0.75, 0.8, 1.25, 1.6])
def test_real_boxes_at_another_scale_are_refused(shared, factor):
    folder = shared / "fixtures/evaluation"
    graphs = read_annotations(folder / "sgdet.jsonl").graphs
    graphs = [resized(graph, factor, has_size=False) for graph in graphs]
    with pytest.raises(SggError, match="another scale"):
        evaluate(folder / "ground_truth.jsonl", graphs)


@pytest.mark.parametrize("name", ["vcoco/test.json", "gqa/val_sceneGraphs.json", "openimages"])
def test_real_predictions_in_the_photos_pixels_score_without_the_photos(shared, name):
    path = shared / "data" / name
    path = next(path.glob("*validation-vrd.csv")) if path.is_dir() else path
    fitted = repair_sizes(read_annotations(path))
    report = evaluate(path, fitted.graphs)
    assert report.metrics == pytest.approx(evaluate(fitted, fitted.graphs).metrics)
    assert report.fingerprint == evaluate(path, read_annotations(path, images=[])).fingerprint


def test_open_images_has_one_fingerprint_with_and_without_its_photos(tmp_path):
    path = tmp_path / "vrd.csv"
    header = "ImageID,LabelName1,LabelName2,XMin1,XMax1,YMin1,YMax1,XMin2,XMax2,YMin2,YMax2"
    path.write_text(f"{header},RelationshipLabel\na,man,hat,0,.5,0,.5,.5,1,.5,1,wear\n")
    graph = make_graph([("man", [0, 0, 50, 20]), ("hat", [50, 20, 100, 40])], [(0, "wear", 1, 0.5)])
    predictions = [replace(graph, width=100, height=40)]
    report = evaluate(path, predictions)
    Image.new("L", (50, 20)).save(tmp_path / "a.jpg")
    assert evaluate(path, predictions) == report and report.metrics["R@20"] == 100
