"""Open-vocabulary scene graphs as a detectron2 meta-architecture."""

from typing import Any

from detectron2.modeling import META_ARCH_REGISTRY

from ...errors import SggError
from ..scorer import PairScorer
from .base import SceneGraphModel
from .objects import BoxLabeller


@META_ARCH_REGISTRY.register()
class PromptSGG(SceneGraphModel):
    """Takes object and predicate names at inference, whichever it was trained on.

    Args:
        scorer: any that has an open vocabulary.
        labeller: names boxes whose classes the detector does not know.
        shared: the other arguments of `SceneGraphModel`.
    """

    def __init__(
        self, *, scorer: PairScorer, labeller: BoxLabeller | None = None, **shared: Any
    ) -> None:
        if not scorer.open_vocabulary:
            raise SggError(f"PromptSGG needs an open vocabulary; {type(scorer).__name__} has none")
        super().__init__(scorer=scorer, labeller=labeller, **shared)
