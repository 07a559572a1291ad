"""`sgg predict --detector`."""

import pytest
import skimage.data
import torch
from detectron2.config import instantiate
from PIL import Image

from sgg_plugin import Predictor, SggError
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import read_lines
from sgg_plugin.modeling import RCNNDetector, TransformersDetector
from sgg_plugin.prediction.model_input import to_model_input
from tests.scenes import quick_config
from tests.tiny_detectors import LABELS, tiny_detector


@pytest.fixture
def rt_detr(tmp_path):
    tiny_detector("rt_detr", tmp_path / "rt_detr")
    return tmp_path / "rt_detr"


def test_the_command_scores_the_detectors_boxes_of_the_models_classes(
    prior, rt_detr, photo, tmp_path
):
    command = ["predict", photo("a.png"), "--model", prior, "--output", tmp_path / "out"]
    assert main([*map(str, command), "--detector", str(rt_detr), "--min-score", "0"]) == 0
    [graph] = read_lines(tmp_path / "out/graphs.jsonl")

    detector = TransformersDetector(str(rt_detr))
    predictor = Predictor(prior, detector=detector, min_score=0)
    image = to_model_input(predictor.model, Image.open(tmp_path / "a.png"))["image"]
    [detections] = detector([image]).detections
    assert predictor(tmp_path / "a.png").triplets() == graph.triplets()
    labels = [LABELS[column].lower() for column in detections.pred_classes]
    assert graph.labels and graph.labels == [label for label in labels if label != "kite"]


def test_a_zero_shot_detector_finds_the_names_asked_for(prior, photo, tmp_path):
    tiny_detector("grounding_dino", tmp_path / "dino")
    options = dict(detector=tmp_path / "dino", min_score=0)
    assert set(Predictor(prior, objects=["tree"], **options)(photo("a.png")).labels) == {"tree"}
    with pytest.raises(SggError, match="closed vocabulary without the object 'kite'"):
        Predictor(prior, objects=["kite"], **options)


def test_an_open_scorer_takes_the_detectors_classes(rt_detr):
    assert Predictor(detector=rt_detr).vocabulary.objects == tuple(LABELS)


def test_owl_vits_low_scores_still_give_a_short_graph():
    options = dict(detector="google/owlvit-base-patch32", objects="coffee cup,saucer,spoon,giraffe")
    graph = Predictor(**options)(skimage.data.coffee())
    assert "coffee cup" in graph.labels and "giraffe" not in graph.labels and graph.triplets()


def test_a_scorer_that_reads_its_detectors_features_refuses(detecting):
    with pytest.raises(SggError, match=r"RelDNScorer, reads the features.*--boxes"):
        Predictor(detecting, detector="never/fetched")


def test_a_detector_without_names_is_refused(prior):
    detector = RCNNDetector(instantiate(quick_config().model.detector.rcnn))
    with pytest.raises(SggError, match="no names"):
        Predictor(prior, detector=detector)


def test_a_model_for_bgr_gives_the_detector_rgb(rt_detr):
    image = torch.randint(255, (3, 40, 60), dtype=torch.uint8)
    expected = TransformersDetector(str(rt_detr))([image]).features
    detector = TransformersDetector(str(rt_detr), image_format="BGR")
    torch.testing.assert_close(detector([image.flip(0)]).features, expected)


def test_results_of_another_detector_are_not_reused(run, prior, rt_detr, photo):
    photo("in/a.png")
    assert [run(model=prior, detector=rt_detr).reused for _ in range(2)] == [0, 1]
    tiny_detector("rt_detr", rt_detr, seed=1)
    for detector in (rt_detr, None):
        with pytest.raises(SggError, match=r"other settings \(detector\)"):
            run(model=prior, detector=detector)
