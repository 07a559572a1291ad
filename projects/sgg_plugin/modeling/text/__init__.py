"""Names and captions as vectors."""

from .encoders import (
    BertTextEncoder,
    MaskedTextEncoder,
    SiglipTextEncoder,
    TextEncoder,
    TinyTextEncoder,
)
from .word_vectors import WordVectors

__all__ = [
    "BertTextEncoder",
    "MaskedTextEncoder",
    "SiglipTextEncoder",
    "TextEncoder",
    "TinyTextEncoder",
    "WordVectors",
]
