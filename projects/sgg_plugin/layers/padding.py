"""Between detectron2's boxes, concatenated over images, and batches padded to one length."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence


def pad(rows: Tensor, counts: list[int], value: float = 0.0) -> Tensor:
    """(sum of counts, ...) to (images, largest count, ...)."""
    if all(count == counts[0] for count in counts[1:]):
        return rows.unflatten(0, (len(counts), counts[0]))
    return pad_sequence(list(rows.split(counts)), batch_first=True, padding_value=value)


def pad_nonempty(rows: Tensor, counts: list[int]) -> tuple[Tensor, Tensor]:
    """`pad` of (N, D), and the lengths (images,), for layers that need a row in every image."""
    batch = pad(rows, counts)
    return F.pad(batch, (0, 0, 0, int(not len(rows)))), torch.tensor(counts).clamp(min=1)


def unpad(batch: Tensor, counts: list[int]) -> Tensor:
    """The inverse of `pad`."""
    if all(count == counts[0] for count in counts[1:]):
        return batch.flatten(0, 1)
    return torch.cat([rows[:count] for rows, count in zip(batch, counts, strict=True)])


def leading_mask(counts: list[int], batch: Tensor) -> Tensor | None:
    """(B, N), true for the first `counts[b]` rows of `batch` (B, N, ...); None if that is all."""
    length = batch.shape[1]
    if min(counts) == length:
        return None
    limits = torch.tensor(counts).to(batch.device, non_blocking=True)
    return torch.arange(length, device=batch.device) < limits[:, None]
