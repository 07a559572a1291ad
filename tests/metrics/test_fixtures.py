"""Figures that Scene-Graph-Benchmark's and RelDN's own evaluators give."""

import json

import pytest

from sgg_plugin import evaluate, read_annotations


@pytest.mark.parametrize("protocol", ["standard", "reldn", "openimages"])
@pytest.mark.parametrize("task", ["predcls", "sgdet"])
def test_the_reference_evaluators_agree(shared, task, protocol):
    folder = shared / "fixtures/evaluation"
    expected = json.loads((folder / "expected.json").read_text())[f"{task}.jsonl"][protocol]
    train = None
    if protocol == "standard":
        train = read_annotations(shared / "data/vrd/annotations_train.json")
    report = evaluate(
        folder / "ground_truth.jsonl", folder / f"{task}.jsonl", protocol, train=train
    )
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected, abs=0.002)
    assert (report.task, report.images, report.relations) == (task, 121, 934)
