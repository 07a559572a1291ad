"""Visual-relation pre-training on region captions."""

from collections.abc import Sequence
from typing import cast

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...errors import SggError
from ...graph import Vocabulary
from ...structures import Scenes
from ..detectors import Detector, DetectorOutput
from ..scorers.prompt.captions import Captions, one_word_away, sample_captions
from ..scorers.prompt.pretraining_losses import (
    contrastive_loss,
    masked_region_loss,
    masked_token_loss,
)
from ..scorers.prompt.visual_relation import (
    VisualRelationModel,
    VisualToText,
    idle_loss,
    masked_language_model,
)
from ..text import MaskedTextEncoder
from .base import Record


class VisualRelationPretraining(nn.Module):
    """Trains the encoders that `PromptSGG` then takes through `train.init_checkpoint`.

    It learns from each input's "regions", or from its labels and triplets if it has none. The
    regions that the transformer reads are the input's boxes, or detections if it has none.

    Args:
        detector: if it trains along, it learns to find boxes, and no class.
        masked_token: False leaves that loss out, for a text encoder without a mask token.
        length: the number of vectors that the masked-token loss decodes from a region. The soft
            prompt starts from that decoder.
        mask_rate: the share of words and of regions that is hidden.
        near_misses: how many wrong captions, a word away from it, each caption adds to the
            contrastive loss. Each costs a text pass.
        max_captions: the most captions drawn from an image.
    """

    def __init__(
        self,
        *,
        detector: Detector,
        encoders: VisualRelationModel,
        masked_token: bool = True,
        length: int = 4,
        mask_rate: float = 0.15,
        near_misses: int = 0,
        max_captions: int = 64,
    ) -> None:
        super().__init__()
        encoders.image.require_features(detector)
        trains_along = any(each.requires_grad for each in detector.parameters())
        if detector.finds_boxes and trains_along and len(detector.names or ()) != 1:
            raise SggError(
                "pre-training teaches a detector no classes: freeze it, or give it one class and "
                'names=["object"]'
            )
        self.detector, self.mask_rate, self.max_captions = detector, mask_rate, max_captions
        self.near_misses = near_misses
        # The weights have the names that they will have in PromptSGG.
        self.scorer = nn.ModuleDict({"encoders": encoders})
        self.loss_names = ["loss_contrastive", "loss_masked_region"]
        if masked_token:
            self._masked_text()
            self.scorer["decoder"] = VisualToText(encoders, length)
            self.loss_names.append("loss_masked_token")

    @property
    def encoders(self) -> VisualRelationModel:
        return cast(VisualRelationModel, self.scorer["encoders"])

    def forward(self, inputs: Sequence[Record]) -> dict[str, Tensor]:
        if not all("image" in each for each in inputs):
            raise SggError("pre-training needs the images, but only their annotations were given")
        device = self.encoders.projection.weight.device
        truths = [_unlabelled(each["instances"].to(device)) for each in inputs]
        seen = self.detector([each["image"].to(device) for each in inputs], truths)
        regions = [each.gt_boxes for each in truths]
        for at, found in enumerate(seen.detections):
            regions[at] = regions[at] if len(regions[at]) else found.pred_boxes
        captions = [
            sample_captions(one, boxes.tensor, self.max_captions)
            for one, boxes in zip(inputs, regions, strict=True)
        ]
        if not any(each.texts for each in captions):
            return seen.losses | dict.fromkeys(self.loss_names, idle_loss(self, device))
        return seen.losses | self._losses(_scenes(captions, truths, seen), captions)

    def _losses(self, scenes: Scenes, captions: Sequence[Captions]) -> dict[str, Tensor]:
        encoders = self.encoders
        texts = [text for each in captions for text in each.texts]
        starts = scenes.starts
        anchors = torch.cat([it.anchors + at for it, at in zip(captions, starts, strict=True)])
        regions = encoders.image.regions(scenes)
        masked = torch.rand_like(scenes.scores) < self.mask_rate
        encoded = encoders.image.encode(
            regions, anchors, torch.cat([each.boxes for each in captions]), masked
        )
        candidates = dict.fromkeys([*texts, *one_word_away(texts, self.near_misses)])
        distinct = {text: at for at, text in enumerate(candidates)}
        losses = {
            "loss_contrastive": contrastive_loss(
                encoders.project(encoded.triples),
                encoders.text.embed(list(distinct)),
                anchors.new_tensor([distinct[text] for text in texts]),
                encoders.temperature,
            ),
            "loss_masked_region": masked_region_loss(
                encoded, masked, regions.features, encoders.temperature
            ),
        }
        if "decoder" in self.scorer:
            context = self.scorer["decoder"](encoded.triples)
            losses["loss_masked_token"] = masked_token_loss(
                self._masked_text(), texts, context, self.mask_rate
            )
        return losses

    def _masked_text(self) -> MaskedTextEncoder:
        remedy = "set model.masked_token=False"
        return masked_language_model(self.encoders.text, "the masked-token loss", remedy)


def _unlabelled(truth: Instances) -> Instances:
    classes = torch.zeros_like(truth.gt_classes)
    return Instances(truth.image_size, gt_boxes=truth.gt_boxes, gt_classes=classes)


def _scenes(
    captions: Sequence[Captions], truths: Sequence[Instances], seen: DetectorOutput
) -> Scenes:
    regions = [
        Instances(
            truth.image_size,
            pred_boxes=Boxes(each.regions),
            pred_classes=each.anchors.new_full([len(each.regions)], -1),
            scores=each.regions.new_ones(len(each.regions)),
        )
        for each, truth in zip(captions, truths, strict=True)
    ]
    return Scenes.join(regions, Vocabulary(), seen.features)
