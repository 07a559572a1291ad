import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.config import instantiate

from sgg_plugin.data import (
    among_novel,
    count_relations,
    dataset_vocabulary,
    load_annotations,
    novel_names,
    register_scene_graphs,
    synthetic,
    with_captions,
    without_novel,
)
from sgg_plugin.errors import SggError
from sgg_plugin.graph import Vocabulary
from sgg_plugin.modeling import TinyTextEncoder
from tests.prompt_helpers import backward, quick

OBJECTS, PREDICATES = ["red square", "green disc", "blue triangle"], ["picks", "wired to"]


def triplets(dataset):
    return [triplet for graph in load_annotations(dataset).graphs for triplet in graph.triplets()]


def variant(name, **changes):
    register_scene_graphs(name, lambda: replace(load_annotations("synthetic_val"), **changes))
    return name


def test_a_seed_picks_30_percent_whatever_the_order():
    names = [f"name {number}" for number in range(150)]
    forwards = variant("names_forwards", vocabulary=Vocabulary(names, names[:50]))
    backwards = variant("names_backwards", vocabulary=Vocabulary(names[::-1]))
    novel = novel_names(forwards, "objects")
    assert (len(novel), len(novel_names(forwards, "predicates"))) == (45, 15)
    assert novel == novel_names(backwards, "objects") != novel_names(forwards, "objects", 1)


def test_the_published_split_is_read(shared):
    path = shared / "data/vocab/ovsgtr_split.json"
    assert len(novel_names("vg150_train", "objects", path)) == 45
    assert "riding" in novel_names("vg150_train", "predicates", path)


def test_a_split_that_would_withhold_nothing_is_refused(tmp_path):
    path = tmp_path / "split.json"
    with pytest.raises(SggError, match="no such split file"):
        novel_names("synthetic_val", "objects", path)
    path.write_text(json.dumps({"novel_objects": ["Sun"]}), "utf-8-sig")
    with pytest.raises(SggError, match=r"no .novel_predicates"):
        novel_names("synthetic_val", "predicates", path)
    with pytest.raises(SggError, match="lacks 1 of the novel objects: 'Sun'"):
        load_annotations(without_novel("synthetic_val", novel_names("", "objects", path)))


def test_exactly_the_base_triplets_reach_a_prior():
    base = without_novel("synthetic_val", OBJECTS, PREDICATES)
    novel = {*OBJECTS, *PREDICATES}
    assert triplets(base) == list(filter(novel.isdisjoint, triplets("synthetic_val")))
    names = dataset_vocabulary(base)
    assert novel.isdisjoint(names.objects + names.predicates)
    counted = {
        (names.objects[s], names.predicates[outcome - 1], names.objects[o]): count
        for s, o, outcome, count in count_relations(base)
        if outcome
    }
    assert counted == Counter(triplets(base))


@pytest.mark.parametrize("name", ["prompt_hard", "prompt_soft"])
def test_no_novel_name_reaches_fine_tuning(name, monkeypatch):
    read, tokenize = [], TinyTextEncoder.tokenize
    monkeypatch.setattr(
        TinyTextEncoder, "tokenize", lambda self, texts: read.extend(texts) or tokenize(self, texts)
    )
    torch.manual_seed(0)
    config = quick(name, f"dataloader.novel.predicates={PREDICATES}")
    model, batches = instantiate(config.model), iter(instantiate(config.dataloader.train))
    for _ in range(3):
        batch = next(batches)
        assert not any(len(inputs["regions"]) for inputs in batch)
        backward(model, batch)
    assert any("left of" in text for text in read) and "red disc" in read
    assert not [text for text in read for novel in OBJECTS + PREDICATES if novel in text]


def test_the_zero_shot_set_keeps_every_box_and_only_novel_pairs():
    name = among_novel("synthetic_val", OBJECTS)
    expected = [(s, k, o) for s, k, o in triplets("synthetic_val") if {s, o} <= set(OBJECTS)]
    assert triplets(name) == expected != []
    whole = {graph.file_name: graph.labels for graph in load_annotations("synthetic_val").graphs}
    assert all(graph.labels == whole[graph.file_name] for graph in load_annotations(name).graphs)


def test_captions_join_their_photo_at_its_scale():
    first, second, third = synthetic.synthetic_annotations(1, 3).graphs
    doubled = replace(second, file_name="photos/1.JPG", width=2 * second.width)
    captions = variant("some_captions", graphs=[doubled, third])
    boxes = without_novel(variant("two_photos", graphs=[first, second]))
    bare, described = load_annotations(with_captions(boxes, captions)).graphs
    assert (bare.captions, described.captions) == ([], second.captions)
    np.testing.assert_allclose(described.caption_boxes, second.caption_boxes / [2, 1, 2, 1])
    with pytest.raises(SggError, match="no caption for any photo"):
        load_annotations(with_captions(boxes, variant("other_captions", graphs=[third])))
