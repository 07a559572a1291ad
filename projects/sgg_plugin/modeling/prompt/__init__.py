"""Open-vocabulary scoring: text encoders, visual-relation pre-training and prompts."""

from .text_encoders import BertTextEncoder, SiglipTextEncoder, TextEncoder, TinyTextEncoder

__all__ = ["BertTextEncoder", "SiglipTextEncoder", "TextEncoder", "TinyTextEncoder"]
