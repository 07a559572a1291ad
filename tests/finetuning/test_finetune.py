"""The default model is taught from crops of one photo, which tests wiring and not accuracy."""

import csv
import shutil
from functools import partial

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from sgg_plugin import InputError, SceneGraph, Vocabulary, finetune
from sgg_plugin.checkpoint import DEFAULT_MODEL
from sgg_plugin.cli import main
from sgg_plugin.engine.export import export_onnx
from sgg_plugin.finetuning.background import BACKGROUND_FILE, Background
from sgg_plugin.finetuning.features import Student, labelled_boxes
from sgg_plugin.finetuning.predicates import fit_sentences
from sgg_plugin.modeling import TaughtObject, TaughtPredicate
from sgg_plugin.modeling.scorers.verified.verifier import sentence
from sgg_plugin.prediction.model_input import to_model_input
from sgg_plugin.structures import Scenes, to_scene_graph
from tests.tiny_models import prior_model

BOXES = {"Person": [20, 15, 365, 512], "helmet": [277, 340, 505, 512], "Zibbet": [355, 0, 470, 290]}
CROPS = [(0, 0, 512, 512), (12, 0, 512, 490), (0, 0, 490, 500), (18, 0, 500, 512), (5, 0, 505, 480)]
NEW_PHOTO = np.array(Image.fromarray(skimage.data.astronaut()[:500, 8:]).resize((400, 420)))
SCENE = SceneGraph("", 512, 512, np.array([*BOXES.values()], float), [*BOXES])


def write_examples(path, *triplets):
    """A spreadsheet with the triplets in each crop. One without a predicate is a lone object."""
    corners = ("x1", "y1", "x2", "y2")
    subject, object_ = ([end, *(f"{end}_{x}" for x in corners)] for end in ("subject", "object"))
    rows = [["image", *subject, "predicate", *object_]]
    for i, (left, top, right, bottom) in enumerate(CROPS):
        size = [right - left, bottom - top] * 2
        boxes = {x: [x, *np.clip(np.subtract(BOXES[x], [left, top] * 2), 0, size)] for x in BOXES}
        rows += [[f"{i}.png", *boxes[s], p, *boxes.get(o, [""] * 5)] for s, p, o in triplets]
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finetune")
    for i, crop in enumerate(CROPS):
        Image.fromarray(skimage.data.astronaut()).crop(crop).save(folder / f"{i}.png")
    write_examples(folder / "a.csv", ("Person", "blorping", "Zibbet"))
    return folder


@pytest.fixture(scope="module")
def report(work):
    return finetune(work / "a.csv", work / "model", cache_dir=work / "cache")


@pytest.fixture(scope="module")
def default(work):
    return Student(None, work / "cache")


@pytest.fixture(scope="module")
def taught(default, report):
    return default.load_sibling(report.folder).predictor


def scores_of(predictor, predicates, photo=None):
    """Of every triplet among the three boxes, by its names."""
    model, inputs = predictor.model, to_model_input(predictor.model, photo, SCENE)
    with torch.no_grad():
        [output] = model.inference([inputs], "predcls", model.choose_vocabulary(None, predicates))
    graph = to_scene_graph({}, output)
    return dict(zip(graph.triplets(), graph.relation_scores, strict=True))


def test_a_new_object_and_a_new_predicate_become_default_words(report, taught, default):
    assert [(x.name, x.photos, x.found, x.held_back) for x in report.words] == [
        ("Zibbet", 5, 1, 1),
        ("blorping", 5, 1, 1),
    ]
    new = taught.vocabulary - default.predictor.vocabulary
    assert (new.objects, new.predicates) == (("Zibbet",), ("blorping",))
    assert ("person", "blorping", "Zibbet") in taught(NEW_PHOTO).triplets()
    assert "network" not in vars(taught.model.scorer.prior.objects.encoder.pretrained)
    assert not list(report.folder.parent.glob(".partial-*"))


def test_another_photo_keeps_its_graph(taught, default):
    before, after = (x(skimage.data.coffee()) for x in (default.predictor, taught))
    assert before.triplets() == after.triplets() != []
    assert after.relation_scores == pytest.approx(before.relation_scores, abs=0.02)


def test_taught_and_other_words_mix_in_any_letter_case(taught):
    graph = taught(NEW_PHOTO, objects="person,zibbet,flag", predicates="BLORPING,in front of")
    assert ("person", "BLORPING", "zibbet") in graph.triplets()
    assert "in front of" in graph.predicates


def test_teaching_again_changes_no_score_of_the_other_predicates(work, report, taught, default):
    examples = write_examples(work / "b.csv", ("Person", "snarfling", "helmet"), ("Zibbet", "", ""))
    again = finetune(examples, work / "again", model=report.folder, cache_dir=work / "cache")
    assert ([x.name for x in again.words], again.known) == (
        ["snarfling"],
        ["Zibbet", "helmet", "person"],
    )
    predictor, photo = default.load_sibling(again.folder).predictor, Image.open(work / "0.png")
    assert ("person", "snarfling", "helmet") in predictor(NEW_PHOTO).triplets()
    words = ("blorping", "holding", "on")
    after = scores_of(predictor, (*words, "snarfling"), photo)
    assert after == pytest.approx(after | scores_of(taught, words, photo), abs=1e-6)


