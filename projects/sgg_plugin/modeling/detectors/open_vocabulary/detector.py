"""The open-vocabulary detector behind the `Detector` interface."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from detectron2.layers import ShapeSpec
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_area, box_iou

from ....layers.boxes import image_size
from ....structures import Names
from ...text import WordVectors
from ...weights import read_checkpoint
from ..base import Detector, DetectorOutput
from .head import DetectionHead
from .name_check import NameCheck
from .proposals import COCO_CUE, COCO_IDS, STRIDE, TOKEN_WIDTH, OwlTextEncoder, Proposals, Proposer

SYNONYM_COSINE, REPEAT_IOU = 0.45, 0.65
MAX_REPEAT_SCORE = 0.45  # "sofa" beside "couch" stays in the ranking, but is not shown
# The head learns to match a labelled box at an IoU of 0.5. An object is there more often than that.
LOGIT_OFFSET = 0.7
# Only COCO's labels show how often a small box is real. For other names that is overrated.
LARGE_AREA, MAX_SMALLNESS, SMALL_WEIGHT = 0.2, 4, 0.35

Tensors = dict[str, Tensor]


class OpenVocabularyDetector(Detector):
    """Finds any names. A score is the probability that the object is there, in this box.

    Its feature map is OWL-ViT's patch tokens. It is frozen while a scorer trains.

    Args:
        names: everyday names, which it finds by default. Their text vectors are saved with it.
        coco_names: for a name outside COCO, the class whose DETR boxes count for it.
        name_check: corrects rare names. Its vector of each photo joins the feature maps, under
            its hub name, so that a scorer need not compute that again.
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
        name_check: NameCheck | None = None,
        owl: str = "google/owlvit-base-patch32",
        detr: str = "facebook/detr-resnet-50",
        score_threshold: float = 0.04,
        weights: str | None = None,
        cache_dir: str | None = None,
    ) -> None:
        super().__init__()
        self._names, self.coco_names = tuple(names), dict(coco_names or {})
        self.name_check, self.score_threshold = name_check, score_threshold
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
        maps, detections = defaultdict(list), []
        for image in images:
            image_features, fields = self.detect_tensors(image, names)
            for name, tensor in image_features.items():
                maps[name].append(tensor)
            boxes = Boxes(fields.pop("pred_boxes"))
            detections.append(Instances(tuple(image.shape[1:]), pred_boxes=boxes, **fields))
        tokens = ImageList.from_tensors(maps.pop("tokens")).tensor
        features = {"tokens": tokens} | {name: torch.stack(rows) for name, rows in maps.items()}
        box_features = self.pool(features, [x.pred_boxes for x in detections])
        for x, rows in zip(detections, box_features.split(list(map(len, detections))), strict=True):
            x.box_features = rows
        return DetectorOutput(features, detections)

    def detect_tensors(self, image: Tensor, names: Names) -> tuple[Tensors, Tensors]:
        """One image's `features` and its detections' fields, in steps that can be exported."""
        proposals, grid = self.propose(image, names)
        height, width = image.shape[1:]
        cells = [(side + STRIDE - 1) // STRIDE for side in (height, width)]
        features = {"tokens": F.interpolate(grid[None], cells)[0]}
        offsets = grid.new_zeros(len(names))
        if self.name_check is not None and self.name_check.has_rare_name(names):
            encoder = self.name_check.photo_encoder
            features[encoder.name] = encoder(image)
            offsets = self.name_check(features[encoder.name][None], names)[0]
        with torch.autocast(image.device.type, enabled=False):
            fields = self._detections(proposals, names, offsets)
        fields["pred_boxes"] = fields["pred_boxes"] * image_size(image).tile(2)
        return features, fields

    def propose(self, image: Tensor, names: Names) -> tuple[Proposals, Tensor]:
        """The head's input for one image, and OWL-ViT's tokens (TOKEN_WIDTH, 24, 24)."""
        phrases = map(self.queries.phrase, names)
        coco_ids = [COCO_IDS.get(self.coco_names.get(phrase, phrase), -1) for phrase in phrases]
        queries = self.queries.lookup(names)
        coco_ids_tensor = queries.new_tensor(coco_ids, dtype=torch.long)
        return self.proposer(image, queries, coco_ids_tensor, self.queries.table.float())

    def name_vectors(self, names: Names) -> Tensor:
        """(names, width) unit vectors, less the part that all names share."""
        return F.normalize(self.queries.lookup(names) - self.queries.table.float().mean(dim=0))

    def _detections(self, proposals: Proposals, names: Names, offsets: Tensor) -> Tensors:
        vectors = self.name_vectors(names)
        dense = self.head(proposals, vectors)
        dense = dense._replace(logits=dense.logits + offsets)
        corners, logits, classes, rows = self.head.detect(proposals, dense)
        is_coco = proposals.cues[rows, classes, COCO_CUE]
        smallness = (box_area(corners).clamp(min=1e-6) / LARGE_AREA).log().clamp(-MAX_SMALLNESS, 0)
        scores = (logits + LOGIT_OFFSET + SMALL_WEIGHT * smallness * (1 - is_coco)).sigmoid()
        is_repeat = find_repeats(corners, scores, vectors[classes])
        lowered = MAX_REPEAT_SCORE * (scores / MAX_REPEAT_SCORE).tanh()
        # A box that is a duplicate or a synonym is no less of its class.
        probabilities = (dense.logits[rows] + LOGIT_OFFSET).sigmoid()
        probabilities.scatter_reduce_(1, classes[:, None], scores[:, None], "amax")
        scores = lowered.where(is_repeat, scores)
        is_kept = (scores > self.score_threshold) & (corners[:, 2:] > corners[:, :2]).all(dim=1)
        order = scores.argsort(descending=True)
        keep = order[is_kept[order]]
        return {
            "pred_boxes": corners[keep],
            "pred_classes": classes[keep],
            "scores": scores[keep],
            "class_probabilities": probabilities[keep],
        }


def find_repeats(boxes: Tensor, scores: Tensor, name_vectors: Tensor) -> Tensor:
    """(K,) whether each of the boxes (K, 4) repeats a better one under a like name.

    A plate under a pizza does not, since their `name_vectors` (K, D) are not alike.
    """
    is_alike = name_vectors @ name_vectors.T > SYNONYM_COSINE
    is_same = (box_iou(boxes, boxes) > REPEAT_IOU) & is_alike
    ranks = scores.argsort(descending=True).argsort()
    return (is_same & (ranks < ranks[:, None])).any(dim=1)
