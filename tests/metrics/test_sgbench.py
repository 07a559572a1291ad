import pytest

from benchmarks.rows.evaluator import evaluator


def test_sgbench_agrees_with_the_strict_protocol():
    pytest.importorskip("sgbench")
    row = evaluator("cpu", image_count=200)
    report = row.tuned()
    assert row.agree(report, row.baseline())
    assert 0 < report.metrics["ng-R@20"] < report.metrics["ng-R@100"] < 100
