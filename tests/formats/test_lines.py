import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgg_plugin import InputError, SggError, evaluate
from sgg_plugin.formats.lines import encode_line, read_lines, write_lines
from tests.graphs import riders

FULL = riders(
    is_crowd=np.array([False, False, True, False]),
    caption_boxes=np.array([[1.0, 2, 3, 4]]),
    captions=["zwei Männer"],
    image_id="007",
    frame=0,
    frame_seconds=0.04,
)
WITH_FIELDS = replace(
    FULL,
    object_fields={"mask": [None, {"size": [1, None]}, None, None]},
    image_fields={"source": "web"},
)
LINE = encode_line(FULL).decode()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("lines") / "graphs.jsonl"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_lines(path, **options))

    return read


@pytest.mark.parametrize("written", [FULL, WITH_FIELDS])
def test_every_field_survives(read, written):
    [graph] = read(encode_line(written))
    np.testing.assert_equal(asdict(graph), asdict(written))


def test_only_the_name_and_each_objects_box_are_required(read):
    [empty, boxed] = read('{"file_name": "a"}\n{"file_name": "b", "objects": [{"box": [1,2,3,4]}]}')
    assert (empty.width, empty.boxes.shape, empty.pairs.shape) == (None, (0, 4), (0, 2))
    assert (boxed.labels, boxed.object_scores, boxed.is_crowd) == ([""], None, None)
    [graph] = read(LINE.replace(',"score":0.9', ""))
    assert graph.object_scores.tolist() == [1, 0.8, 0.7, 0.6]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LINE,
        LINE.replace("\n", "\r\n"),
        f"\n  \r\n{LINE}\n\n",
        LINE.rstrip(),
        LINE.replace(":200", ':"200"').replace(":0.75", ':"0.75"').replace("[10.0", '["10"'),
        LINE.replace(":200", ":200.0").replace('"subject":2', '"subject":"2"'),
        LINE.replace('"horse"', '" horse "').replace("in front", "in  front"),
        LINE.replace('"iscrowd":true', '"iscrowd":1'),
    ],
    ids=["bom", "crlf", "blank", "unended", "quoted", "floats", "spaces", "crowd"],
)
def test_files_as_people_save_them(read, text):
    assert [encode_line(graph).decode() for graph in read(text)] == [LINE]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"subject":2', '"subject":4', "relation 0 has the index 4, which is out of range"),
        ('"subject":2', '"subject":-1', "index -1"),
        ('"subject":2', f'"subject":{2**63}', "out of range"),
        ('"subject":2', '"subject":1.5', r"relations\[0\]\.subject"),
        ("0.75", "NaN", "NaN, which is not finite"),
        ("0.75", "-Infinity", "Infinity, which is not finite"),
        ("0.75", '"nan"', "score of relation 1 is not finite"),
        ("0.75", "1e999", r"out of range.*score"),
        ("0.75", "null", "relation 1 has no score"),
        ("160.0", '"inf"', "box of object 3 is not finite"),
        ("160.0,", "", r"length 4.*objects\[3\]\.box"),
        ('"ride"', '" "', "predicate of relation 1 is empty"),
        ('"file_name"', '"name"', "file_name"),
        ("}]}", "}]", "whole JSON object"),
        ('"frame":0', '"deep":' + "[" * 100_000, "nested too deeply"),
        ('"objects":[', '"objects":[' + '{"box":[0,0,1,1]},' * 10_000, "limit of 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_file_and_line(read, old, new, message):
    with pytest.raises(InputError, match=rf"graphs\.jsonl, line 3: .*{message}"):
        read(LINE + "\n" + LINE.replace(old, new))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(read, encoding):
    with pytest.raises(InputError, match="line 1: the text is not UTF-8"):
        read(LINE.encode(encoding))


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr("sgg_plugin.formats.streams.MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match="longer than the limit"):
        read(LINE)


def test_dangling_relations_can_be_collected(read):
    errors = []
    [graph] = read(LINE.replace('"subject":0', '"subject":9'), on_dangling=errors.append)
    assert (graph.predicates, graph.relation_scores.tolist()) == (["in front of"], [0.25])
    assert [error.problem[:10] for error in errors] == ["relation 1", "relation 2"]


@pytest.mark.parametrize("objects", [[], [0, 1]])
def test_an_empty_prediction_has_empty_scores(read, objects):
    [graph] = read(encode_line(riders().select_objects(objects).select_relations([])))
    assert (graph.relation_scores.shape, graph.object_scores.shape) == ((0,), (len(objects),))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_lines([FULL], tmp_path / "graphs.jsonl")
    with pytest.raises(SggError, match="not finite"):
        write_lines([FULL, replace(FULL, boxes=FULL.boxes * np.nan)], tmp_path / "graphs.jsonl")
    assert [file.read_bytes().decode() for file in tmp_path.iterdir()] == [LINE]


def assert_refused_or_usable(read, content):
    try:
        graphs = read(content)
    except InputError as error:
        assert error.record.startswith("line ")
        return
    written = b"".join(map(encode_line, graphs))
    assert b"".join(map(encode_line, read(written))) == written
    try:
        report = evaluate([FULL], graphs, "openimages")
    except SggError:
        return
    assert all(0 <= value <= 100.001 for value in report.metrics.values())


def places(value):
    """Each (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(max_examples=300)
@given(place=st.integers(0, len(list(places(json.loads(LINE)))) - 1), value=any_json)
def test_fuzzed_values(read, place, value):
    record = json.loads(LINE)
    container, key = list(places(record))[place]
    container[key] = value
    assert_refused_or_usable(read, json.dumps(record))


@settings(max_examples=300)
@given(start=st.integers(0, len(LINE)), cut=st.integers(0, 9), junk=st.binary(max_size=4))
def test_fuzzed_bytes(read, start, cut, junk):
    assert_refused_or_usable(read, LINE.encode()[:start] + junk + LINE.encode()[start + cut :])
