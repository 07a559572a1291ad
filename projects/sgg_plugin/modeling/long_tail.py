"""Remedies for the long tail of rare predicates. Resampling is in `data.resampling`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

import torch
from torch import Tensor

from ..errors import SggError


@dataclass
class LongTail:
    """Trades R for mR, with any scorer. At 0, each remedy is off.

    Below, n is a predicate's count plus 1. A name without a count takes the median.

    Attributes:
        counts: from `data.count_predicates`.
        tau: logit adjustment (Menon et al., ICLR 2021). At inference, a predicate's probability is
            weighted by n ** -tau.
        balance: the same with the weight 1 + balance x mean(n) / n, which is the best choice of
            predicate for R + balance x mR.
        reweighting: in training, a related pair's cross-entropy is weighted by
            (median(n) / n) ** reweighting.
    """

    counts: Mapping[str, int] = field(default_factory=dict)
    tau: float = 0.0
    balance: float = 0.0
    reweighting: float = 0.0

    def __post_init__(self) -> None:
        if (self.tau or self.balance or self.reweighting) and not self.counts:
            raise SggError("long_tail.counts must give each predicate's number of relations")
        if not self.balance >= 0:
            raise SggError(f"long_tail.balance must be 0 or more, not {self.balance}")

    def adjust(self, logits: Tensor, predicates: Sequence[str]) -> Tensor:
        """Inference's logits (P, 1 + predicates), in favour of the rare ones."""
        if not (self.tau or self.balance):
            return logits
        rarity = (1 + fmean(self.counts.values())) / self._totals(predicates, logits.device)
        return adjust_logits(logits.float(), rarity, self.tau, self.balance)

    def label_weights(self, predicates: Sequence[str], device: torch.device) -> Tensor | None:
        """(1 + predicates,) weights of the cross-entropy, "no relation" first, if it has any."""
        if not self.reweighting:
            return None
        weights = (1 + median(self.counts.values())) / self._totals(predicates, device)
        return torch.cat([weights.new_ones(1), weights**self.reweighting])

    def _totals(self, predicates: Sequence[str], device: torch.device) -> Tensor:
        default = median(self.counts.values())
        totals = [1.0 + self.counts.get(name, default) for name in predicates]
        return torch.tensor(totals, device=device)


def adjust_logits(logits: Tensor, rarity: Tensor, tau: float = 0.0, balance: float = 0.0) -> Tensor:
    """Weight the predicates of `logits` (P, 1 + K) by their `rarity` (K,), mean(n) / n.

    Each pair keeps its chance of having any relation, or rare predicates would swamp the ranking.
    """
    unrelated, related = logits[:, :1], logits[:, 1:]
    shares = (related + tau * rarity.log() + (balance * rarity).log1p()).log_softmax(dim=1)
    return torch.cat([unrelated, shares + related.logsumexp(dim=1, keepdim=True)], dim=1)
