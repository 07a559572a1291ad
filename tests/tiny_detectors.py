"""Folders of transformers' object detectors, tiny and with random weights."""

import string

import torch
import transformers as hf

LABELS = ["horse", "Person", "kite"]
_WORDS = ["horse", "person", "tree", "dining", "table", "a", "photo", "of", "detect"]
_SQUARE = dict(size=dict(height=64, width=64))
_SHORT_SIDE = dict(size=dict(shortest_edge=64, longest_edge=160))
_LAYER = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
_DETR = dict(encoder_layers=1, decoder_layers=2, encoder_ffn_dim=16, decoder_ffn_dim=16)
_REAL_TIME = dict(
    d_model=32,
    encoder_hidden_dim=32,
    encoder_in_channels=[16] * 3,
    decoder_in_channels=[32] * 3,
    num_queries=12,
    **_DETR,
)


def _resnet(*stages):
    return hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[16] * 4, depths=[1] * 4, out_indices=list(stages)
    )


def _swin(**options):
    sizes = dict(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2)
    return hf.SwinConfig(out_indices=[2, 3, 4], **sizes, **options)


def _tokenizer():
    """With BERT's ids for the tokens that Grounding DINO splits its caption at."""
    fixed = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 1012: ".", 1029: "?"}
    fixed |= dict(enumerate([*_WORDS, *string.ascii_lowercase[1:], ","], start=1))
    return hf.BertTokenizer(vocab={fixed.get(i, f"[unused{i}]"): i for i in range(1030)})


def _closed(family):
    """The config and the image processor of a detector with fixed classes."""
    labels = dict(id2label=dict(enumerate(LABELS)))
    detr = dict(d_model=32, num_queries=12, **_DETR, **labels)
    if family in ("detr", "detr_dc5"):
        config = hf.DetrConfig(backbone="test_resnet", dilation=family == "detr_dc5", **detr)
        return config, hf.DetrImageProcessor(**_SHORT_SIDE)
    if family == "table_transformer":
        config = hf.TableTransformerConfig(backbone_config=_resnet(4), **detr)
        return config, hf.DetrImageProcessor(**_SHORT_SIDE)
    if family == "conditional_detr":
        config = hf.ConditionalDetrConfig(backbone_config=_resnet(4), **detr)
        return config, hf.ConditionalDetrImageProcessor(**_SHORT_SIDE)
    if family == "dab_detr":
        config = hf.DabDetrConfig(
            backbone_config=_resnet(4), hidden_size=32, num_queries=12, **_DETR, **labels
        )
        return config, hf.ConditionalDetrImageProcessor(**_SHORT_SIDE)
    if family == "deformable_detr":
        config = hf.DeformableDetrConfig(backbone_config=_resnet(2, 3, 4), **detr)
        return config, hf.DeformableDetrImageProcessor(**_SHORT_SIDE)
    if family == "yolos":
        config = hf.YolosConfig(image_size=[64, 64], num_detection_tokens=12, **_LAYER, **labels)
        return config, hf.YolosImageProcessor(**_SHORT_SIDE)
    config = dict(rt_detr=hf.RTDetrConfig, rt_detr_v2=hf.RTDetrV2Config, d_fine=hf.DFineConfig)
    config = config[family](backbone_config=_resnet(2, 3, 4), **_REAL_TIME, **labels)
    return config, hf.RTDetrImageProcessor(**_SQUARE)


def _zero_shot(family):
    """The config and the processor of a detector that takes names."""
    text, tokenizer = dict(vocab_size=1030, **_LAYER), _tokenizer()
    if family in ("owlvit", "owlv2"):
        prefix, tokenizer.model_max_length = dict(owlvit="OwlViT", owlv2="Owlv2")[family], 16
        vision = dict(image_size=64, patch_size=16, **_LAYER)
        config = getattr(hf, f"{prefix}Config")(
            text_config=text, vision_config=vision, projection_dim=16
        )
        images = getattr(hf, f"{prefix}ImageProcessor")(**_SQUARE)
        return config, getattr(hf, f"{prefix}Processor")(images, tokenizer)
    if family == "omdet_turbo":
        config = hf.OmDetTurboConfig(
            text_config=dict(model_type="clip_text_model", **text),
            backbone_config=_swin(image_size=64),
            apply_layernorm_after_vision_backbone=False,
            image_size=64,
            text_projection_in_dim=16,
            text_projection_out_dim=16,
            class_embed_dim=16,
            encoder_in_channels=[16, 32, 64],
            encoder_hidden_dim=32,
            vision_features_channels=[32] * 3,
            decoder_hidden_dim=32,
            decoder_num_layers=1,
            num_queries=12,
        )
        return config, hf.OmDetTurboProcessor(
            hf.DetrImageProcessor(do_pad=False, **_SQUARE), tokenizer
        )
    config = hf.MMGroundingDinoConfig if family == "mm_grounding_dino" else hf.GroundingDinoConfig
    config = config(
        backbone_config=_swin(),
        text_config=dict(model_type="bert", **text),
        d_model=32,
        num_queries=12,
        max_text_len=12,
        **_DETR,
    )
    return config, hf.GroundingDinoProcessor(
        hf.GroundingDinoImageProcessor(**_SHORT_SIDE), tokenizer
    )


CLOSED = [
    *("detr", "detr_dc5", "table_transformer", "conditional_detr", "dab_detr", "deformable_detr"),
    *("yolos", "rt_detr", "rt_detr_v2", "d_fine"),
]
ZERO_SHOT = ["owlvit", "owlv2", "grounding_dino", "mm_grounding_dino", "omdet_turbo"]


@torch.no_grad()
def tiny_detector(family, folder, seed=0):
    """Writes the folder, and returns the network and its processor."""
    torch.manual_seed(seed)
    if family in CLOSED:
        config, processor = _closed(family)
        network = hf.AutoModelForObjectDetection.from_config(config)
    else:
        config, processor = _zero_shot(family)
        network = hf.AutoModelForZeroShotObjectDetection.from_config(config)
    for name, weights in network.named_parameters():  # so that the queries differ
        if "query_position" in name or "detection_tokens" in name:
            weights.normal_(std=5)
        elif weights.dim() == 2:
            weights.normal_(std=weights.shape[1] ** -0.5)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network.eval(), processor
