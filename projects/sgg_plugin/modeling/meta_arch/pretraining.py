"""Visual-relation pre-training on region captions."""

from collections.abc import Sequence
from typing import cast

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...errors import SggError
from ...graph import Vocabulary
from ...layers.linear import use_fast_linear
from ...structures import Scenes
from ..detectors import Detector, DetectorOutput
from ..scorers.prompt.captions import Captions, one_word_away, sample_captions
from ..scorers.prompt.grounding import CaptionGrounder
from ..scorers.prompt.pretraining_losses import (
    contrastive_loss,
    masked_predicate_loss,
    masked_region_loss,
    masked_token_loss,
)
from ..scorers.prompt.visual_relation import VisualRelationModel, VisualToText, idle_loss
from ..text import MaskedTextEncoder
from .base import Batch


class VisualRelationPretraining(nn.Module):
    """Trains the encoders that `PromptSGG` then takes through `train.init_checkpoint`.

    It learns from each input's "regions", or from its labels and triplets if it has none. The
    regions that the transformer reads are the input's boxes, or detections if it has none.

    Args:
        detector: if it trains jointly, it learns to find boxes, and no class.
        masked_token: False leaves that loss out, for a text encoder without a mask token.
        length: the number of vectors that the masked-token loss decodes from a region. The soft
            prompt starts from that decoder.
        mask_rate: the share of words and of regions that is hidden.
        near_misses: how many wrong captions, a word away from it, each caption adds to the
            contrastive loss. Each costs a text pass.
        max_captions: the most captions drawn from an image.
        grounder: for captions of the whole photo. It ties their phrases to detections, and the
            input's own boxes go unused.
        captions: all those of the training set. Encoders with a predicate head learn the
            predicates that are commonest in them.
    """

    TRAINING_ONLY = ("captions",)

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
        grounder: CaptionGrounder | None = None,
        captions: Sequence[str] = (),
    ) -> None:
        super().__init__()
        encoders.image.require_features(detector)
        joint_training = any(weights.requires_grad for weights in detector.parameters())
        if detector.finds_boxes and joint_training and len(detector.names or ()) != 1:
            raise SggError(
                "pre-training teaches a detector no classes: freeze it, or give it one class and "
                'names=["object"]'
            )
        if grounder is not None and (joint_training or not detector.names):
            raise SggError("grounding captions needs a frozen detector that names its classes")
        self.detector, self.mask_rate, self.max_captions = detector, mask_rate, max_captions
        self.near_misses, self.grounder = near_misses, grounder
        # The weights have the names that they will have in PromptSGG.
        self.scorer = nn.ModuleDict({"encoders": encoders})
        self.loss_names = ["loss_contrastive", "loss_masked_region"]
        if masked_token:
            self._masked_text()
            self.scorer["decoder"] = VisualToText(encoders, length)
            self.loss_names.append("loss_masked_token")
        if encoders.predicate_head is not None:
            if grounder is None:
                raise SggError("the predicate head learns from parsed captions: set model.grounder")
            self.predicates = grounder.common_predicates(captions, detector.names or ())
            self.loss_names.append("loss_masked_predicate")
        use_fast_linear(self.scorer)

    @property
    def encoders(self) -> VisualRelationModel:
        return cast(VisualRelationModel, self.scorer["encoders"])

    def forward(self, batched_inputs: Batch) -> dict[str, Tensor]:
        if not all("image" in x for x in batched_inputs):
            raise SggError("pre-training needs the images, but only their annotations were given")
        if self.encoders.predicate_head is not None and not self.predicates:
            raise SggError(
                "the predicate head has nothing to learn: none of model.captions has words between "
                "two of the detector's classes"
            )
        device = self.encoders.projection.weight.device
        targets = [_unlabelled(x["instances"].to(device)) for x in batched_inputs]
        outputs = self.detector([x["image"].to(device) for x in batched_inputs], targets)
        captions = self._captions(batched_inputs, targets, outputs)
        if not any(x.texts for x in captions):
            return outputs.losses | dict.fromkeys(self.loss_names, idle_loss(self, device))
        return outputs.losses | self._losses(_scenes(captions, targets, outputs), captions)

    def _captions(
        self, batched_inputs: Batch, targets: Sequence[Instances], outputs: DetectorOutput
    ) -> list[Captions]:
        if self.grounder is not None:
            names = self.detector.names or ()
            return [
                self.grounder(x["regions"].captions, detections, names, self.max_captions)
                for x, detections in zip(batched_inputs, outputs.detections, strict=True)
            ]
        regions = [x.gt_boxes for x in targets]
        for index, detections in enumerate(outputs.detections):
            regions[index] = regions[index] if len(regions[index]) else detections.pred_boxes
        return [
            sample_captions(x, boxes.tensor, self.max_captions)
            for x, boxes in zip(batched_inputs, regions, strict=True)
        ]

    def _losses(self, scenes: Scenes, captions: Sequence[Captions]) -> dict[str, Tensor]:
        encoders = self.encoders
        texts = [text for x in captions for text in x.texts]
        starts = scenes.starts
        anchors = torch.cat([x.anchors + start for x, start in zip(captions, starts, strict=True)])
        regions = encoders.image.regions(scenes)
        masked = torch.rand_like(scenes.scores) < self.mask_rate
        encoded = encoders.image.encode(
            regions, anchors, torch.cat([x.boxes for x in captions]), masked
        )
        candidates = dict.fromkeys([*texts, *one_word_away(texts, self.near_misses)])
        distinct = {text: index for index, text in enumerate(candidates)}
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
        if encoders.predicate_head is not None:
            phrases = [phrase for x in captions for phrase in x.phrases]
            losses["loss_masked_predicate"] = masked_predicate_loss(
                encoders, encoded.triples, phrases, self.predicates
            )
        return losses

    def _masked_text(self) -> MaskedTextEncoder:
        if not isinstance(text := self.encoders.text, MaskedTextEncoder):
            raise SggError(
                "the masked-token loss reads the text encoder's output at a mask token, and "
                f"{type(text).__name__} has no such token; use BertTextEncoder, or set "
                "model.masked_token=False"
            )
        return text


def _unlabelled(target: Instances) -> Instances:
    classes = torch.zeros_like(target.gt_classes)
    return Instances(target.image_size, gt_boxes=target.gt_boxes, gt_classes=classes)


def _scenes(
    captions: Sequence[Captions], targets: Sequence[Instances], outputs: DetectorOutput
) -> Scenes:
    regions = [
        Instances(
            target.image_size,
            pred_boxes=Boxes(x.regions),
            pred_classes=x.anchors.new_full([len(x.regions)], -1),
            scores=x.regions.new_ones(len(x.regions)),
        )
        for x, target in zip(captions, targets, strict=True)
    ]
    return Scenes.join(regions, Vocabulary(), outputs.features)
