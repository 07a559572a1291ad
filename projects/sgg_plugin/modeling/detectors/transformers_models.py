"""The families of transformers' object detectors, behind one call."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...errors import SggError
from ...structures import Names
from ..hub import HubModel, fetch

# For each model type, the output that holds its encoder's features and the setting of their width.
_ENCODER_OUTPUTS = {
    "conditional_detr": ("encoder_last_hidden_state", "d_model"),
    "d_fine": ("encoder_last_hidden_state", "encoder_hidden_dim"),
    "dab-detr": ("encoder_last_hidden_state", "hidden_size"),
    "deformable_detr": ("encoder_last_hidden_state", "d_model"),
    "detr": ("encoder_last_hidden_state", "d_model"),
    "grounding-dino": ("encoder_last_hidden_state_vision", "d_model"),
    "mm-grounding-dino": ("encoder_last_hidden_state_vision", "d_model"),
    "omdet-turbo": ("encoder_extracted_states", "encoder_hidden_dim"),
    "rt_detr": ("encoder_last_hidden_state", "encoder_hidden_dim"),
    "rt_detr_v2": ("encoder_last_hidden_state", "encoder_hidden_dim"),
    "table-transformer": ("encoder_last_hidden_state", "d_model"),
}


class Queries(NamedTuple):
    """A network's Q guesses for each of B images.

    Attributes:
        boxes: (B, Q, 4) centres and sizes, as fractions of the network's padded input.
        probabilities: (B, Q, classes), without the background.
        feature_map: (B, channels, h, w) over that input, or None where the family gives none.
    """

    boxes: Tensor
    probabilities: Tensor
    feature_map: Tensor | None


class DetectionModel(HubModel):
    """A detector with fixed classes, such as DETR, RT-DETR, D-FINE or YOLOS.

    Attributes:
        usual_threshold: the score above which the family's processor keeps a box by default.
    """

    auto_class = "AutoModelForObjectDetection"
    open_vocabulary = False
    usual_threshold = 0.5

    def __init__(self, name: str) -> None:
        super().__init__(self.auto_class, name)

    @cached_property
    def config(self) -> Any:
        """The network's settings, which are read without its weights."""
        return fetch(_load_config, self.name)

    @cached_property
    def image_processor(self) -> Any:
        """The model's own resizing and normalisation."""
        from transformers import AutoImageProcessor

        return fetch(AutoImageProcessor.from_pretrained, self.name)

    @property
    def is_fusable(self) -> bool:
        return self.config.model_type in ("detr", "owlvit", "owlv2")

    @property
    def channels(self) -> int | None:
        """The feature map's width, or None where the family gives no map."""
        _, setting = _ENCODER_OUTPUTS.get(self.config.model_type, (None, None))
        return getattr(self.config, setting) if setting else None

    def preprocess(self, images: Sequence[Tensor]) -> tuple[dict[str, Tensor], tuple[float, float]]:
        """The input for RGB images (3, H, W) of one size, and the share (x, y) that they fill."""
        inputs = self.image_processor(
            list(images), input_data_format="channels_first", return_tensors="pt"
        ).to(images[0].device)
        if (mask := inputs.get("pixel_mask")) is None:
            return dict(inputs), (1.0, 1.0)
        return dict(inputs), (mask[0, 0].float().mean().item(), mask[0, :, 0].float().mean().item())

    def __call__(self, inputs: dict[str, Tensor], names: Names) -> Queries:
        """Run the network. Only an open vocabulary reads `names`, which are then its classes."""
        network = self.on(inputs["pixel_values"].device)
        # DAB-DETR returns its encoder's output only along with all hidden states.
        outputs = network(**inputs, output_hidden_states=self.config.model_type == "dab-detr")
        if "logits" not in outputs or "pred_boxes" not in outputs:
            raise SggError(f"{self.name} does not predict labelled boxes")
        logits = outputs.logits.float()
        has_background = logits.shape[2] == self.config.num_labels + 1
        probabilities = logits.softmax(dim=2)[..., :-1] if has_background else logits.sigmoid()
        return Queries(outputs.pred_boxes, probabilities, self._feature_map(outputs, inputs))

    def _feature_map(self, outputs: Any, inputs: dict[str, Tensor]) -> Tensor | None:
        """The finest of the encoder's maps."""
        if self.channels is None:
            return None
        states = outputs[_ENCODER_OUTPUTS[self.config.model_type][0]]
        if not isinstance(states, Tensor):
            return states[0]
        # (B, cells, channels), level after level. A finer grid than the first has more cells.
        size = inputs["pixel_values"].shape[2:]
        grids = ([-(-side // stride) for side in size] for stride in (8, 16, 32, 64))
        rows, columns = next(grid for grid in grids if grid[0] * grid[1] <= states.shape[1])
        return states[:, : rows * columns].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)

    def _load(self, repository: str, **options: Any) -> Any:
        return super()._load(repository, config=self.config, dtype=torch.float32, **options)


class _ZeroShotModel(DetectionModel):
    auto_class = "AutoModelForZeroShotObjectDetection"
    open_vocabulary = True


class Owl(_ZeroShotModel):
    """OWL-ViT and OWLv2. Each name is encoded once, and not again for each image."""

    usual_threshold = 0.1

    @property
    def channels(self) -> int:
        return self.config.vision_config.hidden_size

    @cached_property
    def _name_vectors(self) -> dict[str, Tensor]:
        return {}

    def preprocess(self, images: Sequence[Tensor]) -> tuple[dict[str, Tensor], tuple[float, float]]:
        inputs, shares = super().preprocess(images)
        if self.config.model_type == "owlv2" and self.image_processor.do_pad:
            height, width = size = images[0].shape[1:]  # padded to a square, with no mask
            return inputs, (width / max(size), height / max(size))
        return inputs, shares

    def __call__(self, inputs: dict[str, Tensor], names: Names) -> Queries:
        boxes, logits, grid = self.predict(inputs["pixel_values"], names)
        return Queries(boxes, logits.sigmoid(), grid.permute(0, 3, 1, 2))

    def predict(self, pixels: Tensor, names: Names) -> tuple[Tensor, Tensor, Tensor]:
        """Each patch's box (B, Q, 4) and logits (B, Q, names), and the tokens (B, h, w, C)."""
        network = self.on(pixels.device)
        if new_names := [name for name in names if name not in self._name_vectors]:
            texts = [f"a photo of a {_phrase(name)}" for name in new_names]
            limit = self.config.text_config.max_position_embeddings
            tokens = self.tokenizer(
                texts, padding=True, truncation=True, max_length=limit, return_tensors="pt"
            )
            encoders = getattr(network, self.config.model_type)
            vectors = encoders.get_text_features(**tokens.to(pixels.device)).pooler_output
            self._name_vectors.update(zip(new_names, vectors, strict=True))
        queries = torch.stack([self._name_vectors[name].to(pixels.device) for name in names])
        grid, _ = network.image_embedder(pixels)
        patches = grid.flatten(1, 2)
        logits, _ = network.class_predictor(patches, queries.expand(len(pixels), -1, -1))
        return network.box_predictor(patches, grid).float(), logits.float(), grid


class GroundingDino(_ZeroShotModel):
    """Grounding DINO, which reads the names as one caption, "cat. dog.", and scores its tokens.

    A name's probability is the mean of its tokens'. Names beyond one caption take further passes.
    """

    usual_threshold = 0.25

    def __call__(self, inputs: dict[str, Tensor], names: Names) -> Queries:
        pixels, tokenizer = inputs["pixel_values"], self.tokenizer
        boxes, probabilities, first_name = [], [], 0
        for phrases in self._captions(names):
            tokens = [tokenizer.cls_token_id, *(x for ids in phrases for x in ids)]
            input_ids = torch.tensor([[*tokens, tokenizer.sep_token_id]] * len(pixels))
            outputs = self.on(pixels.device)(**inputs, input_ids=input_ids.to(pixels.device))
            by_token = outputs.logits.float().sigmoid()
            by_name = by_token.new_zeros(*by_token.shape[:2], len(names))
            spans = pairwise(accumulate(map(len, phrases), initial=1))
            for column, (start, end) in enumerate(spans, first_name):
                by_name[..., column] = by_token[..., start : end - 1].mean(dim=2).nan_to_num()
            first_name += len(phrases)
            boxes.append(outputs.pred_boxes)
            probabilities.append(by_name)
        feature_map = self._feature_map(outputs, inputs)
        return Queries(torch.cat(boxes, dim=1), torch.cat(probabilities, dim=1), feature_map)

    def _captions(self, names: Names) -> Iterator[list[list[int]]]:
        """The names' tokens, each ending in a full stop, in groups that the network can take."""
        limit, stop = self.config.max_text_len - 2, self.tokenizer.convert_tokens_to_ids(".")
        texts = [re.sub(r"[.?]", " ", _phrase(name).lower()) for name in names]  # these end a name
        phrases: list[list[int]] = []
        for ids in self.tokenizer(texts, add_special_tokens=False).input_ids:
            ids = [*ids[: limit - 1], stop]
            if sum(map(len, phrases)) + len(ids) > limit:
                yield phrases
                phrases = []
            phrases.append(ids)
        yield phrases


class OmDetTurbo(_ZeroShotModel):
    """OmDet-Turbo, which reads each name, and a sentence that lists them."""

    usual_threshold = 0.3

    def __call__(self, inputs: dict[str, Tensor], names: Names) -> Queries:
        pixels, phrases = inputs["pixel_values"], list(map(_phrase, names))
        texts = {"classes": phrases, "tasks": [f"Detect {', '.join(phrases)}."]}
        arguments = {"classes_structure": torch.tensor([len(names)] * len(pixels))}
        for kind, text in texts.items():
            options = dict(padding="max_length", truncation=True, max_length=77)
            tokens = self.tokenizer(text * len(pixels), return_tensors="pt", **options)
            arguments |= {f"{kind}_{key}": tokens[key] for key in ("input_ids", "attention_mask")}
        arguments = {key: values.to(pixels.device) for key, values in arguments.items()}
        outputs = self.on(pixels.device)(pixel_values=pixels, **arguments)
        probabilities = outputs.decoder_class_logits.float().sigmoid()[..., : len(names)]
        feature_map = self._feature_map(outputs, inputs)
        return Queries(outputs.decoder_coord_logits, probabilities, feature_map)


_ZERO_SHOT_FAMILIES = {
    "grounding-dino": GroundingDino,
    "mm-grounding-dino": GroundingDino,
    "omdet-turbo": OmDetTurbo,
    "owlv2": Owl,
    "owlvit": Owl,
}


def detection_model(name: str) -> DetectionModel:
    """A hub model or a folder, as its family. Only its config is fetched."""
    from transformers import MODEL_FOR_OBJECT_DETECTION_MAPPING

    model = DetectionModel(name)
    if family := _ZERO_SHOT_FAMILIES.get(model.config.model_type):
        return family(name)
    if type(model.config) not in MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise SggError(
            f"{name} is a {model.config.model_type} model, which is neither one of transformers' "
            f"object detectors nor one of the zero-shot types {', '.join(_ZERO_SHOT_FAMILIES)}"
        )
    return model


def _load_config(repository: str, **options: Any) -> Any:
    from transformers import CONFIG_MAPPING, PreTrainedConfig

    settings, _ = PreTrainedConfig.get_config_dict(repository, **options)
    if not settings:
        raise OSError("it has no config.json")
    if (model_type := settings.get("model_type", "")) not in CONFIG_MAPPING:
        raise SggError(
            f"{repository} has the model type {model_type!r}, which this release of transformers "
            "lacks; code that comes with a model is never run"
        )
    if model_type == "detr" and settings.get("use_timm_backbone", True):
        # They repeat the defaults, and make transformers look the backbone up on the hub.
        settings.pop("backbone_kwargs", None)
    return CONFIG_MAPPING[model_type].from_dict(settings)


def _phrase(name: str) -> str:
    return name.replace("_", " ")
