"""A damaged file gives a result or our own error. SGG_FUZZ_ROUNDS sets how many are tried."""

import json
import os
import random
from contextlib import suppress

import numpy as np
import pytest

from sgg_plugin import SggError, convert, inspect
from sgg_plugin.formats.reading import formats
from tests.formats import samples

ROUNDS = int(os.environ.get("SGG_FUZZ_ROUNDS", 25))
WRITERS = [*samples.FORMAT_OF, samples.regions, samples.coco_results, samples.yolo]
VALUES = [
    *(None, True, -1, 0, 1, 0.5, 10**6, 2**63, 10**30, -1e308, 1e308, float("nan")),
    *("", " ", "x", "7", "nan", "-inf", "\0", "\ud800", "../x", "/", "x" * 5000, "9" * 5000),
    *([], [[]], [1], [None] * 4, ["a", "b"], {}, {"a": {}}),
]
BYTES = [b"", b"\0", b"\xff", b'"', b",", b";", b"\n", b"\r", b"-", b"9" * 30, b"[", b"}", b"e999"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def places(value):
    """Each (container, key) within a JSON value."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def damage_json(data, rng):
    documents = [json.loads(line) for line in data.splitlines()]
    container, key = rng.choice(list(places(documents)))
    if rng.random() < 0.2:
        del container[key]
    else:
        container[key] = rng.choice(VALUES)
    return "\n".join(map(json.dumps, documents)).encode()


def damage_bytes(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.choice(BYTES) + data[at + rng.choice([0, 1, 1, 5, len(data)]) :]


def try_everything(path, rng):
    """Whatever is accepted must be sound enough to inspect, print and convert."""
    format_ = rng.choice(list(formats())) if rng.random() < 0.15 else None
    with suppress(SggError):
        report = inspect(path, format_)
        assert str(report) and json.dumps(report.as_dict(), allow_nan=False)
        for graph in report.annotations.graphs:
            assert graph.boxes.shape == (len(graph.labels), 4)
            assert np.isfinite(graph.boxes).all()
            assert ((graph.pairs >= 0) & (graph.pairs < len(graph.labels))).all()
            assert set(graph.labels) <= set(report.annotations.vocabulary.objects)
        target = rng.choice(["jsonl", "coco", "reldn", "table", "label_studio"])
        convert(path, path.parent / "out" / str(rng.random()), target, format=format_)


@pytest.mark.parametrize("write", WRITERS)
def test_damaged_files(write, tmp_path):
    path, rng = write(tmp_path), random.Random(write.__name__)
    files = sorted(
        path for path in tmp_path.iterdir() if path.is_file() and path.suffix not in (".h5", ".jpg")
    )
    for _ in range(ROUNDS):
        victim = path if path in files and rng.random() < 0.6 else rng.choice(files)
        clean = victim.read_bytes()
        damage = damage_json if ".json" in victim.name and rng.random() < 0.8 else damage_bytes
        victim.write_bytes(damage(clean, rng))
        try_everything(path, rng)
        victim.write_bytes(clean)


def test_damaged_arrays(tmp_path):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        arrays = samples.vg150_arrays([11, 12], [0, 0])
        name = rng.choice(list(arrays))
        array = arrays[name]
        array.flat[rng.randrange(array.size)] = rng.choice([-(2**31), -1, 0, 2, 9, 2**31 - 1])
        others = [array[1:], array[:0], array.T, array[0], array * np.nan, array.astype("S")]
        arrays[name] = rng.choice([array] * 8 + others)
        path = samples.vg150(tmp_path, arrays)
        if rng.random() < 0.1:
            path.write_bytes(path.read_bytes()[: rng.randrange(8, 4000)])
        try_everything(path, rng)
