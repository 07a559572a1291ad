"""Linear classifiers from a few positive examples, and many others that may hold some more.

Since the others are not all negative, a threshold comes from the positives alone: from their scores
under classifiers that did not see them.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

FOLDS, _PHOTO_FOLDS = 5, 10
_SHRINKAGE = 2.0
_HARD_NEGATIVES, _HARD_SHARE = 30, 0.7
# In standard deviations of the positives' scores: the threshold below their mean, and the slope.
_MARGIN, _SLOPE = 1.5, 3.0
_MIN_DEVIATION = 0.12  # of the mean, since a few alike photos understate how new ones vary
_USELESS_PASS_RATE = 0.5
_OPEN_LOGIT = 10.0
_LOW_QUANTILE, _LOW_LOGIT = 0.1, 1.0  # a tenth of new examples may score below this
_RECALL_WEIGHT = 4


class Linear(NamedTuple):
    """A logit of features (..., D): `weight` (D,) and a scalar `bias`."""

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return features @ self.weight + self.bias

    def state(self, prefix: str) -> dict[str, Tensor]:
        """As the weights of an `nn.Linear` named `prefix`."""
        return {f"{prefix}.weight": self.weight[None], f"{prefix}.bias": self.bias[None]}


def fit_photo_check(positives: Tensor, others: Tensor) -> Linear:
    """The logit that a photo is like `positives` (N, D), and unlike `others` (M, D).

    It is a shrunk linear discriminant, against mostly the others that are most alike: those tend to
    show the same objects. If the photos have nothing in common, it passes every photo.
    """
    centre, covariance = others.mean(dim=0), others.T.cov()
    ridge = _SHRINKAGE * covariance.diagonal().mean() * torch.eye(len(covariance))
    positives, others = positives - centre, others - centre

    def direction(examples: Tensor) -> Tensor:
        precision = torch.linalg.inv(covariance + examples.T.cov() + ridge)
        products = examples @ precision @ examples.T
        unseen = (products.sum(dim=1) - products.diagonal()) / (len(examples) - 1)
        scores = others @ (precision @ examples.mean(dim=0))
        # An other that scores like a typical example probably is one.
        scores = scores.masked_fill(scores > unseen.mean() - unseen.std(), -torch.inf)
        hard = others[scores.topk(min(_HARD_NEGATIVES, len(others))).indices]
        return precision @ (examples.mean(dim=0) - _HARD_SHARE * hard.mean(dim=0))

    folds = torch.arange(len(positives)) % _PHOTO_FOLDS
    unseen = torch.cat(
        [positives[folds == i] @ direction(positives[folds != i]) for i in folds.unique()]
    )
    deviation = unseen.std().maximum(_MIN_DEVIATION * unseen.mean().abs())
    weight, threshold = direction(positives), unseen.mean() - _MARGIN * deviation
    if (others @ weight >= threshold).float().mean() > _USELESS_PASS_RATE:
        return Linear(torch.zeros_like(weight), torch.tensor(_OPEN_LOGIT))
    return Linear(_SLOPE / deviation * weight, -_SLOPE / deviation * (threshold + centre @ weight))


def choose_shift(true_logits: Tensor, false_logits: Tensor) -> Tensor:
    """The term for the bias with the best F2 score on the examples, where a logit over 0 is shown.

    Recall counts for more than precision, since users leave some true pairs out.
    """
    most = (_LOW_LOGIT - true_logits.quantile(_LOW_QUANTILE)).clamp(min=0)
    shifts = most - torch.arange(0, 8, 0.1)
    hits, mistakes = (
        (2 * (x + shifts[:, None])).sigmoid().sum(dim=1) for x in (true_logits, false_logits)
    )
    return shifts[(hits / (_RECALL_WEIGHT * len(true_logits) + hits + mistakes)).argmax()]


def minimise(loss: Callable[[Tensor], Tensor], size: int, steps: int = 40) -> Tensor:
    """The vector (size,) with the least `loss`, by L-BFGS from zero."""
    vector = torch.zeros(size, requires_grad=True)
    optimizer = torch.optim.LBFGS([vector], max_iter=steps, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        (value := loss(vector)).backward()
        return value

    optimizer.step(closure)
    return vector.detach()