def test_a_taught_word_is_replaced_on_request_from_objects_alone(work, report, default, tmp_path):
    examples = write_examples(work / "c.csv", ("helmet", "", ""))
    examples.write_text(examples.read_text().replace("helmet", "zibbet"))
    output = shutil.copytree(report.folder, tmp_path / "model")
    options = dict(model=report.folder, words="zibbet", cache_dir=work / "cache")
    finetune(examples, output, overwrite=True, **options)
    student = default.load_sibling(output)
    assert len(student.detector.name_check.taught) == 1
    graph = student.predictor(NEW_PHOTO, objects="Zibbet")
    assert graph.boxes[0] == pytest.approx([213, 286, 394, 420], abs=25)


def test_without_a_photo_names_and_boxes_answer_and_can_be_exported(report, taught, tmp_path):
    scores = scores_of(taught, ("blorping",))
    assert scores.pop(("Person", "blorping", "Zibbet")) > 0.35 > 0.05 > max(scores.values())
    assert export_onnx(report.folder, tmp_path / "model.onnx") < 1e-4


def test_regions_give_the_logits_of_owl(work, default):
    image, names = default.image(work / "0.png"), ("helmet",)
    [query], (proposals, _) = (
        default.detector.queries.embed(names),
        default.detector.propose(image, names),
    )
    owl = default.detector.proposer.owl.network
    logits = owl.class_predictor(proposals.tokens[None], query[None, None])[0].flatten()
    regions = default.regions(image, names)
    torch.testing.assert_close(
        regions.embeddings @ query + regions.biases, logits, atol=0.02, rtol=0
    )


def test_a_photo_of_another_known_action_is_ruled_out(default):
    verifier = default.scorer.verifier
    pouring, drinking = (
        verifier.sentences.embed([sentence(verb, "bottle")])
        for verb in ("pouring from", "drinking from")
    )
    word = TaughtPredicate("w", {"*": 1.0}, {"*": 1.0}, 0, 768, len(verifier.sentences.rows))
    for layer in (word.photo, word.layout):
        layer.weight.zero_(), layer.bias.fill_(10)
    word.sentence_fits = fit_sentences(verifier, pouring)
    vocabulary = Vocabulary(["person"], ["w"])
    boxes = labelled_boxes((9, 9), torch.eye(4)[2:], torch.tensor([0, 0]), torch.ones(2))
    inputs = (
        word.roles(vocabulary, ["person"]),
        Scenes.join([boxes], vocabulary),
        torch.tensor([[0, 1]]),
    )
    own, other = (
        word(*inputs, torch.empty(1, 0), x, verifier.sentences.table) for x in (pouring, drinking)
    )
    assert own.sigmoid() > 0.99 > 0.01 > other.sigmoid()


def test_the_background_is_small_and_fits_the_default_model(default):
    background = Background.load()
    assert BACKGROUND_FILE.stat().st_size < 4_000_000
    assert (background.networks, tuple(background.names)) == (default.networks, default.names)


def test_nothing_at_the_output_is_lost(work, tmp_path):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    (tmp_path / "link").symlink_to(model)
    for output, options, message in [
        (model, {}, "it holds a model.*--overwrite"),
        (tmp_path / "link", dict(model=model, overwrite=True), "it is an input"),
        (DEFAULT_MODEL, dict(model=model, overwrite=True), "it is an input"),
        (work, dict(overwrite=True), "saving a model here would delete it"),
        (work / "a.csv", dict(overwrite=True), "it is not a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            finetune(work / "a.csv", output, **options)


def test_the_command_says_what_to_do(work, tmp_path, capsys, caplog):
    examples, output = shutil.copy(work / "a.csv", tmp_path), tmp_path / "out"

    def refusal(*options):
        assert main(["finetune", examples, "--output", str(output), *map(str, options)]) == 1
        assert not output.exists()
        return capsys.readouterr().err

    assert "5 of its photos were not found, such as '0.png'. Name their folder" in refusal()
    closed_model = prior_model(tmp_path / "closed")
    assert "Leave out --model" in refusal("--images", work, "--model", closed_model)
    shutil.copy(work / "0.png", tmp_path)
    assert "is in 1 of its photos" in refusal()
    assert "4 of its photos were not found" in caplog.text


def test_an_object_that_a_photo_rules_out_leaves_the_others_finite_in_onnx():
    word = TaughtObject("zibbet", 2).eval()
    word.photo.bias.fill_(-200)
    word.forward = partial(word.forward, names=["cup", "zibbet"])
    program = torch.onnx.export(word, (torch.zeros(1, 2),), verbose=False)
    [[[cup, zibbet]]] = program(torch.zeros(1, 2))
    assert cup == 0 and -13 < zibbet < -10
