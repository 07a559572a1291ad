"""Other tools' predictions, and the formats that hold ids without names."""

import json
import os
import sys
import types

import numpy as np
import pytest
import torch
from PIL import Image
from pytest import approx

from sgg_plugin import InputError, SceneGraph, convert, evaluate, read_annotations, view
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.formats.name_lists import BUILT_IN
from sgg_plugin.metrics.protocols import PROTOCOLS
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, save, triplets_by_image
from tests.graphs import make_graph

LABELS = ["person", "bicycle", "helmet"]
BOXES = [[100, 80, 220, 400], [60, 240, 340, 460], [130, 60, 190, 120]]
RIDING, WEARING = ("person", "riding", "bicycle"), ("person", "wearing", "helmet")
YARD = make_graph(
    list(zip(LABELS, BOXES, strict=True)),
    [(0, "riding", 1), (0, "wearing", 2)],
    "yard.jpg",
    width=640,
    height=480,
)


@pytest.fixture
def truth(tmp_path):
    write_lines([YARD], tmp_path / "truth.jsonl")
    return tmp_path / "truth.jsonl"


def custom_prediction(folder, factor=1.25):
    info = {
        "idx_to_files": ["/data/shots/yard.jpg"],
        "ind_to_classes": ["__background__", *LABELS],
        "ind_to_predicates": ["__background__", "riding", "wearing"],
    }
    save(folder / "custom_data_info.json", info)
    boxes = dict(bbox=np.multiply(BOXES, factor).tolist(), bbox_labels=[1, 2, 3])
    relations = dict(rel_pairs=[[0, 2], [0, 1], [0, 0]], rel_labels=[2, 1, 1])
    scores = dict(bbox_scores=[0.9, 0.8, 0.5], rel_scores=[0.8, 0.7, 0.1])
    return save(folder / "custom_prediction.json", {"0": boxes | relations | scores})


class TestCustomPrediction:
    def test_boxes_are_the_photos_and_scores_the_triplets(self, tmp_path):
        Image.new("L", (640, 480)).save(tmp_path / "yard.jpg")
        [graph] = read_annotations(custom_prediction(tmp_path)).graphs
        assert (graph.file_name, graph.boxes.tolist()) == ("yard.jpg", BOXES)
        assert graph.triplets() == [RIDING, WEARING]
        assert graph.relation_scores == approx([0.504, 0.36])

    def test_the_truths_size_stands_in_for_the_photo(self, tmp_path, truth):
        path = custom_prediction(tmp_path)
        assert evaluate(truth, path).metrics["R@50"] == 100
        assert "riding" in view(path, truth=truth).read_text()
        with pytest.raises(InputError, match=r"size is unknown.*--images.*sgb_custom"):
            read_annotations(path)

    def test_a_long_photo_is_limited_by_its_long_side(self, tmp_path):
        Image.new("L", (2000, 500)).save(tmp_path / "yard.jpg")
        assert read_annotations(custom_prediction(tmp_path, 0.5)).graphs[0].boxes.tolist() == BOXES

    def test_another_test_size_is_asked_for(self, tmp_path, truth):
        path = custom_prediction(tmp_path, 800 / 480)
        with pytest.raises(InputError, match=r"800 x 600.*--test-size"):
            read_annotations(path, dataset=truth)
        [graph] = read_annotations(path, dataset=truth, test_size=(800, 1333)).graphs
        assert graph.boxes == approx(np.array(BOXES), abs=0.3)


@pytest.fixture
def save_results(tmp_path, monkeypatch):
    """Saves with torch, under a class that cannot be imported once the file is read."""

    def save_results(boxes, labels, relations, predicted, zipped=True, size=(640, 480)):
        name = "maskrcnn_benchmark_bounding_box"
        module = types.SimpleNamespace(BoxList=type("BoxList", (), {"__module__": name}))

        def box_list(corners, **fields):
            value = module.BoxList()
            value.bbox = torch.tensor(corners).float() - torch.tensor([0, 0, 1, 1])
            value.size, value.mode, value.extra_fields = size, "xyxy", fields
            return value

        true = box_list(boxes, labels=torch.tensor(labels), relation_tuple=torch.tensor(relations))
        content = {"groundtruths": [true], "predictions": [box_list(**predicted)]}
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, name, module)
            torch.save(content, path, _use_new_zipfile_serialization=zipped)
        save(tmp_path / "visual_info.json", [{"img_file": "/vg/VG_100K/yard.jpg"}])
        return path

    path = tmp_path / "eval_results.pytorch"
    return save_results


