import json
import os
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import DatasetEvaluators, inference_on_dataset, print_csv_format
from detectron2.structures import Boxes, Instances
from detectron2.utils import comm
from PIL import Image

from benchmarks.generated_graphs import LABELS, PREDICATES, generate
from sgg_plugin import SggError, Vocabulary, evaluate
from sgg_plugin.data.catalog import load_dataset_dicts, register_scene_graphs
from sgg_plugin.engine.launch import leave_process_group
from sgg_plugin.evaluation import BoxEvaluator, SceneGraphEvaluator
from sgg_plugin.formats.lines import read_lines, write_lines
from sgg_plugin.structures import Relations

TRUTH, PREDICTIONS = map(list, zip(*generate(9), strict=True))
# Neither in the dataset's order nor limited to its names.
NAMES = Vocabulary(["unicorn", *reversed(LABELS)], reversed(PREDICATES))


def as_output(graph, task):
    instances = Instances(
        (graph.height, graph.width),
        pred_boxes=Boxes(torch.tensor(graph.boxes)),
        pred_classes=torch.tensor([NAMES.object_ids[name] for name in graph.labels]).long(),
        scores=torch.ones(len(graph.labels)),
    )
    scores = graph.relation_scores
    relations = Relations(
        torch.tensor(graph.pairs),
        torch.tensor([NAMES.predicate_ids[name] for name in graph.predicates]).long(),
        torch.ones(len(graph.pairs)) if scores is None else torch.tensor(scores).float(),
    )
    return {"instances": instances, "relations": relations, "vocabulary": NAMES, "task": task}


def model(inputs):
    numbers = [int(Path(record["file_name"]).stem) for record in inputs]
    return [
        as_output(TRUTH[number], "predcls")
        | {"other_tasks": [as_output(PREDICTIONS[number], "sgdet")]}
        for number in numbers
    ]


def run(evaluator, records, model=model):
    return inference_on_dataset(model, [[record] for record in records], evaluator)


@pytest.fixture
def dataset(tmp_path):
    write_lines(TRUTH, tmp_path / "truth.jsonl")
    return str(tmp_path / "truth.jsonl")


@pytest.fixture
def records(dataset):
    return load_dataset_dicts(dataset, need_images=False)


def test_results_and_files_agree_with_the_python_call(dataset, records, tmp_path):
    write_lines(TRUTH[:4], tmp_path / "train.jsonl")
    train, out = str(tmp_path / "train.jsonl"), tmp_path / "out"
    results = run(
        SceneGraphEvaluator(dataset, out, train_dataset=[train], ks=[2, 50, 100]), records
    )

    assert list(results) == ["predcls", "sgdet"]
    for task, suffix in (("predcls", ""), ("sgdet", "_sgdet")):
        report = evaluate(
            dataset, out / f"graphs{suffix}.jsonl", train=train, task=task, ks=[2, 50, 100]
        )
        assert json.loads((out / f"report{suffix}.json").read_text()) == report.to_dict()
        assert report.metrics.items() <= results[task].items()
        assert results[task]["novel-objects-R@50"] == report.groups["novel-objects"]["R@50"]
    assert results["predcls"]["ng-R@100"] == 100
    assert results["sgdet"]["R@50"] == evaluate(TRUTH, PREDICTIONS).metrics["R@50"] > 0
    assert {type(value) for figures in results.values() for value in figures.values()} == {float}
    assert len(list(out.glob("[!.]*"))) == 4
    print_csv_format(results)


def test_an_evaluator_is_reusable_and_an_interrupted_run_keeps_the_old_files(
    dataset, records, tmp_path
):
    evaluator = SceneGraphEvaluator(dataset, tmp_path / "out")
    first = run(evaluator, records)
    evaluator.process(records[:2], model(records[:2]))
    assert len(list(read_lines(tmp_path / "out/graphs.jsonl"))) == len(TRUTH)
    assert run(evaluator, records[::-1]) == first


