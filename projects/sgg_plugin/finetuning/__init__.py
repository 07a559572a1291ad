"""Teaching the default model new words from a few annotated photos."""

from .api import finetune
