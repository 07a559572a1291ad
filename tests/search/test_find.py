import json
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgg_plugin import InputError, SggError, convert, find
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import write_lines
from tests.graphs import make_graph, riders


def scene(name, labels, *relations, **fields):
    objects = [(label, [row, 0, row + 9, 9], 0.9) for row, label in enumerate(labels.split(","))]
    return make_graph(objects, relations, name, **fields)


SCENES = [
    scene("safe", "person,bicycle,helmet", (0, "riding", 1, 0.8), (0, "wearing", 2, 0.4)),
    scene("mixed", "person,person,horse,helmet", (0, "ride", 2, 0.6), (1, "wearing", 3, 0.7)),
    scene("lunch", "Person,dining_table,tv", (0, "sitting at", 1, 0.5), (0, "watching", 2, 0.3)),
    scene("street", "no parking sign,pole", (0, "and", 1, 0.2)),
    make_graph([], [], "empty"),
]


@pytest.fixture
def results(tmp_path):
    write_lines(SCENES, tmp_path / "graphs.jsonl")
    return tmp_path


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("person riding *", {"safe": 0.8, "mixed": 0.6}),
        ("A person RIDES", {"safe": 0.8, "mixed": 0.6}),
        ("* * helmet", {"mixed": 0.7, "safe": 0.4}),
        ("helmet wearing person", {}),
        ("person sits at the dining table", {"lunch": 0.5}),
        ("dining table", {"lunch": 0.9}),
        ("person riding horse | tv", {"mixed": 0.6}),
        ('person "sitting at"|riding horse|dining_table', {"mixed": 0.6, "lunch": 0.5}),
        ("person riding * and wearing helmet", {"safe": 0.4}),
        ("person riding *, person wearing helmet", {"mixed": 0.6, "safe": 0.4}),
        ("a person with no `wearing helmet`", {"lunch": 0.9, "mixed": 0.9}),
        ("person riding * and not wearing helmet", {"mixed": 0.6}),
        ("person riding * without a helmet", {"mixed": 0.6}),
        ("person sitting at * without watch", {"lunch": 0.5}),
        ("person sitting at * not watching", {}),
        ("person, no person not wearing helmet", {"safe": 0.9}),
        ("no person", {"empty": 1, "street": 1}),
        ('"no parking sign" "and" pole', {"street": 0.2}),
    ],
)
def test_queries(results, query, expected):
    for source in (results, SCENES):
        assert [(x.file_name, x.score) for x in find(source, query)] == list(expected.items())


@settings(max_examples=100)
@given(
    labels=st.lists(st.sampled_from(["man", "top hat"]), min_size=3, max_size=3),
    relations=st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from(["on", "on top of"]),
            st.integers(0, 2),
            st.floats(0, 1),
        ),
        max_size=6,
    ),
    min_score=st.sampled_from([0, 0.5]),
)
def test_a_negation_agrees_with_its_definition(labels, relations, min_score):
    kept = [(s, p, labels[o], score) for s, p, o, score in relations if score >= min_score]
    excluded = {s for s, p, label, _ in kept if (p, label) == ("on", "top hat")}
    scores = [
        score
        for s, p, _, score in kept
        if (labels[s], p) == ("man", "on top of") and s not in excluded
    ]
    graph = scene("a", ",".join(labels), *relations)
    matches = find(graph, "man on top of * not on top hat", min_score=min_score)
    assert [match.score for match in matches] == sorted(scores)[-1:]


def test_a_match_names_its_objects():
    [match] = find(SCENES, "person wearing helmet, horse")
    assert (match.objects, match.relations) == ((2,), (1,))
    assert str(match) == "0.70  mixed  horse; person 2 - wearing - helmet"


def test_annotations_in_another_format_score_one(tmp_path):
    write_lines([replace(riders(), object_scores=None, relation_scores=None)], tmp_path / "a.jsonl")
    convert(tmp_path / "a.jsonl", tmp_path / "a.csv")
    assert [match.score for match in find(tmp_path / "a.csv", "person riding horse")] == [1]


def clip(scores, has_times=True):
    """Every fifth frame of ten a second, in reverse order."""
    return [
        scene(
            "a.mp4",
            "person,cup",
            *[(0, "holding", 1, score)] * bool(score),
            frame=5 * step,
            frame_seconds=step / 2 if has_times else None,
        )
        for step, score in enumerate(scores)
    ][::-1]


def test_a_video_gives_spans(tmp_path):
    write_lines(clip([0, 0.5, 0.6, 0, 0.9, 0, 0, 0.3]), tmp_path / "graphs.jsonl")

    def spans(**options):
        matches = find(tmp_path, "person holding cup", **options)
        return [(x.seconds, x.frames, x.score, x.graph.frame) for x in matches]

    last = ((3.5, 3.5), (35, 35), 0.3, 35)
    assert spans() == [((2, 2), (20, 20), 0.9, 20), ((0.5, 1), (5, 10), 0.6, 10), last]
    assert spans(max_gap=1) == [((0.5, 2), (5, 20), 0.9, 20), last]


def test_a_video_without_times_gives_frames():
    [match] = find(clip([0.5, 0.6], has_times=False), "person holding cup")
    assert str(match) == "0.60  a.mp4, frames 0 to 5  person - holding - cup"


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ("person not wearing helmt", "'wearing helmt' rules nothing out. Similar names: helmet"),
        ("person riding Pferd", "No graph has the word 'pferd'. A search knows only"),
        ("person sitting at|riding *", "double quotes"),
        ("riding", "the order is subject, predicate, object"),
    ],
)
def test_words_that_cannot_match_are_explained(results, caplog, query, hint):
    find(results, "helmet riding tv")
    assert not caplog.text
    find(results, query)
    assert hint in caplog.text


@pytest.mark.parametrize(
    "query", ["", "no", "person not", "and on *", "dog,", '"dog', "dog not not on *", "dog " * 61]
)
def test_bad_queries_are_refused(query):
    with pytest.raises(SggError, match="query"):
        find(SCENES, query)


def test_a_bad_line_is_named(results):
    with (results / "graphs.jsonl").open("a") as file:
        file.write('{"file_name": "cut\n')
    with pytest.raises(InputError, match="line 6"):
        find(results, "unicorn")


def test_the_command(tmp_path, capsys):
    write_lines([*clip([0.5, 0, 0.6]), scene("\x1b[2J.jpg", "cup")], tmp_path / "graphs.jsonl")

    def printed(*arguments):
        assert main(["find", str(tmp_path), *arguments]) == 0
        return capsys.readouterr().out.splitlines()

    assert printed("cup") == ["0.90   [2J.jpg  cup", "0.90  a.mp4, 0.00 to 1.00 s  cup"]
    assert printed("* holding", "--files") == ["a.mp4"]
    [best] = map(json.loads, printed("* holding", "--json", "--top-k", "1"))
    assert (best["seconds"], best["frame"], best["relations"]) == ([1, 1], 10, [0])
    assert main(["find", str(tmp_path / "missing"), "cup"]) == 1
    assert "missing" in capsys.readouterr().err


def test_it_imports_no_torch(results):
    script = (
        "import sys; from sgg_plugin.cli import main;"
        f"assert main(['find', {str(results)!r}, 'horse']) == 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
