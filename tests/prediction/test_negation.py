import pytest

from sgg_plugin import SggError, Vocabulary
from sgg_plugin.graph.negation import refuse_negations

TRAINED = Vocabulary(["person", "no helmet"], ["riding", "no_interaction"])


@pytest.mark.parametrize(
    "name",
    [
        *("not riding", "NOT riding", "is not on", "not_riding", "not-riding", "notRiding"),
        *("isn't on", "doesn\u2019t hold", "doesnt hold", "cannot reach", "never touches"),
        *("no longer on", "has no", "without", "w/o", "non-touching", "nonoverlapping", "lacks"),
        *("neither on nor in", "nowhere near", "fails to catch", "unattached to", "!riding"),
        *("no contact with", "reitet nicht", "没有骑"),
    ],
)
def test_negated_predicates_are_refused(name):
    with pytest.raises(SggError, match=r"the predicate .* is a negation"):
        refuse_negations(None, ["on", name], TRAINED)


@pytest.mark.parametrize("name", ["not a dog", "NO-Hardhat", "man without hat", "non-person"])
def test_negated_objects_are_refused(name):
    with pytest.raises(SggError, match=r"the object .* is a negation"):
        refuse_negations([name], None, TRAINED)


def test_trained_names_and_look_alikes_pass():
    objects = ["no helmet", "notebook", "no parking sign", "do not enter sign", "forget-me-not"]
    objects += ["knot", "nose", "piano", "cannon", "no. 2 pencil", "non-stick pan", "donut", "ant"]
    predicates = ["no_interaction", "noticing", "north of", "under", "unloading", "in front of"]
    predicates += ["knotted to", "within", "want", "singing to", "passing", "nodding at", "骑"]
    assert refuse_negations(objects, predicates, TRAINED) is None
