"""What a model of the default's design makes of a photo."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError
from ..files import PathName
from ..images import load_photo
from ..modeling import OpenVocabularyDetector, SceneGraphModel, SpecificSelector, VerifiedScorer
from ..modeling.hub import pin_revision
from ..prediction import Predictor
from ..prediction.model_input import to_model_input
from ..structures import Names
from .examples import Example


class Regions(NamedTuple):
    """N proposals. OWL-ViT's logits for a unit query vector are `embeddings @ query + biases`.

    Attributes:
        boxes: (N, 4) from 0 to 1.
        embeddings, biases: (N, D) and (N,).
    """

    boxes: Tensor
    embeddings: Tensor
    biases: Tensor


class Student:
    """A loaded model folder that can be taught.

    Args:
        cache_dir: where to keep the frozen networks' outputs, which its taught copies share.
    """

    def __init__(
        self, folder: PathName | None, cache_dir: PathName, trusted: Sequence[Any] = ()
    ) -> None:
        self.cache_dir, self.trusted = cache_dir, trusted
        self.predictor = Predictor(folder, device="cpu", trusted=trusted)
        self.model: SceneGraphModel = self.predictor.model
        detector, scorer = self.model.detector, self.model.scorer
        if not (
            isinstance(detector, OpenVocabularyDetector)
            and detector.name_check is not None
            and isinstance(scorer, VerifiedScorer)
            and isinstance(self.model.selector, SpecificSelector)
        ):
            raise InputError(
                self.predictor.folder,
                "only the default model, and those fine-tuned from it, can be taught from a few "
                "photos. Leave out --model, or train this one again on all its data and yours; "
                "docs/own-data.md shows how",
            )
        self.detector, self.scorer = detector, scorer
        for part in (detector.proposer, detector.name_check.photo_encoder, scorer.photo_encoder):
            part.cache_dir = str(cache_dir)

    @property
    def names(self) -> Names:
        """Its default objects."""
        return self.model.vocabulary.objects

    @property
    def networks(self) -> list[str]:
        """The hub names of its OWL-ViT and its SigLIP."""
        networks = self.detector.proposer.owl, self.scorer.photo_encoder
        return [pin_revision(network.name) for network in networks]

    def load_sibling(self, folder: PathName) -> "Student":
        """A folder that was taught from this one. The two share their frozen networks."""
        sibling = Student(folder, self.cache_dir, self.trusted)
        sibling.detector.proposer = self.detector.proposer
        return sibling

    def image(self, path: PathName) -> Tensor:
        """A photo as the model takes it: (3, H, W)."""
        return to_model_input(self.model, load_photo(path))["image"]

    def embeddings(self, examples: Sequence[Example]) -> Tensor:
        """SigLIP's vectors (examples, D) of whole photos."""
        return torch.stack([self.scorer.photo_encoder(self.image(x.path)) for x in examples])

    def detect(self, image: Tensor, min_score: float = 0.3, count: int | None = 20) -> Instances:
        """The likeliest objects among `names`."""
        [detections] = self.detector.detect([image], self.names).detections
        detections = detections[detections.scores > min_score][:count]
        return labelled_boxes(
            detections.image_size,
            detections.pred_boxes.tensor,
            detections.pred_classes,
            detections.scores,
        )

    def regions(self, image: Tensor, names: Names) -> Regions:
        """The proposals that suit `names` or an everyday name."""
        proposals, _ = self.detector.propose(image, names)
        width = self.detector.queries.table.shape[1]
        # The logits are linear in a unit query, so those of each axis and of zero give the terms.
        probes = F.pad(torch.eye(width), (0, 0, 0, 1))
        owl = self.detector.proposer.owl.on(image.device)
        logits = owl.class_predictor(proposals.tokens[None], probes[None])[0][0]
        return Regions(proposals.boxes, logits[:, :-1] - logits[:, -1:], logits[:, -1])


def labelled_boxes(
    size: tuple[int, int], boxes: Tensor, labels: Tensor, scores: Tensor
) -> Instances:
    """Detections in an image of `size` (height, width), in the form that `Scenes.join` takes."""
    return Instances(size, pred_boxes=Boxes(boxes), pred_classes=labels, scores=scores)


def boxes_at_size(example: Example, size: tuple[int, int]) -> Tensor:
    """The annotated boxes (N, 4) in an image of `size` (height, width)."""
    boxes = example.graph.boxes / (example.graph.size_or_extent() * 2)
    return torch.tensor(boxes * (size[::-1] * 2)).float()
