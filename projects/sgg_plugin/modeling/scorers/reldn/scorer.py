"""RelDN's pair scorer."""

from functools import reduce
from operator import add, or_

from torch import Tensor

from ....errors import SggError
from ....structures import Scenes
from ...sampling import PairTargets
from ...scorer import BoxDescriptions, PairScorer, PairScores, mean_cross_entropy
from .contrastive import ContrastiveLosses
from .semantic import SemanticModule
from .spatial import SpatialModule
from .visual import VisualModule


class RelDNScorer(PairScorer):
    """Adds up the logits of the modules that it has. Features are the last such module's."""

    def __init__(
        self,
        semantic: SemanticModule | None,
        spatial: SpatialModule | None,
        visual: VisualModule | None,
        contrastive: ContrastiveLosses | None,
    ) -> None:
        super().__init__()
        if semantic is None and spatial is None and visual is None:
            raise SggError("RelDN needs at least one of semantic, spatial, visual and skip")
        self.semantic, self.spatial, self.visual = semantic, spatial, visual
        self.contrastive = contrastive
        self.reads_pixels = visual is not None

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        if self.visual is None:
            return super().describe_boxes(scenes)
        return self.visual.describe_boxes(scenes)

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        terms = []
        if self.semantic is not None:
            prior = self.semantic(scenes.matched_labels[pairs])
            terms.append(PairScores(prior, prior))
        if self.spatial is not None:
            terms.append(self.spatial(scenes, pairs))
        if self.visual is not None:
            terms.append(self.visual(scenes, boxes, pairs))
        return PairScores(reduce(add, (term.logits for term in terms)), terms[-1].features)

    def losses(self, scenes: Scenes, targets: PairTargets, sample: Tensor) -> dict[str, Tensor]:
        if self.contrastive is None:
            return super().losses(scenes, targets, sample)
        sides = self.contrastive.sample(targets)
        # The three samples overlap, so each pair in any of them is scored once.
        pairs, index = targets.gather(reduce(or_, sides, sample))
        logits = self(scenes, self.describe_boxes(scenes), pairs).logits
        rows = sample[index].nonzero()[:, 0]
        labels = targets.labels[index][rows]
        loss = mean_cross_entropy(logits.index_select(0, rows), labels, targets.label_weights)
        return {"loss_predicate": loss} | self.contrastive(
            logits, scenes.matched_labels, targets, index, sides
        )
