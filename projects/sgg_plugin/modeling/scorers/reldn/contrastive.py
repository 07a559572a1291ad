"""Graphical contrastive losses: a box's true partners must outscore its false ones by a margin."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...sampling import PairTargets, sample_pairs

NAMES = ("class_agnostic", "entity_class_aware", "predicate_aware")


def contrastive_losses(
    logits: Tensor,
    anchors: Tensor,
    labels: Tensor,
    partner_classes: Tensor,
    margin: float = 0.2,
    image_index: Tensor | None = None,
    images: int = 1,
) -> Tensor:
    """One side's three losses, unweighted and in the order of `NAMES`, averaged over images.

    Each loss groups an anchor's pairs: all together, by the partner's class, or by predicate
    (the true one of a related pair, the predicted one of an unrelated pair). A group's hinge
    compares its weakest related pair with its strongest unrelated one.

    Args:
        logits: (P, 1 + predicates).
        anchors: (P,) the box that each pair shares, numbered across images.
        labels: (P,) 0 for unrelated pairs, else 1 + the predicate.
        partner_classes: (P,) the other box's class, or -1 if it matches no true box.
        image_index: (P,), where there are several images.
    """
    related = labels > 0
    affinity = 1 - logits.float().softmax(dim=1)[:, 0]
    predicates = torch.where(related, labels, logits[:, 1:].argmax(dim=1) + 1)
    subgroups = torch.stack([torch.zeros_like(anchors), partner_classes, predicates])
    kinds = torch.arange(len(NAMES), device=anchors.device)[:, None]
    keys = ((anchors * len(NAMES) + kinds) << 24) + subgroups + 1
    groups, group = torch.unique(keys.flatten(), return_inverse=True)

    def extreme(members: Tensor, reduction: str, absent: float) -> Tensor:
        values = torch.where(members & (subgroups >= 0), affinity, absent).flatten()
        return values.new_full(groups.shape, absent).scatter_reduce(0, group, values, reduction)

    gap = extreme(related, "amin", torch.inf) - extreme(~related, "amax", -torch.inf)
    hinges = (margin - gap).relu()  # the gap of a group that lacks either kind is infinite

    image_index = torch.zeros_like(anchors) if image_index is None else image_index
    slots = groups.scatter(0, group, (kinds * images + image_index).flatten())
    totals = hinges.new_zeros(len(NAMES) * images).index_add(0, slots, hinges)
    counts = torch.ones_like(totals).index_add(0, slots, gap.isfinite().float())
    return (totals / counts).view(len(NAMES), images).mean(dim=1)


@dataclass
class ContrastiveLosses:
    """The three losses on the subject's side plus the object's.

    Attributes:
        weights: in the order of `NAMES`.
        pairs: related pairs an image and side, and as many unrelated ones.
    """

    weights: Sequence[float] = (1.0, 0.5, 0.1)
    margin: float = 0.2
    pairs: int = 128

    def sample(self, targets: PairTargets) -> list[Tensor]:
        """A (B, N, N) mask a side. Negatives of a true subject and a true object come first."""
        related = targets.labels > 0
        role_masks = targets.is_subject[:, :, None], targets.is_object[:, None]
        return [
            sample_pairs(targets.eligible & related, self.pairs)
            | sample_pairs(targets.eligible & ~related & anchor, self.pairs, first=partner)
            for anchor, partner in (role_masks, role_masks[::-1])
        ]

    def __call__(
        self,
        logits: Tensor,
        box_classes: Tensor,
        targets: PairTargets,
        index: tuple[Tensor, ...],
        samples: Sequence[Tensor],
    ) -> dict[str, Tensor]:
        """The three weighted losses, by name.

        Args:
            logits: (P, 1 + predicates) for the pairs at `index`, which include both `samples`.
            box_classes: (N,) the classes of the boxes in `Scenes`.
        """
        total = logits.new_zeros(len(NAMES), dtype=torch.float)
        for side, is_partner in enumerate([targets.is_object, targets.is_subject]):
            rows = samples[side][index].nonzero()[:, 0]
            image, *box_rows = side_index = tuple(positions[rows] for positions in index)
            anchors, partners = box_rows[side], box_rows[1 - side]
            starts = targets.starts[image]
            total = total + contrastive_losses(
                logits.index_select(0, rows),
                starts + anchors,
                targets.labels[side_index],
                box_classes[starts + partners].where(is_partner[image, partners], -1),
                self.margin,
                image,
                len(targets.starts),
            )
        return {
            f"loss_{name}": loss * weight
            for name, loss, weight in zip(NAMES, total, self.weights, strict=True)
        }
