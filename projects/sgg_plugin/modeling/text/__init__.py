"""Names and captions as vectors."""

from .encoders import (
    BertTextEncoder,
    ClipTextEncoder,
    MaskedTextEncoder,
    PromptReader,
    SiglipTextEncoder,
    TextEncoder,
    TinyTextEncoder,
)
from .word_vectors import WordVectors
