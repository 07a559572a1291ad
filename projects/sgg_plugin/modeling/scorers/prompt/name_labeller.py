"""Naming boxes with what pre-training learned from captions."""

from torch import Tensor

from ....structures import Names, Scenes, translate_ids
from ...detectors import BoxLabeller
from .visual_relation import VisualRelationModel


class NameLabeller(BoxLabeller):
    """Gives a box the name that would be its best caption. It has no weights of its own.

    A detector's class that is among the names is mixed in, weighted by its score.

    Args:
        distractors: names that compete with those asked for. Without them, asking for "dog" alone
            would make every box a dog.
    """

    def __init__(self, encoders: VisualRelationModel, distractors: Names) -> None:
        super().__init__()
        self.name_logits = encoders.name_logits  # the scorer owns the encoders
        self.distractors = distractors

    def forward(self, scenes: Scenes, names: Names) -> Tensor:
        logits = self.name_logits(scenes, tuple(dict.fromkeys(names + self.distractors)))
        labels = translate_ids(scenes.labels, scenes.vocabulary.objects, names)[:, None]
        weights = scenes.scores[:, None] * (labels >= 0)
        probabilities = logits.softmax(dim=1)[:, : len(names)] * (1 - weights)
        return probabilities.scatter_add(1, labels.clamp(min=0), weights)