@pytest.mark.parametrize(
    ("evaluator", "name"),
    [(SceneGraphEvaluator, "graphs.jsonl"), (BoxEvaluator, "coco_instances_results.json")],
)
def test_a_users_file_is_replaced_only_on_request(dataset, records, tmp_path, evaluator, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SggError, match=f"{name}: the file exists"):
        evaluator(dataset, tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    first = run(evaluator(dataset, tmp_path, overwrite=True), records)
    assert run(evaluator(dataset, tmp_path), records).keys() == first.keys() != set()


def test_the_test_set_is_never_replaced_by_its_predictions(tmp_path):
    write_lines(TRUTH, tmp_path / "graphs.jsonl")
    with pytest.raises(SggError, match="it is an input"):
        SceneGraphEvaluator(str(tmp_path / "graphs.jsonl"), tmp_path, overwrite=True)


def test_a_model_that_finds_nothing_scores_zero(dataset, records):
    def blind(inputs):
        return [as_output(TRUTH[0].select_objects([]), "sgdet")]

    evaluator = SceneGraphEvaluator(dataset, protocol="openimages")
    assert set(run(evaluator, records, blind)["sgdet"].values()) == {0}
    assert len(evaluator.reports["sgdet"].images_without_predictions) == len(TRUTH)


def test_an_image_with_an_unusable_photo_scores_zero(dataset, tmp_path):
    def perfect(inputs):
        return [as_output(TRUTH[int(Path(inputs[0]["file_name"]).stem)], "sgdet")]

    for graph in TRUTH:
        Image.new("L", (graph.width, graph.height)).save(tmp_path / graph.file_name)
    (tmp_path / "0.jpg").write_text("404")
    records = load_dataset_dicts(dataset)
    assert len(records) == len(TRUTH) - 1
    evaluator = SceneGraphEvaluator(dataset)
    results = run(DatasetEvaluators([evaluator, BoxEvaluator(dataset)]), records, perfect)
    assert results["sgdet"]["R@100"] == pytest.approx(100 * 8 / 9)
    assert "ng-R@100" not in results["sgdet"]  # these images have one predicate a pair
    assert evaluator.reports["sgdet"].images_without_predictions == ["0.jpg"]
    assert 50 < results["bbox"]["AP"] < 99


@pytest.mark.parametrize("is_in_fractions", [False, True])
def test_the_report_is_the_commands_whatever_the_photos_sizes(tmp_path, is_in_fractions):
    def halved(inputs):
        graph = PREDICTIONS[int(Path(inputs[0]["file_name"]).stem)]
        return [as_output(graph.resized(graph.width // 2, graph.height // 2), "sgdet")]

    for graph in TRUTH:
        Image.new("L", (graph.width // 2, graph.height // 2)).save(tmp_path / graph.file_name)
    shares = (replace(graph.resized(1, 1), width=None, height=None) for graph in TRUTH)
    write_lines(shares if is_in_fractions else TRUTH, truth := str(tmp_path / "truth.jsonl"))
    evaluator = SceneGraphEvaluator(truth, tmp_path / "out")
    run(evaluator, load_dataset_dicts(truth), halved)
    report, rescored = evaluator.reports["sgdet"], evaluate(truth, tmp_path / "out/graphs.jsonl")
    assert report.metrics == rescored.metrics == evaluate(TRUTH, PREDICTIONS).metrics
    assert report.fingerprint == rescored.fingerprint


def test_a_dataset_without_relations_gives_no_result(tmp_path):
    write_lines([graph.select_relations([]) for graph in TRUTH], tmp_path / "boxes.jsonl")
    boxes = str(tmp_path / "boxes.jsonl")
    assert run(SceneGraphEvaluator(boxes), load_dataset_dicts(boxes, need_images=False)) == {}


def test_repeated_and_foreign_images_are_refused(dataset, records):
    evaluator = SceneGraphEvaluator(dataset)
    with pytest.raises(SggError, match=r"0\.jpg' is repeated"):
        run(evaluator, records[:1] * 2)
    with pytest.raises(SggError, match=r"other\.jpg' is not in"):
        run(evaluator, [records[0] | {"graph_name": "other.jpg"}])


def test_boxes_are_scored_by_name_and_only_for_sgdet(dataset, records, tmp_path):
    def with_a_unicorn(inputs):
        graph = TRUTH[int(Path(inputs[0]["file_name"]).stem)]
        boxes, labels = np.r_[graph.boxes, [[0, 0, 9, 9]]], [*graph.labels, "unicorn"]
        return [as_output(replace(graph, boxes=boxes, labels=labels), "sgdet")]

    def given_boxes(inputs):
        return [output | {"other_tasks": []} for output in model(inputs)]

    evaluator = BoxEvaluator(dataset, tmp_path)
    assert run(evaluator, records, with_a_unicorn)["bbox"]["AP"] == pytest.approx(100)
    assert 0 < run(evaluator, records)["bbox"]["AP"] < 70
    assert run(evaluator, records, given_boxes) == {}


def test_a_plain_detector_is_scored_against_the_current_annotations(tmp_path):
    def detector(inputs):
        [boxes] = [record["annotations"] for record in inputs]
        instances = Instances(
            (600, 800),
            pred_boxes=Boxes(torch.tensor([box["bbox"] for box in boxes])),
            pred_classes=torch.tensor([box["category_id"] for box in boxes]),
            scores=torch.ones(len(boxes)),
        )
        return [{"instances": instances}]

    for shift in (0, 200):  # the same name and folder, with other boxes
        write_lines([replace(g, boxes=g.boxes + shift) for g in TRUTH], tmp_path / "edited.jsonl")
        register_scene_graphs("edited", tmp_path / "edited.jsonl")
        both = [BoxEvaluator("edited", tmp_path), SceneGraphEvaluator("edited", tmp_path)]
        results = run(DatasetEvaluators(both), DatasetCatalog.get("edited"), detector)
        assert list(results) == ["bbox"]
        assert results["bbox"]["AP"] == pytest.approx(100)
        assert (
            run(BoxEvaluator("edited"), DatasetCatalog.get("edited"), detector)["bbox"]["AP"] > 99
        )
        DatasetCatalog.remove("edited")
        MetadataCatalog.remove("edited")


def run_protocols(dataset, folder, shares):
    """Each split of the images between the processes, under two protocols."""
    records = load_dataset_dicts(dataset, need_images=False)
    results = []
    for protocol, share in zip(("standard", "openimages"), shares, strict=True):
        evaluators = [
            SceneGraphEvaluator(dataset, Path(folder, protocol), protocol),
            BoxEvaluator(dataset),
        ]
        evaluator = DatasetEvaluators(evaluators)
        evaluator.reset()
        evaluator.process(records[share], model(records[share]))
        results.append(evaluator.evaluate())
    return json.dumps(results)


def test_two_processes_give_what_one_gives(dataset, tmp_path):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-m", "tests.evaluation.test_evaluators", dataset, tmp_path / "two"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    workers = [subprocess.Popen([*command, rank], cwd=root, env=environment) for rank in "01"]
    try:
        alone = run_protocols(dataset, tmp_path / "one", [slice(None)] * 2)
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()

    assert (tmp_path / "two/rank0.json").read_text() == alone
    assert (tmp_path / "two/rank1.json").read_text() == "[{}, {}]"
    files = list((tmp_path / "one").glob("*/[!.]*"))
    assert len(files) == 8
    for file in files:
        twin = tmp_path / "two" / file.relative_to(tmp_path / "one")
        assert sorted(twin.read_text().splitlines()) == sorted(file.read_text().splitlines())


if __name__ == "__main__":  # one worker of the test above
    dataset_path, folder, rank = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    meeting_point = folder.with_name("meeting-point").as_uri()
    torch.distributed.init_process_group("gloo", meeting_point, rank=rank, world_size=2)
    # Alternate images, and then none at all for the main process.
    result = run_protocols(dataset_path, folder, [slice(rank, None, 2), slice(rank * len(TRUTH))])
    comm.synchronize()
    (folder / f"rank{rank}.json").write_text(result)
    group = weakref.ref(torch.distributed.group.WORLD)
    leave_process_group()
    assert group() is None  # or its threads could abort the process as it exits
