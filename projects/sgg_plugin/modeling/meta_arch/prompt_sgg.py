"""Open-vocabulary scene graphs as a detectron2 meta-architecture."""

from typing import Any

from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY

from ...errors import SggError
from ...graph import Vocabulary
from ..config import shared_arguments
from ..detectors import BoxLabeller, Detector
from ..scorer import PairScorer
from ..scorers.prompt.config import build_prompt
from ..scorers.prompt.name_labeller import NameLabeller
from ..scorers.prompt.prompts import PromptScorer
from .base import SceneGraphModel


@META_ARCH_REGISTRY.register()
class PromptSGG(SceneGraphModel):
    """A model that takes any object and predicate names at inference.

    Args:
        scorer: any that has an open vocabulary.
        labeller: names boxes whose classes the detector does not know. A prompt's pre-trained
            encoders do so by default.
        kwargs: the other arguments of `SceneGraphModel`.
    """

    @configurable
    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        detector: Detector,
        scorer: PairScorer,
        labeller: BoxLabeller | None = None,
        **kwargs: Any,
    ) -> None:
        if not scorer.open_vocabulary:
            raise SggError(f"PromptSGG needs an open vocabulary; {type(scorer).__name__} has none")
        if isinstance(scorer, PromptScorer):
            if any(parameter.requires_grad for parameter in detector.parameters()):
                raise SggError(
                    "a prompt's frozen encoders need the features that they were pre-trained on: "
                    "set model.detector.frozen=True"
                )
            scorer.encoders.image.require_features(detector)
            scorer.trained_predicates = frozenset(vocabulary.predicates)
            labeller = labeller or NameLabeller(scorer.encoders, vocabulary.objects)
        super().__init__(
            vocabulary=vocabulary, detector=detector, scorer=scorer, labeller=labeller, **kwargs
        )

    def scored_vocabulary(self, vocabulary: Vocabulary) -> Vocabulary:
        """At inference a prompt's own predicates compete with those asked for.

        Otherwise, asking for "rides" alone would have every related pair riding.
        """
        if self.training or not isinstance(self.scorer, PromptScorer):
            return vocabulary
        return vocabulary | Vocabulary(predicates=self.vocabulary.predicates)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        kwargs = shared_arguments(cfg, always_frozen=True)
        return kwargs | {"scorer": build_prompt(cfg.MODEL.PROMPT, kwargs["detector"])}
