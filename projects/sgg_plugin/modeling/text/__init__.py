"""Names and captions as vectors."""

from .encoders import (
    BertTextEncoder,
    MaskedTextEncoder,
    SiglipTextEncoder,
    TextEncoder,
    TinyTextEncoder,
)
from .word_vectors import WordVectors
