"""Dictionaries, tables, GraphML and text, and the examples of docs/results.md."""

import json
import re
import shlex
import sys
from dataclasses import replace

import networkx
import pytest

from sgg_plugin import SggError, convert, from_dict, read_annotations, to_dict, to_pandas, to_text
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import write_lines
from tests.conftest import ROOT
from tests.graphs import make_graph, riders

MIXED = [
    riders(),
    riders(file_name="b.mp4", frame=0, frame_seconds=0.0),
    riders(file_name="b.mp4", frame=30, frame_seconds=1.001).select_objects([0, 1]),
    riders(file_name="b.mp4", frame=60, frame_seconds=2.002).select_objects([]),
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(MIXED, "mixed.jsonl")


def test_a_dict_is_plain_and_reads_back_unchanged():
    graph = replace(MIXED[2], object_fields={"colour": ["red", None]})
    record = to_dict(graph)
    assert record["objects"][0] == dict(
        label="person", box=[10, 5, 50, 60], score=0.9, colour="red"
    )
    assert record["relations"][0] == dict(subject=0, predicate="ride", object=1, score=0.75)
    text = json.dumps(record)
    assert to_dict(from_dict(record)) == record == json.loads(text)
    with pytest.raises(SggError, match="out of range"):
        from_dict(record | {"objects": []})


def test_pandas_tables_join_on_their_indices():
    objects, relations = to_pandas("mixed.jsonl")
    assert (len(objects), len(relations)) == (10, 8)
    last = ["b.mp4", 30, 1.001, "person", "on", "horse", 0.5, 0.9, 0.8, 0, 1]
    assert relations.iloc[-1].tolist() == last
    assert objects.iloc[-1].tolist() == ["b.mp4", 30, 1.001, 1, "horse", 0.8, 5, 40, 90, 95]
    joined = relations.merge(objects, on=["image", "frame", "object_index"])
    assert len(joined) == 8 and (joined["object"] == joined["label"]).all()
    assert to_pandas([])[1].dtypes.equals(relations.dtypes)


def test_pandas_tables_keep_further_fields():
    fields = {"attributes": [["red"]], "label": ["mine"]}
    objects, _ = to_pandas([riders(), make_graph([("cup", [0, 0, 1, 1])], object_fields=fields)])
    assert objects["attributes"].tolist() == [None] * 4 + [["red"]]
    assert objects.iloc[4][["label", "field_label"]].tolist() == ["cup", "mine"]
    assert objects["score"].isna().tolist() == [False] * 4 + [True]


def test_missing_pandas_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(SggError, match="pip install pandas"):
        to_pandas(MIXED)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_a_table_keeps_scores_and_frames(name):
    def content(graph):
        relations = sorted(zip(graph.triplets(), graph.relation_scores.tolist(), strict=True))
        scores = sorted(graph.object_scores) if graph.labels else []
        return graph.file_name, graph.frame, graph.frame_seconds, relations, scores

    assert convert("mixed.jsonl", name).losses == {}
    assert list(map(content, read_annotations(name).graphs)) == list(map(content, MIXED))


def test_a_frame_column_beside_photos_stays_a_field(tmp_path):
    rows = (
        "image,frame,subject,subject_box,predicate,object,object_box\n{},cup,0 0 5 5,on,mat,0 0 9 9"
    )
    (tmp_path / "a.csv").write_text(rows.format("a.jpg,wooden"))
    [graph] = read_annotations("a.csv").graphs
    assert (graph.frame, graph.relation_fields) == (None, {"frame": ["wooden"]})
    (tmp_path / "a.csv").write_text(rows.format("a.mp4,1.5"))
    with pytest.raises(SggError, match="line 2: a frame is a whole number"):
        read_annotations("a.csv")


def test_graphml_loads_in_networkx():
    odd = '</data>&"é'
    write_lines([*MIXED, make_graph([(f"{odd}\x01", [0, 0, 1, 1])], [(0, odd, 0)], odd)], "a.jsonl")
    assert convert("a.jsonl", "a.graphml").losses == {}
    network = networkx.read_graphml("a.graphml")
    assert network.is_directed() and (len(network), network.size()) == (11, 9)
    place = dict(image="b.mp4", frame=30, frame_seconds=1.001, x1=5, y1=40, x2=90, y2=95)
    assert network.nodes["n2_1"] == dict(
        place, labelV="Object", object=1, name="horse", object_score=0.8
    )
    edges = [
        dict(labelE=word, predicate=word, score=x) for word, x in (("ride", 0.75), ("on", 0.5))
    ]
    assert list(network["n2_0"]["n2_1"].values()) == edges
    assert network.nodes["n4_0"]["name"].strip() == network.nodes["n4_0"]["image"] == odd


def test_text_tells_stacked_objects_apart_and_claims_no_place_without_a_size():
    shelves = [("shelf", [0, 10 * row, 9, 10 * row + 5]) for row in reversed(range(12))]
    lines = to_text(make_graph(shelves, frame=3, frame_seconds=0.1)).splitlines()
    assert lines[0] == "Image: a.jpg, frame 3, at 0.10 s"
    assert lines[3] == "- shelf 1: 12th of 12 from the top, box [0, 110, 9, 115]"
    assert lines[-2:] == [
        "- shelf 12: 1st of 12 from the top, box [0, 0, 9, 5]",
        "Relations: none found",
    ]
    assert "confidence" not in to_text(riders(), scores=False)
    assert "Objects: none found" in to_text(MIXED[3])


def test_the_page(capsys, tmp_path):
    photo = replace(riders(file_name="photo.jpg").select_relations([1]), predicates=["riding"])
    cyclist = (
        [("person", [0, 0, 5, 5], 1.0), ("bicycle", [0, 3, 5, 9], 1.0)],
        [(0, "riding", 1, 0.9)],
    )
    frames = [make_graph(*cyclist, "clip.mp4", frame=n, frame_seconds=n / 10) for n in (20, 55)]
    (tmp_path / "results").mkdir()
    write_lines([photo, *frames], "results/graphs.jsonl")
    page = (ROOT / "docs/results.md").read_text().partition("## In a web handler")[0]
    names, printed = {}, ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines())
        else:
            assert code in printed
        printed = capsys.readouterr().out
    assert names["counts"]["person", "riding", "bicycle"] == 2 and names["network"].size() == 3
