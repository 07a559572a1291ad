"""Relations under another key, and relations that may refer to ids or to positions."""

import json

import pytest

from sgg_plugin import InputError, convert, inspect, read_annotations
from sgg_plugin.formats.lines import read_lines
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, save, triplets_by_image


def renamed(path, old, new):
    return save(path, path.read_text().replace(f'"{old}"', f'"{new}"'))


@pytest.mark.parametrize(
    ("write", "key"),
    [(samples.jsonl, "relations"), (samples.coco, "rel_annotations"), (samples.gqa, "relations")],
)
def test_relationships_are_relations(write, key, tmp_path):
    path = renamed(write(tmp_path), key, "relationships")
    assert triplets_by_image(read_annotations(path)) == EXPECTED


def test_coco_relations_may_name_their_predicate(tmp_path):
    def change(content):
        del content["rel_categories"]
        for relation in content["rel_annotations"]:
            relation["predicate"] = samples.PREDICATES[relation.pop("predicate_id")]

    assert triplets_by_image(read_annotations(edit(samples.coco(tmp_path), change))) == EXPECTED


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (samples.jsonl, "relations", "connections"),
        (samples.jsonl, "relations", "Relations"),
        (samples.jsonl, "objects", "things"),
        (samples.coco, "rel_annotations", "connections"),
        (samples.psg, "relations", "triplets"),
        (samples.psg, "relations", "edges"),
        (samples.visual_genome_graphs, "relationships", "relations"),
    ],
)
def test_another_key_is_named(write, old, new, tmp_path):
    with pytest.raises(InputError, match=f"'{new}' seems to hold"):
        read_annotations(renamed(write(tmp_path), old, new))


@pytest.mark.parametrize(
    ("further", "in_object"),
    [
        ({"relations": [], "facts": [[0, "on", 0]]}, {}),
        ({"facts": [["cat", "on", "mat"]]}, {}),
        ({"graph": {"facts": [{"from": 0, "to": 0, "type": "on"}]}}, {}),
        ({}, {"relations": [{"name": "on", "object": 0}]}),
    ],
)
def test_relations_in_other_places_are_refused(further, in_object, tmp_path):
    line = {"file_name": "a.jpg", "objects": [{"box": [1, 2, 3, 4], **in_object}], **further}
    with pytest.raises(InputError, match="seems to hold"):
        read_annotations(save(tmp_path / "a.jsonl", line))


def test_other_lists_are_no_relations(tmp_path):
    further = {"links": ["a.html"], "colours": [[1, 2, 3]], "rel_path": "x", "tags": [{"id": 1}]}
    [graph] = read_annotations(save(tmp_path / "a.jsonl", {"file_name": "a", **further})).graphs
    assert graph.image_fields == further


def with_ids(folder, ids, *lines, **keys):
    """A line for each (subject, object) pair, among a cat, a mat and a hat that have these ids."""
    objects = [
        {"id": object_id, "label": label, "box": [1, 2, 300, 400]}
        for object_id, label in zip(ids, ["cat", "mat", "hat"], strict=True)
    ]
    records = [
        {
            "file_name": f"{number}.jpg",
            "objects": objects,
            "relations": [{"subject": subject, "predicate": "on", "object": object_}],
            **keys,
        }
        for number, (subject, object_) in enumerate(lines)
    ]
    return save(folder / "a.jsonl", "\n".join(map(json.dumps, records)))


@pytest.mark.parametrize(
    ("ids", "lines", "keys"),
    [
        ([0, 1, 2], [(0, 1)], {}),
        ([70, 71, 72], [(70, 71)], {}),
        ([70, 71, 72], [(0, 1)], {}),
        (["c", "m", "h"], [("c", "m")], {}),
        ([1, 2, 3], [(1, 2), (3, 1)], {}),  # 3 is no position, which settles the first line too
        ([1, 2, 3], [(0, 1), (1, 2)], {}),
        ([2, 0, 1], [(2, 0)], {"relations_refer_to": "id"}),
        ([2, 0, 1], [(0, 1)], {"relations_refer_to": "position"}),
    ],
)
def test_ids_and_positions_give_the_right_triplet(ids, lines, keys, tmp_path):
    path = with_ids(tmp_path, ids, *lines, **keys)
    convert(path, tmp_path / "out.jsonl")
    for graph in (next(read_lines(path)), next(read_lines(tmp_path / "out.jsonl"))):
        assert (graph.triplets(), graph.object_fields) == ([("cat", "on", "mat")], {"id": ids})


@pytest.mark.parametrize(
    ("ids", "lines"), [([1, 2, 3], [(1, 2)]), ([2, 0, 1], [(2, 0)]), ([1, 2, 3], [(0, 1), (3, 1)])]
)
def test_a_file_that_could_mean_either_is_refused(ids, lines, tmp_path):
    with pytest.raises(
        InputError, match=r"line 1: .*ids are not their positions.*relations_refer_to"
    ):
        inspect(with_ids(tmp_path, ids, *lines))


@pytest.mark.parametrize("key", ["ID", "obj_id", "objectId", "index"])
def test_ids_under_other_keys_count_too(key, tmp_path):
    path = renamed(with_ids(tmp_path, [1, 2, 3], (1, 2), (3, 1)), "id", key)
    assert next(read_lines(path)).triplets() == [("cat", "on", "mat")]


def test_an_id_of_no_object_is_not_taken_for_a_position(tmp_path):
    with pytest.raises(
        InputError, match="line 2: the object of relation 0 is 1, which is the id of no"
    ):
        read_annotations(with_ids(tmp_path, [70, 71, 72], (70, 71), (70, 1)))