def yard_results(save_results, zipped=True, **further):
    predicted = dict(
        corners=BOXES,
        pred_labels=torch.tensor([1, 2, 3]),
        pred_scores=torch.tensor([0.5, 1, 0.25], dtype=torch.bfloat16),
        rel_pair_idxs=torch.tensor([[9, 0, 0], [9, 1, 2]]).T[1:],  # a view, with an offset
        pred_rel_scores=torch.tensor([[0.2, 0.7, 0.1], [0.1, 0.1, 0.8]]),
    )
    return save_results(BOXES, [1, 2, 3], [[0, 1, 1], [0, 2, 2]], predicted | further, zipped)


def dictionary(folder, objects=LABELS, predicates=("riding", "wearing")):
    ids = [{name: n for n, name in enumerate(names, 1)} for names in (objects, predicates)]
    return save(folder / "VG-SGG-dicts.json", dict(label_to_idx=ids[0], predicate_to_idx=ids[1]))


class TestEvalResults:
    @pytest.mark.parametrize("zipped", [True, False])
    def test_both_of_torchs_layouts(self, save_results, tmp_path, truth, zipped):
        path = yard_results(save_results, zipped)
        dictionary(tmp_path)
        [graph] = read_annotations(path).graphs
        assert (graph.file_name, graph.width, graph.boxes.tolist()) == ("yard.jpg", 640, BOXES)
        assert graph.triplets()[:2] == [RIDING, WEARING]
        assert graph.relation_scores == approx([0.35, 0.1, 0.05, 0.0125])
        assert evaluate(truth, path, ks=[1, 2]).metrics["ng-R@2"] == 100
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(InputError, match=r"cut short.*sgb_results"):
            read_annotations(path)

    @pytest.mark.parametrize("zipped", [True, False])
    def test_pickled_code_does_not_run(self, save_results, tmp_path, zipped):
        class MakesAFolder:
            def __reduce__(self):
                return os.mkdir, (str(tmp_path / "ran"),)

        path = yard_results(save_results, zipped, extra=MakesAFolder(), array=np.arange(3))
        assert read_annotations(path, names=dictionary(tmp_path)).graphs[0].labels == LABELS
        assert not (tmp_path / "ran").exists()

    def test_the_truths_names_are_used_only_if_the_files_own_truth_agrees(
        self, save_results, tmp_path, truth
    ):
        path = yard_results(save_results)
        assert evaluate(psg(tmp_path, "yard.jpg"), path).metrics["R@50"] == 100
        with pytest.raises(InputError, match=r"agrees with that file in 0 of 1 .*--names"):
            evaluate(truth, path)  # whose names are in alphabetical order
        with pytest.raises(InputError, match=r"holds only ids.*--names"):
            read_annotations(path)

    @pytest.mark.parametrize("shift", [0, 2])
    def test_the_kept_triplets_score_as_all_of_them_do(self, save_results, tmp_path, shift):
        rng, count, words = np.random.default_rng(0), 14, [f"p{n}" for n in range(12)]
        boxes = np.array([[40 * n, 0, 40 * n + 30, 300] for n in range(count)])
        pairs = np.argwhere(~np.eye(count, dtype=bool))
        probabilities = rng.dirichlet([3] * 13, len(pairs)) * rng.random((len(pairs), 1)) ** 2
        predicates = rng.integers(0, 12, len(pairs))
        predicted = dict(
            corners=boxes + shift,
            pred_labels=torch.ones(count, dtype=int),
            pred_scores=torch.ones(count),
            rel_pair_idxs=torch.tensor(pairs),
            pred_rel_scores=torch.tensor(probabilities),
        )
        path = save_results(boxes, [1] * count, [[0, 1, 1]], predicted)
        dictionary(tmp_path, ["a"], words)
        true = SceneGraph("yard.jpg", 640, 480, boxes, ["a"] * count, pairs)
        true.predicates = [words[n] for n in predicates]
        whole = SceneGraph("yard.jpg", 640, 480, boxes + shift, true.labels, pairs.repeat(12, 0))
        whole.predicates, whole.relation_scores = words * len(pairs), probabilities[:, 1:].ravel()
        assert len(read_annotations(path).graphs[0].pairs) < len(whole.pairs) / 5
        for protocol in PROTOCOLS:
            kept, expected = (evaluate([true], run, protocol).metrics for run in (path, [whole]))
            assert kept == expected and max(kept.values()) > 0

    def test_a_checkpoint_is_named(self, tmp_path):
        torch.save({"model": torch.ones(1)}, tmp_path / "model.pth")
        with pytest.raises(InputError, match="saved by torch, but is no eval_results"):
            read_annotations(tmp_path / "model.pth")


