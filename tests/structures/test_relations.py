import torch
from detectron2.structures import Boxes, Instances
from hypothesis import given
from hypothesis import strategies as st

from sgg_plugin import Vocabulary
from sgg_plugin.structures import Relations, to_scene_graph, translate_ids

rows = st.integers(0, 5)


@given(st.lists(st.tuples(rows, rows)), st.lists(rows, unique=True))
def test_relations_follow_their_boxes(pairs, kept):
    relations = Relations(torch.tensor(pairs).long().view(-1, 2), torch.arange(len(pairs)))
    left = relations.among(torch.tensor(kept).long())
    expected = [(s, o, row) for row, (s, o) in enumerate(pairs) if s in kept and o in kept]
    found = zip(left.pairs.tolist(), left.predicates.tolist(), strict=True)
    assert [(kept[s], kept[o], row) for (s, o), row in found] == expected


def test_a_mask_selects_as_its_rows_do():
    relations = Relations(torch.tensor([[0, 2], [1, 2]]), torch.tensor([7, 8]), torch.rand(2))
    left = relations.among(torch.tensor([False, True, True]))
    assert (left.pairs.tolist(), left.scores.tolist()) == ([[0, 1]], relations.scores[1:].tolist())


def test_ids_are_translated_by_name():
    ids = torch.tensor([0, 1, 2, -1])
    assert translate_ids(ids, ("a", "b", "c"), ("c", "a")).tolist() == [1, -1, 0, -1]


def test_further_fields_follow_selection_joining_and_conversion():
    relations = Relations(torch.tensor([[0, 2], [1, 2]]), torch.tensor([0, 0]), torch.ones(2))
    relations.source, relations.weights = ["a", "b"], torch.tensor([0.25, 0.5])
    kept = Relations.cat([relations, relations[1:]]).to("cpu").among(torch.tensor([1, 2]))
    assert (kept.source, kept.weights.tolist()) == (["b", "b"], [0.5, 0.5])
    fields = dict(pred_classes=torch.tensor([0, 0]), scores=torch.ones(2))
    instances = Instances((9, 9), pred_boxes=Boxes(torch.zeros(2, 4)), **fields)
    output = dict(instances=instances, relations=kept, vocabulary=Vocabulary("x", "y"))
    assert to_scene_graph({}, output).select_relations([0]).relation_fields["source"] == ["b"]
