"""What a whole pipeline's ONNX file computes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import SggError
from ...graph import Vocabulary
from ...layers.boxes import image_size
from ...layers.ranking import all_pairs
from ...modeling import OpenVocabularyDetector, ResizeIntoRange, SceneGraphModel, VerifiedScorer
from .networks import prepare_network
from .pictures import dead_leaves
from .scorer import ScorerGraph

TOP_K = 100
INT8_OWL_SIDE, INT8_DETR_SIDES, INT8_SIGLIP_SIDE, INT8_PAIRS = 672, (384, 384, 640), 192, 1000
_CHECKED_SCORES = 10


class PipelineGraph(nn.Module):
    """From an RGB photo (H, W, 3) to its objects and its `TOP_K` triplets, one a pair.

    Args:
        int8: give the networks smaller inputs, and score only the pairs of the surest boxes.
    """

    input_names = ("image",)
    output_names = ("boxes", "labels", "scores", "pairs", "predicates", "relation_scores")
    dynamic_shapes = ({0: "H", 1: "W"},)
    tolerance = 0.01  # the networks' outputs pass through half precision

    def __init__(self, model: SceneGraphModel, vocabulary: Vocabulary, int8: bool = False) -> None:
        super().__init__()
        detector, scorer = model.detector, model.scorer
        if not (
            isinstance(detector, OpenVocabularyDetector)
            and isinstance(scorer, VerifiedScorer)
            and all(isinstance(step, ResizeIntoRange) for step in model.augmentations)
        ):
            raise SggError(
                "--pipeline needs the default model, or one fine-tuned from it. "
                "Without that option, this model's scorer is exported alone"
            )
        proposer, encoders = detector.proposer, [scorer.photo_encoder]
        encoders += [detector.name_check.photo_encoder] if detector.name_check else []
        networks = [proposer.owl, proposer.detr, *encoders]
        self.networks = nn.ModuleList(map(prepare_network, networks))
        self.detector, self.scorer = detector, ScorerGraph(model, vocabulary)
        self.objects, self.max_boxes = vocabulary.objects, model.object_finder.max_boxes
        self.resizes, self.all_pairs = model.augmentations, all_pairs(self.max_boxes)
        self.max_pairs = len(self.all_pairs)
        if int8:
            proposer.owl_side = INT8_OWL_SIDE
            proposer.detr_resize = ResizeIntoRange(*INT8_DETR_SIDES)
            for encoder in encoders:
                encoder.side = INT8_SIGLIP_SIDE
            self.max_pairs = min(self.max_pairs, INT8_PAIRS)

    def forward(self, photo: Tensor) -> tuple[Tensor, ...]:
        photo = photo.permute(2, 0, 1)
        image = photo.float()
        for resize in self.resizes:
            size = resize.output_size(*image.shape[1:])
            image = F.interpolate(image[None], size, mode="bilinear", antialias=True)[0]
        features, fields = self.detector.detect_tensors(image, self.objects)
        # Boxes with a score of 0 fill the list up, which fixes the scorer's shapes.
        rows = torch.arange(self.max_boxes)
        boxes, labels, scores = (
            torch.cat([x, x.new_zeros(self.max_boxes, *x.shape[1:])])[rows]
            for x in (fields["pred_boxes"], fields["pred_classes"], fields["scores"])
        )
        scenes = self.scorer.scenes(boxes, labels, scores, image_size(image))
        scenes.features, scenes.images = {name: x[None] for name, x in features.items()}, [image]
        subject_scores, object_scores = scores[self.all_pairs].unbind(dim=1)
        bounds, surest = (subject_scores * object_scores).topk(self.max_pairs)
        pairs = self.all_pairs[surest]
        probabilities, predicates = self.scorer.score(scenes, pairs)[0].max(dim=1)
        relation_scores = probabilities * bounds
        top = relation_scores.topk(min(TOP_K, self.max_pairs)).indices
        top, keep = top[relation_scores[top] > 0], rows[scores > 0]
        boxes = boxes * (image_size(photo) / image_size(image)).tile(2)
        relations = pairs[top], predicates[top], relation_scores[top]
        return boxes[keep], labels[keep], scores[keep], *relations

    def examples(self) -> list[tuple]:
        """Seeded inputs: one to export with, then those to check the file on."""
        sizes = [(480, 640), (700, 430), (150, 333)]
        return [(torch.from_numpy(dead_leaves(seed, *size)),) for seed, size in enumerate(sizes)]

    def difference(self, outputs: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
        """The largest between two runs' best object scores, and their best triplet scores."""
        best = [
            torch.cat([F.pad(run[i], (0, _CHECKED_SCORES))[:_CHECKED_SCORES] for i in (2, 5)])
            for run in (outputs, expected)
        ]
        return float((best[0] - best[1]).abs().max())
