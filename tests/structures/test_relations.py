import torch
from hypothesis import given
from hypothesis import strategies as st

from sgg_plugin.structures import Relations, translate_ids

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
