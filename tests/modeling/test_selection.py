import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgg_plugin.modeling import SpecificSelector
from tests.graphs import make_graph

BOX = [0, 0, 10, 10]
SELECTOR = SpecificSelector(top_k=3, min_score=0.3, generality={"on": 0.5})


def selected(relations, labels=("person", "horse", "cup", "cup")):
    relations = sorted(relations, key=lambda relation: -relation[3])
    graph = SELECTOR(make_graph([(label, BOX, 0.99) for label in labels], relations))
    subjects, objects = graph.pairs.T.tolist()
    return list(zip(subjects, graph.predicates, objects, graph.relation_scores, strict=True))


def test_a_specific_word_is_shown_with_its_own_score_or_not_at_all():
    assert selected([(0, "on", 1, 0.9), (0, "riding", 1, 0.5)]) == [(0, "riding", 1, 0.5)]
    assert selected([(0, "on", 1, 0.9), (0, "riding", 1, 0.4)]) == [(0, "on", 1, 0.9)]
    assert selected([(0, "on", 1, 0.4), (0, "riding", 1, 0.25)]) == [(0, "on", 1, 0.4)]


def test_a_second_cup_stays():
    relations = [(0, "holding", 2, 0.99), (0, "holding", 3, 0.98)]
    assert selected(relations) == relations


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 3), st.sampled_from(["on", "riding", "near"]), st.integers(0, 3)),
        st.floats(0, 1),
        min_size=1,
    )
)
def test_it_only_selects(scores):
    relations = [(*triplet, score) for triplet, score in scores.items()]
    result = selected(relations)
    confident_pairs = {frozenset((s, o)) for s, _, o, score in relations if score >= 0.3}
    assert set(result) <= set(relations)
    assert len({frozenset((s, o)) for s, _, o, _ in result}) == len(result)
    assert len(result) == min(3, len(confident_pairs))
    assert (np.diff([score for *_, score in result]) <= 0).all()


def test_a_photo_without_a_confident_triplet_shows_its_best_unless_the_user_sets_a_limit():
    objects = [(label, BOX, 0.9) for label in "abc"]
    selector = SpecificSelector(min_score=0.4, min_best_score=0.1)
    for best, expected in ((0.2, [0.2]), (0.09, [])):
        ranking = make_graph(objects, [(0, "on", 1, best), (0, "on", 2, 0.08)])
        assert selector(ranking).relation_scores.tolist() == expected
        assert not selector.with_limits(8, 0.3)(ranking).predicates
