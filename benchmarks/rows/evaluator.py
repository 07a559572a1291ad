"""`evaluate` against sgbench 1.0.0, from files to figures, each side reading its own format.

sgbench maps each box to one true box and leaves the graph constraint to the model, so its R@K
and mR@K are the strict protocol's ng-R@K and ng-mR@K. Its file holds the triplets already sorted
and as numbers. Ours does more: it sorts, validates, and computes the constrained metrics too.

`make` installs sgbench with `--no-deps`, as its pin to numpy 1 would break the environment.
"""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.generated_graphs import LABELS, PREDICATES, generate
from benchmarks.harness import Comparison
from sgg_plugin import Report, SceneGraph, Vocabulary, evaluate
from sgg_plugin.formats.lines import write_lines

_NAMES = Vocabulary(LABELS, PREDICATES)


def evaluator(device: str, image_count: int = 5_000) -> Comparison:
    """The default size is that of VG150's validation set."""
    from sgbench.file import evaluate as sgbench_evaluate

    warnings.filterwarnings("ignore", "Mean of empty slice")  # a metric that we give no input
    folder = TemporaryDirectory()  # lives as long as the functions below

    def path(name: str) -> Path:
        return Path(folder.name, name)

    truth, predictions = zip(*generate(image_count), strict=True)
    write_lines(truth, path("truth.jsonl"))
    write_lines(predictions, path("predictions.jsonl"))
    path("truth.json").write_text(json.dumps(_sgbench_truth(truth)))
    path("predictions.json").write_text(json.dumps(_sgbench_predictions(predictions)))
    return Comparison(
        tuned=lambda: evaluate(path("truth.jsonl"), path("predictions.jsonl"), "strict"),
        baseline=lambda: sgbench_evaluate(path("truth.json"), path("predictions.json")),
        agree=_agree,
        details={"images": image_count},
    )


def _agree(actual: Report, expected: dict[str, float]) -> bool:
    names = [f"{metric}@{k}" for metric in ("R", "mR") for k in (20, 50, 100)]
    return all(abs(actual.metrics[f"ng-{name}"] - 100 * expected[name]) < 1e-9 for name in names)


def _sgbench_truth(graphs: Sequence[SceneGraph]) -> dict:
    images = [
        {
            "image_id": str(number),
            "annotations": _boxes(graph, "category_id"),
            "relations": _triplets(graph).tolist(),
        }
        for number, graph in enumerate(graphs)
    ]
    return {
        "predicate_classes": PREDICATES,
        # A mapping, as sgbench would search a list once for each image.
        "test_image_ids": dict.fromkeys(map(str, range(len(graphs)))),
        "data": images,
    }


def _sgbench_predictions(graphs: Sequence[SceneGraph]) -> dict:
    images = [
        {
            "id": str(number),
            "annotation": _boxes(graph, "category"),
            "triplets": _triplets(graph)[np.argsort(-graph.relation_scores)].tolist(),
        }
        for number, graph in enumerate(graphs)
    ]
    return {"version": 1, "images": images}


def _boxes(graph: SceneGraph, class_key: str) -> list[dict]:
    boxes = zip(graph.boxes.tolist(), graph.labels, strict=True)
    return [{"bbox": box, class_key: _NAMES.object_ids[label]} for box, label in boxes]


def _triplets(graph: SceneGraph) -> np.ndarray:
    return np.c_[graph.pairs, [_NAMES.predicate_ids[name] for name in graph.predicates]]


ROWS = {"evaluator": evaluator}
