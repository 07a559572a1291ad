"""The training loops of the default model's small parts."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn


def minimise(
    module: nn.Module,
    losses: Iterable[Tensor],
    steps: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """Take one AdamW step for each of the `steps` losses, which are computed as they are read."""
    optimizer = torch.optim.AdamW(
        module.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, steps, pct_start=0.15)
    module.train()
    for loss in losses:
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(module.parameters(), 5)
        optimizer.step()
        schedule.step()
    module.eval()


def fit(module: nn.Module, compute_loss: Callable[[], Tensor]) -> None:
    """Fit a few weights to convergence, on all the data at once."""
    optimizer = torch.optim.LBFGS(module.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        (loss := compute_loss()).backward()
        return loss

    optimizer.step(closure)
