"""The few-shot classifiers, on features whose truth is known."""

import pytest
import torch
from torch.nn import functional as F

from sgg_plugin.finetuning.fitting import choose_shift, fit_photo_check
from sgg_plugin.finetuning.objects import fit_query
from sgg_plugin.finetuning.predicates import fit_layout

WIDTH = 32


def cloud(count, **means):
    """Unit noise around a point, such as `x0=5`."""
    points = torch.randn(count, WIDTH)
    for axis, mean in means.items():
        points[:, int(axis[1:])] += mean
    return points


def share(logits):
    return (logits > 0).float().mean().item()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unlabelled_positives", [0, 15])
def test_the_photo_check_tells_an_action_from_its_objects(seed, unlabelled_positives):
    torch.manual_seed(seed)
    action, same_objects = dict(x0=8, x1=3), dict(x0=8, x1=-3)
    others = [cloud(600), cloud(30, **same_objects), cloud(unlabelled_positives, **action)]
    check = fit_photo_check(cloud(30, **action), torch.cat(others))
    assert share(check(cloud(500, **action))) > 0.7
    assert share(check(cloud(500, **same_objects))) < 0.05
    assert share(check(cloud(500))) < 0.1


def test_photos_with_nothing_in_common_pass_every_photo():
    torch.manual_seed(0)
    assert fit_photo_check(cloud(30), cloud(600))(cloud(500)).sigmoid().min() > 0.99


def test_a_layout_is_learned_in_the_features_own_units():
    torch.manual_seed(0)
    scale, offset = torch.rand(WIDTH) * 9 + 1, torch.randn(WIDTH) * 20
    true, false = (cloud(530, x3=mean) * scale + offset for mean in (5, 0))
    layout, unseen = fit_layout(true[:30].split(1), false[:300])
    assert share(layout(true[30:])) > 0.9 > 0.05 > share(layout(false[300:]))
    assert unseen.mean() < layout(true[:30]).mean()


def test_the_threshold_rises_where_wrong_pairs_would_flood_the_graph():
    true_logits = torch.linspace(-2, 4, 30)
    assert share(true_logits + choose_shift(true_logits, torch.empty(0))) > 0.9
    shift = choose_shift(true_logits, torch.full([900], -1.0))
    assert shift < 0.5 and share(true_logits + shift) > 0.3


def test_a_query_finds_objects_that_no_name_does():
    torch.manual_seed(0)
    names = F.normalize(cloud(20))

    def regions(count, **means):
        return F.pad(20 * F.normalize(cloud(count, **means)), (0, 1), value=-12)

    with_a_bad_proposal = [torch.cat([regions(1), regions(1, x0=9)]) for _ in range(30)]
    query, _ = fit_query(names, with_a_bad_proposal, regions(900), torch.full([900], 0.03))
    objects, others = regions(300, x0=9), regions(900)
    assert query.norm() == pytest.approx(1)
    assert share(objects @ F.pad(names, (0, 1), value=1).T) < 0.05
    assert share(objects @ F.pad(query, (0, 1), value=1)) > 0.8
    assert share(others @ F.pad(query, (0, 1), value=1)) < 0.01