def psg(folder, name="val2017/41.jpg"):
    entry = dict(image_id="41", file_name=name, width=640, height=480)
    entry["annotations"] = [{"bbox": box, "category_id": n} for n, box in enumerate(BOXES)]
    entry["relations"] = [[0, 1, 0], [0, 2, 1]]
    names = dict(thing_classes=LABELS[:2], stuff_classes=LABELS[2:])
    return save(
        folder / "psg.json", names | dict(predicate_classes=["riding", "wearing"], data=[entry])
    )


def sgbench(folder, **keys):
    entry = dict(id="41", bboxes=BOXES, categories=[0, 1, 2])
    entry |= {"triplets": [[0, 2, 1], [0, 1, 0], [1, 0, 0]], **keys}
    return save(folder / "predictions.json", {"version": 1, "images": [entry]})


class TestSgbench:
    @pytest.mark.parametrize("as_parsed", [False, True])
    def test_the_order_is_the_ranking(self, tmp_path, as_parsed):
        instances = [{"bbox": box, "category": n} for n, box in enumerate(BOXES)]
        keys = dict(annotation=instances, bboxes=[], categories=[]) if as_parsed else {}
        path, dataset = sgbench(tmp_path, **keys), psg(tmp_path)
        [graph] = convert(path, tmp_path / "out.jsonl", dataset=dataset).annotations.graphs
        assert (graph.file_name, graph.boxes.tolist()) == ("val2017/41.jpg", BOXES)
        assert graph.triplets() == [WEARING, RIDING, ("bicycle", "riding", "person")]
        metrics = evaluate(dataset, path, ks=[1, 20]).metrics
        assert (metrics["R@1"], metrics["R@20"]) == (50, 100)

    def test_the_unconstrained_ranking_is_used_if_it_agrees(self, tmp_path, caplog):
        path = sgbench(tmp_path, ng_triplets=[[0, 2, 1], [0, 2, 0], [0, 1, 0]])
        metrics = evaluate(psg(tmp_path), path, ks=[2]).metrics
        assert (metrics["R@2"], metrics["ng-R@2"]) == (100, 50)
        report = evaluate(psg(tmp_path), sgbench(tmp_path, ng_triplets=[[1, 0, 1]]), ks=[2])
        assert report.metrics["R@2"] == 100 and report.constrained_only
        assert "ng_triplets contradict" in caplog.text

    def test_ids_count_in_the_whole_lists_and_in_no_others(self, tmp_path):
        path, dataset = sgbench(tmp_path), psg(tmp_path)
        narrowed = read_annotations(dataset, top_predicates=1)
        assert evaluate(narrowed, path).unknown_predicates == ["wearing"]
        convert(dataset, tmp_path / "sorted.jsonl")
        with pytest.raises(InputError, match=r"name lists .* --dataset.*sgbench format"):
            evaluate(tmp_path / "sorted.jsonl", path)


def test_coco_relations_have_scores_all_or_none(tmp_path):
    path = edit(samples.coco(tmp_path), lambda c: c["rel_annotations"][0].update(score=0.5))
    with pytest.raises(InputError, match=r"only some of the relations of 11.jpg have a score"):
        read_annotations(path)


def hoi_entry(name, objects, *actions):
    return {
        "file_name": name,
        "hoi_annotation": [dict(subject_id=s, object_id=o, category_id=v) for s, v, o in actions],
        "annotations": [{"bbox": box, "category_id": label} for label, box in objects],
    }


RIDER = [(1, BOXES[0]), (2, BOXES[1])]


