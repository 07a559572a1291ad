"""transformers' detectors, against their own processors' post-processing."""

import inspect
import json

import pytest
import skimage.data
import torch
import transformers
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from detectron2.structures import Boxes, pairwise_iou

from sgg_plugin import SggError, load_model
from sgg_plugin.checkpoint import describe_model, save_model
from sgg_plugin.modeling import DetrDetector, TransformersDetector
from tests.scenes import quick_config
from tests.tiny_detectors import CLOSED, LABELS, ZERO_SHOT, tiny_detector

PHOTO = torch.from_numpy(skimage.data.coffee()).permute(2, 0, 1)
IMAGE, SIZE = PHOTO[:, ::5, ::5], (80, 120)
NAMES = ("tree", "horse", "person")


def unfiltered(folder, **options):
    return TransformersDetector(str(folder), score_threshold=0, nms_threshold=1, **options)


def assert_among(detections, expected, labels):
    """Each detection is one of the processor's, and the processor's best is the first."""
    boxes = Boxes(expected["boxes"])
    boxes.clip(detections.image_size)
    assert len(detections) >= 5 and detections.pred_boxes.tensor.std(dim=0).max() > 0.05
    best = expected["scores"][boxes.nonempty()].max()
    assert detections.scores[0] == pytest.approx(best, abs=1e-4)
    same_box = torch.cdist(detections.pred_boxes.tensor, boxes.tensor, p=torch.inf) < 0.02
    same_score = (detections.scores[:, None] - expected["scores"]).abs() < 1e-4
    is_listed = (same_box & same_score & (detections.pred_classes[:, None] == labels)).any(dim=1)
    assert is_listed[detections.scores > expected["scores"].min() + 1e-4].all()


