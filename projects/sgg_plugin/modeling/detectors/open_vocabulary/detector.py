"""The open-vocabulary detector behind the `Detector` interface."""

from collections.abc import Mapping, Sequence

import torch
from detectron2.layers import ShapeSpec
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from ....structures import Names
from ...text import WordVectors
from ...weights import read_checkpoint
from ..base import Detector, DetectorOutput
from .head import DetectionHead
from .proposals import COCO_IDS, STRIDE, TOKEN_WIDTH, OwlTextEncoder, Proposals, Proposer

SYNONYM_COSINE, SYNONYM_IOU, SAME_BOX_IOU = 0.45, 0.7, 0.92


class OpenVocabularyDetector(Detector):
    """Finds any names. A score is the probability that the box is the first to match an object.

    Its feature map is OWL-ViT's patch tokens. It is frozen while a scorer trains.

    Args:
        names: everyday names, which it finds by default. Their text vectors are saved with it.
        coco_names: for a name outside COCO, the class whose DETR boxes count for it.
        weights: a model folder whose detector is of this class, to take the trained head from.
        cache_dir: where to keep the frozen networks' outputs.
    """

    TRAINING_ONLY = ("weights", "cache_dir")
    HUB_NAMES = ("owl", "detr")
    frozen = True
    open_vocabulary = True

    def __init__(
        self,
        names: Sequence[str],
        coco_names: Mapping[str, str] | None = None,
        owl: str = "google/owlvit-base-patch32",
        detr: str = "facebook/detr-resnet-50",
        score_threshold: float = 0.02,
        weights: str | None = None,
        cache_dir: str | None = None,
    ) -> None:
        super().__init__()
        self._names, self.coco_names = tuple(names), dict(coco_names or {})
        self.score_threshold = score_threshold
        self.proposer = Proposer(owl, detr, cache_dir)
        self.queries = WordVectors(OwlTextEncoder(self.proposer.owl), names)
        self.head = DetectionHead().requires_grad_(False).eval()
        if weights is not None:
            state = read_checkpoint(weights)["model"]
            self.load_state_dict({name: state[f"detector.{name}"] for name in self.state_dict()})

    @property
    def names(self) -> Names:
        return self._names

    def output_shape(self) -> dict[str, ShapeSpec]:
        return {"tokens": ShapeSpec(channels=TOKEN_WIDTH, stride=STRIDE)}

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        return self.detect(images, self.names)

    @torch.no_grad()
    def detect(
        self, images: Sequence[Tensor], names: Names, targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        maps, detections = [], []
        for image in images:
            proposals, grid = self.propose(image, names)
            size = tuple(image.shape[1:])
            maps.append(F.interpolate(grid[None], [-(-side // STRIDE) for side in size])[0])
            with torch.autocast(image.device.type, enabled=False):
                detections.append(self._detections(proposals, self.name_vectors(names), size))
        features = {"tokens": ImageList.from_tensors(maps).tensor}
        box_features = self.pool(features, [x.pred_boxes for x in detections])
        for x, rows in zip(detections, box_features.split(list(map(len, detections))), strict=True):
            x.box_features = rows
        return DetectorOutput(features, detections)

    def propose(self, image: Tensor, names: Names) -> tuple[Proposals, Tensor]:
        """The head's input for one image, and OWL-ViT's tokens (TOKEN_WIDTH, 24, 24)."""
        phrases = map(self.queries.phrase, names)
        coco_ids = [COCO_IDS.get(self.coco_names.get(phrase, phrase), -1) for phrase in phrases]
        queries = self.queries.embed(names)
        coco_ids_tensor = queries.new_tensor(coco_ids, dtype=torch.long)
        return self.proposer(image, queries, coco_ids_tensor, self.queries.table.float())

    def name_vectors(self, names: Names) -> Tensor:
        """(names, width) unit vectors, less the part that all names share."""
        return F.normalize(self.queries.embed(names) - self.queries.table.float().mean(dim=0))

    def _detections(
        self, proposals: Proposals, vectors: Tensor, size: tuple[int, ...]
    ) -> Instances:
        dense = self.head(proposals, vectors)
        corners, logits, classes, rows = self.head.detect(proposals, dense)
        scores = one_name_an_object(corners, logits.sigmoid(), vectors[classes])
        boxes = Boxes(corners * corners.new_tensor(size[::-1] * 2))
        # A box that is a duplicate or a synonym is no less of its class.
        probabilities = dense.logits[rows].sigmoid()
        probabilities.scatter_reduce_(1, classes[:, None], logits.sigmoid()[:, None], "amax")
        detections = Instances(
            size,
            pred_boxes=boxes,
            pred_classes=classes,
            scores=scores,
            class_probabilities=probabilities,
        )
        detections = detections[(scores > self.score_threshold) & boxes.nonempty()]
        return detections[detections.scores.argsort(descending=True)]


def one_name_an_object(boxes: Tensor, scores: Tensor, name_vectors: Tensor) -> Tensor:
    """Lower the scores (K,) of boxes (K, 4) that repeat a better one under a like name.

    "Sofa" is then right only if "couch" is wrong, which leaves it 0.25 at most. A plate keeps its
    score under a pizza, since their `name_vectors` (K, D) are not alike.
    """
    overlaps = box_iou(boxes, boxes)
    is_alike = name_vectors @ name_vectors.T > SYNONYM_COSINE
    is_repeat = (is_alike & (overlaps > SYNONYM_IOU)) | (overlaps > SAME_BOX_IOU)
    ranks = scores.argsort(descending=True, stable=True).argsort()
    return scores * (1 - ((is_repeat & (ranks < ranks[:, None])) * scores).amax(dim=1))
