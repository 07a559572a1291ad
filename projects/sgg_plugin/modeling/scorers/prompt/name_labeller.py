"""Naming boxes with what pre-training learned from captions."""

from torch import Tensor

from ....structures import Scenes, translate_ids
from ...detectors.objects import BoxLabeller, Names
from .visual_relation import VisualRelationModel


class NameLabeller(BoxLabeller):
    """Gives a box the name that would be its best caption. It has no weights of its own.

    Where the detector's class is one of the names, that counts as far as the detector is sure.

    Args:
        rivals: names that compete with those asked for. Without them, asking for "dog" alone
            would make every box a dog.
    """

    def __init__(self, encoders: VisualRelationModel, rivals: Names) -> None:
        super().__init__()
        self.name_logits = encoders.name_logits  # the scorer owns the encoders
        self.rivals = rivals

    def forward(self, scenes: Scenes, names: Names) -> Tensor:
        logits = self.name_logits(scenes, tuple(dict.fromkeys(names + self.rivals)))
        opinion = translate_ids(scenes.labels, scenes.vocabulary.objects, names)[:, None]
        sureness = scenes.scores[:, None] * (opinion >= 0)
        own = logits.softmax(dim=1)[:, : len(names)] * (1 - sureness)
        return own.scatter_add(1, opinion.clamp(min=0), sureness)
