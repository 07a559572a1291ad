import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baselines.reldn import top_triplets
from sgg_plugin.layers.ranking import TripletRanker, all_pairs


def triplets(relations):
    return [
        tuple(row)
        for row in torch.cat([relations.pairs, relations.predicates[:, None]], 1).tolist()
    ]


def problem(seed, count):
    torch.manual_seed(seed)
    table = torch.randn(count, count, 6, dtype=torch.double).mul(3).softmax(dim=2)[..., 1:]
    return all_pairs(count), torch.rand(count).double() ** 4, lambda pairs: table[pairs.unbind(1)]


@given(st.integers(0, 999), st.integers(0, 25), st.integers(1, 30), st.sampled_from([2, 16, 1024]))
def test_pruning_keeps_the_top_k_under_every_limit(seed, count, top_k, chunk_size):
    pairs, scores, probabilities = problem(seed, count)
    ranked = TripletRanker(top_k, (1, 2, None), chunk_size)(pairs, scores, probabilities)
    expected = {
        tuple(row)
        for limit in (1, 2, 5)
        for row in top_triplets(pairs, scores, probabilities(pairs), top_k, limit)[0].tolist()
    }
    assert sorted(triplets(ranked)) == sorted(expected)
    assert (ranked.scores.diff() <= 0).all()


def test_hopeless_pairs_are_never_scored_and_chunks_are_bounded():
    pairs, scores, probabilities = problem(0, 100)
    sizes = []

    def counted(chunk):
        sizes.append(len(chunk))
        return probabilities(chunk)

    TripletRanker(100, chunk_size=256)(pairs, scores, counted)
    assert max(sizes) <= 256
    assert sum(sizes) < len(pairs) / 5


def test_every_pair_can_be_kept():
    pairs, scores, probabilities = problem(0, 12)
    ranked = TripletRanker(5, [1], 16)(pairs, scores, probabilities, every_pair=True)
    expected, _ = top_triplets(pairs, scores, probabilities(pairs), len(pairs))
    assert triplets(ranked) == [tuple(row) for row in expected.tolist()]