class TestPpdm:
    @pytest.mark.parametrize("name", ["test_hico.json", "lines.jsonl"])
    def test_hico_det(self, tmp_path, name):
        entries = [
            hoi_entry("yard.jpg", RIDER, (0, 77, 1), (0, 37, 1)),
            hoi_entry(
                "park.jpg", [(15, [51, 201, 400, 300]), (1, [121, 91, 200, 290])], (1, 88, 0)
            ),
        ]
        content = "\n".join(map(json.dumps, entries)) if name == "lines.jsonl" else entries
        annotations = read_annotations(save(tmp_path / name, content))
        person, bicycle = [99, 79, 220, 400], [59, 239, 340, 460]
        assert triplets_by_image(annotations) == {
            "yard": [("person", person, verb, "bicycle", bicycle) for verb in ("hold", "ride")],
            "park": [("person", [120, 90, 200, 290], "sit_on", "bench", [50, 200, 400, 300])],
        }
        assert len(annotations.problems) == (name == "lines.jsonl")  # its names are assumed

    def test_vcoco(self, tmp_path):
        entries = [hoi_entry("yard.jpg", RIDER, (0, 3, 1), (0, 1, -1))]
        annotations = read_annotations(save(tmp_path / "test_vcoco.json", entries))
        assert triplets_by_image(annotations) == {
            "yard": [("person", BOXES[0], "ride instr", "bicycle", BOXES[1])]
        }
        assert "1 actions without an object are left out" in annotations.notes

    def test_another_dataset_gets_no_built_in_names(self, tmp_path):
        path = save(tmp_path / "test_2019.json", [hoi_entry("a.jpg", RIDER, (0, 3, 1))])
        with pytest.raises(InputError, match=r"does not show whose.*--names.*ppdm format"):
            read_annotations(path)
        assert read_annotations(path, names="hico").graphs[0].predicates == ["block"]

    def test_the_built_in_names_are_the_published_ones(self, shared):
        hico = json.loads((shared / "data/hicodet/instances_test2015.json").read_text())
        assert sorted(BUILT_IN["hico"][0].values()) == hico["objects"]
        assert list(BUILT_IN["hico"][1].values()) == hico["verbs"]
        vcoco = read_annotations(shared / "data/vcoco/test.json", images=[])
        with_objects = [
            name for name in BUILT_IN["vcoco"][1].values() if name in vcoco.vocabulary.predicates
        ]
        assert with_objects == list(vcoco.vocabulary.predicates)

    def test_cocos_ids(self):
        from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES

        things = {entry["id"]: entry["name"] for entry in COCO_CATEGORIES if entry["isthing"]}
        assert BUILT_IN["vcoco"][0] == things
        assert BUILT_IN["coco"][0] == dict(enumerate(things.values()))


class TestYolo:
    @pytest.mark.parametrize("names", ["[hat, horse, person]", "{0: hat, 2: person, 1: horse}"])
    @pytest.mark.parametrize("layout", ["{}/val", "val/{}"])
    def test_ultralytics_and_roboflows_folders(self, tmp_path, names, layout):
        labels = samples.yolo(tmp_path / layout.format("labels")).parent
        (labels / "classes.txt").unlink()
        save(tmp_path / "data.yaml", f"nc: 3\nnames: {names}")
        samples.photos(photos := tmp_path / layout.format("images"))
        Image.open(photos / "12.jpg").save(photos / "12.png")
        (photos / "12.jpg").unlink()
        graphs = read_annotations(labels).graphs
        assert [graph.file_name for graph in graphs] == ["11.jpg", "12.png"]
        for graph, (_, objects, _) in zip(graphs, samples.SCENES.values(), strict=True):
            assert graph.labels == [samples.OBJECTS[label] for label, _ in objects]
            assert graph.boxes == approx(np.array([box for _, box in objects]))

    def test_saved_detections_have_scores_and_no_names(self, tmp_path, caplog):
        path = save(tmp_path / "a.txt", "\ufeff17 0,5 0,5 0,2 0,4 0,9\r\n\r\n")
        [graph] = read_annotations(path).graphs
        assert graph.labels == [""] and "--names" in caplog.text
        assert [*graph.boxes[0], *graph.object_scores] == approx([0.4, 0.3, 0.6, 0.7, 0.9])
        assert read_annotations(path, names="coco").graphs[0].labels == ["horse"]

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            ("0 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5", "line 1: has 9 numbers, as polygons"),
            ("0 320 240 100 100", "line 1: .* from 0 to 1"),
            ("3 0.5 0.5 0.1 0.1", "line 1: the object id 3 is not among the 3 names"),
            ("0 0.99 0.5 0.5 0.3 0.3\n" * 3, "far outside .* in that order"),
        ],
    )
    def test_other_layouts_are_refused(self, tmp_path, line, message):
        samples.yolo(tmp_path)
        save(tmp_path / "12.txt", line)
        with pytest.raises(InputError, match=f"{message}.*yolo format"):
            read_annotations(tmp_path)


@pytest.mark.parametrize(
    "write", [samples.ppdm, samples.generic_json, samples.label_studio, samples.sgb_custom]
)
def test_each_command_takes_them(write, tmp_path, capsys):
    samples.photos(tmp_path)
    path, truth = str(write(tmp_path)), str(samples.jsonl(tmp_path))
    assert main(["evaluate", truth, path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["ng-R@50"] == 100
    assert main(["convert", path, str(tmp_path / "out.jsonl")]) == 0
    assert triplets_by_image(read_annotations(tmp_path / "out.jsonl")) == EXPECTED
    assert main(["view", path]) == 0
    page = (tmp_path / f"{path}.html").read_text()
    assert "horse" in page and page.count("data:image/") >= 2
