"""detectron2's ROI heads with the relation box head and learned duplicate removal."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY, StandardROIHeads
from detectron2.modeling.sampling import subsample_labels
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor

from ...layers.linear import use_fast_linear
from ...layers.padding import pad
from .box_head import RelationBoxHead
from .config import add_relation_head_config
from .duplicate_removal import Candidates, DuplicateRemoval
from .hard_examples import hard_example_losses


@ROI_HEADS_REGISTRY.register()
class RelationROIHeads(StandardROIHeads):
    """Relation Networks (Hu et al., 2018) in place of `StandardROIHeads`.

    `box_head` is a `RelationBoxHead` or any ordinary box head. Training runs it on all
    proposals, so that attention sees the same proposals as at test time, and the box losses take
    the `batch_size_per_image` hardest. True boxes join as examples, but not as attention keys.
    Detections also have `class_probabilities` and `box_features`.

    Args:
        duplicate_removal: replaces NMS. The box predictor's `test_score_thresh` and
            `test_topk_per_image` then apply to its scores.
        use_nms: detect with NMS although there is a `duplicate_removal`.
        kwargs: as for `StandardROIHeads`.
    """

    @configurable
    def __init__(
        self,
        *,
        duplicate_removal: DuplicateRemoval | None = None,
        use_nms: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.duplicate_removal = duplicate_removal
        self.use_nms = use_nms
        use_fast_linear(self)

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        cfg = cfg.clone()
        add_relation_head_config(cfg)
        arguments = super().from_config(cfg, input_shape)
        box, relation = cfg.MODEL.ROI_BOX_HEAD, cfg.MODEL.RELATION_HEAD
        if relation.ENABLED:
            channels = input_shape[cfg.MODEL.ROI_HEADS.IN_FEATURES[0]].channels
            side = box.POOLER_RESOLUTION
            arguments["box_head"] = RelationBoxHead(
                ShapeSpec(channels=channels, height=side, width=side),
                conv_dims=[box.CONV_DIM] * box.NUM_CONV,
                conv_norm=box.NORM,
                fc_dims=[box.FC_DIM] * box.NUM_FC,
                num_relations=relation.NUM_RELATIONS,
                num_heads=relation.NUM_HEADS,
                key_dim=relation.KEY_DIM,
            )
        removal = cfg.MODEL.DUPLICATE_REMOVAL
        if removal.ENABLED:
            arguments["use_nms"] = removal.USE_NMS
            arguments["duplicate_removal"] = DuplicateRemoval(
                arguments["box_predictor"].cls_score.in_features,
                boxes_per_class=removal.BOXES_PER_CLASS,
                iou_thresholds=removal.IOU_THRESHOLDS,
                class_threshold=removal.CLASS_THRESHOLD,
            )
        return arguments

    def forward(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        proposals: list[Instances],
        targets: list[Instances] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        """The labelled proposals and the losses in training; otherwise the detections and {}."""
        if not self.training:
            return self.forward_with_given_boxes(features, self._detect(features, proposals)), {}

        assert targets, "training needs targets"
        proposal_counts = [len(x) for x in proposals]
        proposals = self.label_and_sample_proposals(proposals, targets)
        box_features = self._box_features(features, _boxes_of(proposals), proposal_counts)
        predictions = self._predict(box_features)
        losses = hard_example_losses(
            self.box_predictor, predictions, proposals, self.batch_size_per_image
        )
        if self.duplicate_removal is not None:
            candidates = self._candidates(box_features, predictions, proposals, proposal_counts)
            losses["loss_duplicate"] = self.duplicate_removal.loss(candidates, targets)
        if self.mask_on or self.keypoint_on:
            sample = self._sample_objects(predictions, proposals)
            losses.update(self._forward_mask(features, sample))
            losses.update(self._forward_keypoint(features, sample))
        return proposals, losses

    def describe_boxes(
        self, features: dict[str, Tensor], boxes: list[Boxes], proposals: list[Boxes]
    ) -> Tensor:
        """Features (N, D) of given boxes, which attend to the proposals as true boxes do."""
        counts, key_counts = [len(x) for x in boxes], [len(x) for x in proposals]
        if not isinstance(self.box_head, RelationBoxHead):
            return self._box_features(features, boxes, counts)
        joined = [Boxes.cat(list(pair)) for pair in zip(proposals, boxes, strict=True)]
        sizes = [size for pair in zip(key_counts, counts, strict=True) for size in pair]
        return torch.cat(self._box_features(features, joined, key_counts).split(sizes)[1::2])

    def _detect(self, features: dict[str, Tensor], proposals: list[Instances]) -> list[Instances]:
        counts = [len(x) for x in proposals]
        box_features = self._box_features(features, _boxes_of(proposals), counts)
        predictions = self._predict(box_features)
        if self.duplicate_removal is None or self.use_nms:
            detections, kept_rows = self.box_predictor.inference(predictions, proposals)
        else:
            detections, kept_rows = self.duplicate_removal.inference(
                self._candidates(box_features, predictions, proposals, counts),
                [x.image_size for x in proposals],
                self.box_predictor.test_score_thresh,
                self.box_predictor.test_topk_per_image,
            )
        by_image = predictions[0].split(counts), box_features.split(counts)
        for x, rows, logits, image_features in zip(detections, kept_rows, *by_image, strict=True):
            x.class_probabilities = logits[rows].softmax(dim=1)[:, :-1]
            x.box_features = image_features[rows]
        return detections

    def _box_features(
        self, features: dict[str, Tensor], boxes: list[Boxes], key_counts: list[int]
    ) -> Tensor:
        pooled = self.box_pooler([features[name] for name in self.box_in_features], boxes)
        if isinstance(self.box_head, RelationBoxHead):
            return self.box_head(pooled, [x.tensor for x in boxes], key_counts)
        return self.box_head(pooled).flatten(1)

    def _predict(self, box_features: Tensor) -> tuple[Tensor, Tensor]:
        # Half-precision probabilities would tie too often to be ranked.
        logits, deltas = self.box_predictor(box_features)
        return logits.float(), deltas.float()

    def _candidates(
        self,
        box_features: Tensor,
        predictions: tuple[Tensor, Tensor],
        proposals: list[Instances],
        proposal_counts: list[int],
    ) -> Candidates:
        counts = [len(x) for x in proposals]
        scores = torch.cat(self.box_predictor.predict_probs(predictions, proposals))[:, :-1]
        with torch.no_grad():
            boxes = torch.cat(self.box_predictor.predict_boxes(predictions, proposals))
            boxes = pad(boxes.unflatten(1, (-1, 4)), counts)
            corners = torch.tensor([[*x.image_size[::-1]] * 2 for x in proposals])
            boxes = boxes.clamp(min=0).minimum(corners.to(boxes, non_blocking=True)[:, None, None])
        return Candidates(pad(box_features, counts), pad(scores, counts), boxes, proposal_counts)

    def _sample_proposals(
        self, matched_idxs: Tensor, matched_labels: Tensor, gt_classes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Keep every proposal, in order, so that the true boxes stay last."""
        classes = torch.full_like(matched_idxs, self.num_classes)
        if len(gt_classes):
            classes = gt_classes[matched_idxs].where(matched_labels == 1, classes)
            classes = classes.masked_fill(matched_labels == -1, -1)
        return torch.arange(len(classes), device=classes.device), classes

    @torch.no_grad()
    def _sample_objects(
        self, predictions: tuple[Tensor, Tensor], proposals: list[Instances]
    ) -> list[Instances]:
        """The random foreground sample that mask and keypoint heads get in `StandardROIHeads`."""
        regressed = self.box_predictor.predict_boxes_for_gt_classes(predictions, proposals)
        samples = []
        for x, boxes in zip(proposals, regressed, strict=True):
            objects, _ = subsample_labels(
                x.gt_classes, self.batch_size_per_image, self.positive_fraction, self.num_classes
            )
            samples.append(x[objects])
            if self.train_on_pred_boxes:
                samples[-1].proposal_boxes = Boxes(boxes[objects])
        return samples


def _boxes_of(proposals: list[Instances]) -> list[Boxes]:
    return [x.proposal_boxes for x in proposals]