def assert_maps_as_declared(detector, outputs):
    for name, shape in detector.output_shape().items():
        grid = [-(-side // shape.stride) for side in SIZE]
        assert list(outputs.features[name].shape) == [2, shape.channels, *grid]


@torch.no_grad()
@pytest.mark.parametrize("family", CLOSED)
def test_a_closed_detector_gives_its_processors_boxes(family, tmp_path):
    network, processor = tiny_detector(family, tmp_path)
    raw = network(**processor(IMAGE, return_tensors="pt"))
    [expected] = processor.post_process_object_detection(raw, threshold=0, target_sizes=[SIZE])
    detector = unfiltered(tmp_path)
    outputs = detector([IMAGE.flip(2), IMAGE])
    assert detector.names == tuple(LABELS) and not detector.open_vocabulary
    assert_among(outputs.detections[1], expected, expected["labels"])
    assert_maps_as_declared(detector, outputs)
    assert bool(outputs.features) == (family != "yolos")


@torch.no_grad()
@pytest.mark.parametrize("family", ZERO_SHOT)
def test_a_zero_shot_detector_gives_its_processors_boxes(family, tmp_path):
    network, processor = tiny_detector(family, tmp_path)
    texts = [f"a photo of a {name}" if "owl" in family else name for name in NAMES]
    raw = network(**processor(images=IMAGE, text=[texts], return_tensors="pt"))
    if "dino" in family:  # its processor would also score "[CLS]" and the full stops
        raw.logits[..., 0::2] = raw.logits[..., 7:] = -torch.inf
    options = dict(nms_threshold=1) if family == "omdet_turbo" else {}
    [expected] = processor.post_process_grounded_object_detection(
        raw, threshold=0, target_sizes=[SIZE], **options
    )
    labels = raw.logits[0].argmax(dim=1) // 2 if "dino" in family else expected["labels"]
    detector = unfiltered(tmp_path)
    outputs = detector.detect([IMAGE.flip(2), IMAGE], NAMES)
    assert detector.open_vocabulary and outputs.features
    assert_among(outputs.detections[1], expected, labels)
    assert_maps_as_declared(detector, outputs)
    with pytest.raises(SggError, match="zero-shot"):
        detector([IMAGE])


@torch.no_grad()
def test_grounding_dino_takes_long_names_and_more_than_one_caption(tmp_path):
    network, processor = tiny_detector("grounding_dino", tmp_path)
    names = ("Dining_Table", "tree.", "horse", "person", "a photo of a tree", "x " * 40)
    [detections] = unfiltered(tmp_path).detect([IMAGE], names).detections
    for caption, column, tokens in [
        ("dining table. tree. horse. person.", 0, slice(1, 3)),
        ("a photo of a tree.", 4, slice(1, 6)),
    ]:
        raw = network(**processor(images=IMAGE, text=caption, return_tensors="pt"))
        expected = raw.logits[0, :, tokens].sigmoid().mean(dim=1).sort().values
        actual = detections.class_probabilities[:, column].sort().values[-len(expected) :]
        torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("family", ["rt_detr", "owlv2", "grounding_dino", "omdet_turbo"])
def test_rescaled_scores_have_the_processors_threshold_at_one_half(family, tmp_path):
    _, processor = tiny_detector(family, tmp_path)
    method = f"post_process_{'' if family in CLOSED else 'grounded_'}object_detection"
    threshold = inspect.signature(getattr(processor, method)).parameters["threshold"].default
    detectors = (unfiltered(tmp_path, rescale_scores=rescale) for rescale in (False, True))
    raw, rescaled = (x.detect([IMAGE], NAMES).detections[0].scores for x in detectors)
    odds = raw * (1 - threshold)
    torch.testing.assert_close(rescaled, odds / (odds + (1 - raw) * threshold))


def test_owl_vit_finds_the_cup_by_name():
    detector = TransformersDetector("google/owlvit-base-patch32")
    [detections] = detector.detect([PHOTO], ("giraffe", "coffee_cup")).detections
    assert detections.pred_classes[0] == 1
    assert pairwise_iou(detections.pred_boxes[0], Boxes(torch.tensor([[172, 17, 410, 305]]))) > 0.5


@torch.no_grad()
@pytest.mark.parametrize(("family", "stride"), [("detr", 32), ("detr_dc5", 16)])
def test_detrs_feature_map_has_its_cells_in_place(family, stride, tmp_path):
    network, processor = tiny_detector(family, tmp_path)
    grids = []
    network.model.input_projection.register_forward_hook(lambda *io: grids.append(io[2].shape))
    raw = network(**processor(IMAGE, do_resize=False, return_tensors="pt"))
    detector = DetrDetector(str(tmp_path))
    assert detector.output_shape()["encoder"].stride == stride
    expected = raw.encoder_last_hidden_state.transpose(1, 2).reshape(grids[0])
    torch.testing.assert_close(detector([IMAGE]).features["encoder"], expected, atol=1e-4, rtol=0)


def test_padding_moves_neither_boxes_nor_features(tmp_path, monkeypatch):
    _, processor = tiny_detector("rt_detr", tmp_path)
    size = dict(size=dict(max_height=64, max_width=64), pad_size=dict(height=64, width=64))
    type(processor)(do_pad=True, **size).save_pretrained(tmp_path)
    detector = unfiltered(tmp_path)
    run = type(detector.pretrained).__call__

    def with_known_output(*arguments):  # a box on the top half, and cells that hold their place
        queries, centres = run(*arguments), torch.arange(4.0, 64, 8)
        queries.boxes[:] = torch.tensor([0.5, 0.25, 1, 0.5])
        queries.feature_map[0, :2] = torch.stack(torch.meshgrid(centres, centres, indexing="xy"))
        return queries

    monkeypatch.setattr(type(detector.pretrained), "__call__", with_known_output)
    outputs = detector([PHOTO[:, :64, :128]])
    assert outputs.detections[0].pred_boxes.tensor[0].tolist() == [0, 0, 128, 64]
    x, y = 2 * outputs.features["encoder"][0, :2]
    assert x[0].tolist() == pytest.approx(range(8, 128, 16))
    assert y[:, 0].tolist() == pytest.approx(range(8, 64, 16))


def test_the_cache_tells_names_and_processors_apart(tmp_path):
    _, processor = tiny_detector("owlv2", folder := tmp_path / "owl")

    def entries_after(names):
        [stored] = (
            unfiltered(folder, cache_dir=tmp_path / "cache").detect([IMAGE], names).detections
        )
        [fresh] = unfiltered(folder).detect([IMAGE], names).detections
        torch.testing.assert_close(stored.class_probabilities, fresh.class_probabilities)
        return len(list(tmp_path.glob("cache/*")))

    assert [entries_after(names) for names in (NAMES, NAMES, NAMES[::-1])] == [1, 1, 2]
    processor.image_processor.image_std = [0.5] * 3
    processor.save_pretrained(folder)
    assert entries_after(NAMES) == 3


@pytest.mark.parametrize("family", ["d_fine", "owlv2"])
def test_reldn_trains_on_it_is_stored_and_does_all_three_tasks(family, tmp_path):
    tiny_detector(family, tmp_path / "detector")
    config = quick_config()
    names = instantiate(config.model.vocabulary).objects
    if family in CLOSED:
        relabel(tmp_path / "detector", names[:3])
    config.model.detector = L(TransformersDetector)(name=str(tmp_path / "detector"))
    model, batch = instantiate(config.model), next(iter(instantiate(config.dataloader.train)))[:2]
    sum(model(batch).values()).backward()
    assert all(weights.grad is not None for weights in model.parameters())
    save_model(model, describe_model(config), tmp_path / "model")
    with torch.no_grad():
        [output] = load_model(tmp_path / "model")(batch[:1])
    assert all(len(task["relations"]) for task in (output, *output["other_tasks"]))


def relabel(folder, names):
    settings = json.loads((folder / "config.json").read_text())
    settings.update(id2label=dict(enumerate(names)), label2id=None)
    (folder / "config.json").write_text(json.dumps(settings))


def test_cocos_classes_get_their_usual_names(tmp_path):
    transformers.RTDetrConfig().save_pretrained(tmp_path)
    relabel(tmp_path, ["person", *(f"class {number}" for number in range(78)), "toothbrush"])
    assert unfiltered(tmp_path).names[62] == "tv"
    relabel(tmp_path, ["N/A", "helmet", "N/A", "head"])
    assert unfiltered(tmp_path).names == ("helmet", "head")


def test_what_is_no_detector_is_refused(tmp_path):
    with pytest.raises(SggError, match=r"no config\.json"):
        unfiltered(tmp_path)
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "a.B"}}'
    )
    with pytest.raises(SggError, match="never run"):
        unfiltered(tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(SggError, match="is a bert model"):
        unfiltered(tmp_path)
    with pytest.raises(SggError, match="use TransformersDetector"):
        DetrDetector(str(tmp_path))([IMAGE])
