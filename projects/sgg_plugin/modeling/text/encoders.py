"""Text encoders behind one interface: names and captions in, vectors out."""

import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple
from zlib import crc32

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import SggError
from ..hub import HubModel

MAX_WORD_PIECES = 48  # a longer text is cut
CACHE_BYTES = 2**30


class TextEncoder(nn.Module):
    """Turns texts into cached unit vectors. A subclass implements `encode`.

    Attributes:
        width: the length of a text's vector. Reading it loads no model.
        texts_per_pass: bounds memory.
        lookup: stands in for `compute_vectors` outside training; see `stored_vectors`.
    """

    device_marker: Tensor
    texts_per_pass = 256
    lookup: Callable[[Sequence[str]], dict[str, Tensor]] | None = None

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("device_marker", torch.empty(0), persistent=False)
        self._cache: OrderedDict[str, Tensor] = OrderedDict()
        self._cached_for: object = None

    def encode(self, texts: Sequence[str]) -> Tensor:
        """(n, width) from one pass of the network, for n > 0."""
        raise NotImplementedError

    def embed(self, texts: Sequence[str]) -> Tensor:
        """(n, width) unit vectors in float32, cached unless the encoder is training."""
        if not texts:
            return self.device_marker.new_zeros(0, self.width, dtype=torch.float)
        if torch.is_grad_enabled() and any(weights.requires_grad for weights in self.parameters()):
            self.clear_cache()
            vectors = self.compute_vectors(texts)
            return torch.stack([vectors[text] for text in texts])

        cache = self._valid_cache()
        with torch.no_grad(), torch.autocast(self.device_marker.device.type, enabled=False):
            new = (self.lookup or self.compute_vectors)(
                [text for text in texts if text not in cache]
            )
        cache.update((text, vector.clone()) for text, vector in new.items())
        embedded = torch.stack([cache[text] for text in texts])
        for text in texts:
            cache.move_to_end(text)
        while len(cache) * self.width * 4 > CACHE_BYTES:
            cache.popitem(last=False)
        return embedded

    def clear_cache(self) -> None:
        """Empty the cache."""
        self._cache.clear()

    def compute_vectors(self, texts: Sequence[str]) -> dict[str, Tensor]:
        """Each text's (width,) unit vector, past any cache."""
        vectors: dict[str, Tensor] = {}
        distinct = sorted(dict.fromkeys(texts), key=len)  # similar lengths need little padding
        for start in range(0, len(distinct), self.texts_per_pass):
            group = distinct[start : start + self.texts_per_pass]
            vectors.update(zip(group, F.normalize(self.encode(group).float()), strict=True))
        return vectors

    def _valid_cache(self) -> OrderedDict[str, Tensor]:
        """Loading weights, or moving to another device, empties the cache."""
        state = (
            self.device_marker.device,
            [(id(weights), weights._version) for weights in self.parameters()],
        )
        if state != self._cached_for:
            self.clear_cache()
            self._cached_for = state
        return self._cache


class SiglipTextEncoder(TextEncoder):
    """SigLIP's text tower, frozen. It was trained against images, but has no mask token."""

    HUB_NAMES = ("name",)
    texts_per_pass = 16

    def __init__(self, name: str = "google/siglip-base-patch16-224", width: int = 768) -> None:
        super().__init__(width)
        self.pretrained = _PretrainedText("SiglipTextModel", name, width, [""])

    def encode(self, texts: Sequence[str]) -> Tensor:
        # It reads its vector off the last of 64 positions, and was trained to attend to padding.
        tokens = self.pretrained.tokenizer(
            [_spaced(text).lower() for text in texts],
            padding="max_length",
            max_length=64,
            truncation=True,
            return_tensors="pt",
        )
        device = self.device_marker.device
        return self.pretrained.on(device)(tokens["input_ids"].to(device)).pooler_output


class PromptReader(TextEncoder):
    """A text encoder that can also read vectors in the place of words, as the soft prompt needs."""

    def read_prompts(self, context: Tensor, names: Sequence[tuple[str, str]]) -> Tensor:
        """(n, width) vectors of what relates each subject and object in `names`, for n > 0.

        Args:
            context: (n, L, width) vectors to read before the names. Gradients reach them.
        """
        raise NotImplementedError


class ClipTextEncoder(PromptReader):
    """The text tower of a CLIP or an OWL-ViT, frozen. It was trained against images.

    Unlike SigLIP it reads no padding, so a short sentence is cheap. A prompt is read at its end
    token.
    """

    HUB_NAMES = ("name",)
    texts_per_pass = 1024

    def __init__(self, name: str = "google/owlvit-base-patch32", width: int = 512) -> None:
        super().__init__(width)
        self.pretrained: HubModel = _PretrainedText("AutoModel", name, width, ["text_model"])

    def encode(self, texts: Sequence[str]) -> Tensor:
        return self._read(texts, self.device_marker.new_zeros(len(texts), 0, self.width))

    def read_prompts(self, context: Tensor, names: Sequence[tuple[str, str]]) -> Tensor:
        return self._read([f"{subject} {object_}" for subject, object_ in names], context)

    def _read(self, texts: Sequence[str], context: Tensor) -> Tensor:
        network = self.pretrained.on(self.device_marker.device).base_model
        limit = network.config.text_config.max_position_embeddings - context.shape[1]
        spaced = [_spaced(text) for text in texts]
        tokens = self.pretrained.tokenizer(
            spaced, max_length=limit, truncation=True, split_special_tokens=True
        )["input_ids"]
        order = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
        outputs = []
        for _, (*rows,) in groupby(order, key=lambda row: len(tokens[row])):
            ids = self.device_marker.new_tensor([tokens[row] for row in rows], dtype=torch.long)
            outputs.append(self._at_end_token(network.text_model, ids, context[rows]))
        vectors = network.text_projection(torch.cat(outputs).float())
        return vectors[torch.tensor(order, device=vectors.device).argsort()]

    @staticmethod
    def _at_end_token(tower: Any, tokens: Tensor, context: Tensor) -> Tensor:
        """The tower takes no embeddings, so the context overwrites those of placeholder tokens."""

        def insert_context(_: nn.Module, _inputs: object, words: Tensor) -> Tensor:
            return _after_start(words[:, context.shape[1] :], context)

        with tower.embeddings.token_embedding.register_forward_hook(insert_context):
            return tower(F.pad(tokens, (context.shape[1], 0))).last_hidden_state[:, -1]


class SpecialTokens(NamedTuple):
    """The ids of the tokens that are no words."""

    pad: int
    start: int
    end: int
    mask: int


class MaskedTextEncoder(PromptReader):
    """A masked language model.

    A text's vector is the mean of the outputs at its words. A prompt is read at a mask token
    between its two names.
    """

    @property
    def special(self) -> SpecialTokens:
        raise NotImplementedError

    def language_model(self) -> Any:
        """A transformers `...ForMaskedLM` on this module's device."""
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's word pieces, with no special token, whatever the text spells."""
        raise NotImplementedError

    def pad(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """(n, T) tokens: the start token, a row, the end token, padding."""
        pad, start, end, _ = self.special
        longest = max(map(len, rows), default=0)
        padded = [[start, *row, end, *[pad] * (longest - len(row))] for row in rows]
        return self.device_marker.new_tensor(padded, dtype=torch.long).view(-1, longest + 2)

    def is_word(self, tokens: Tensor) -> Tensor:
        """False at the special tokens."""
        return ~torch.isin(tokens, tokens.new_tensor(self.special))

    def encode(self, texts: Sequence[str]) -> Tensor:
        tokens = self.pad(self.tokenize(texts))
        words = self.is_word(tokens)[..., None]
        return (self.read(tokens) * words).sum(dim=1) / words.sum(dim=1).clamp(min=1)

    def read_prompts(self, context: Tensor, names: Sequence[tuple[str, str]]) -> Tensor:
        distinct = list({name for pair in names for name in pair})
        pieces = dict(zip(distinct, self.tokenize(distinct), strict=True))
        tokens = self.pad([[*pieces[s], self.special.mask, *pieces[o]] for s, o in names])
        return (self.read(tokens, context) * (tokens == self.special.mask)[..., None]).sum(dim=1)

    def read(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        """The outputs (n, T, width) at `tokens` (n, T), for n > 0.

        Args:
            context: (n, L, width) vectors to read after the start token. Gradients reach them.
        """
        outputs = self.language_model().base_model(**self._inputs(tokens, context))
        return _at_tokens(outputs.last_hidden_state, tokens)

    def predict_tokens(self, tokens: Tensor, context: Tensor, positions: Tensor) -> Tensor:
        """(M, word pieces) logits at `positions` (M, 2), which are rows and columns of `tokens`."""

        def select_positions(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            return _at_tokens(inputs[0], tokens)[positions[:, 0], positions[:, 1]]

        network = self.language_model()
        with network.get_output_embeddings().register_forward_pre_hook(select_positions):
            return network(**self._inputs(tokens, context)).logits

    def _inputs(self, tokens: Tensor, context: Tensor | None) -> dict[str, Tensor]:
        vectors = self.language_model().get_input_embeddings()(tokens)
        attended = tokens != self.special.pad
        if context is not None:
            vectors = _after_start(vectors, context)
            attended = F.pad(attended, (context.shape[1], 0), value=True)
        return {"inputs_embeds": vectors, "attention_mask": attended}


class BertTextEncoder(MaskedTextEncoder):
    """A pretrained masked language model such as BERT or DistilBERT, frozen."""

    HUB_NAMES = ("name",)

    def __init__(self, name: str = "distilbert/distilbert-base-uncased", width: int = 768) -> None:
        super().__init__(width)
        self.pretrained = _PretrainedText("AutoModelForMaskedLM", name, width)

    @cached_property
    def special(self) -> SpecialTokens:
        roles = ("pad", "cls", "sep", "mask")
        tokens = [getattr(self.pretrained.tokenizer, f"{role}_token_id") for role in roles]
        if None in tokens:
            raise SggError(f"{self.pretrained.name} is not a masked language model like BERT")
        return SpecialTokens(*tokens)

    def language_model(self) -> Any:
        return self.pretrained.on(self.device_marker.device)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return self.pretrained.tokenizer(
            [_spaced(text) for text in texts],
            add_special_tokens=False,
            split_special_tokens=True,
            max_length=MAX_WORD_PIECES,
            truncation=True,
        )["input_ids"]


class TinyTextEncoder(MaskedTextEncoder):
    """A small BERT that needs no download, and knows only what pre-training teaches it.

    A word's token is a hash of its spelling, so it suits a few dozen words, as in tests.
    """

    special = SpecialTokens(0, 1, 2, 3)
    texts_per_pass = 1024
    TOKENS = 2048

    def __init__(self, width: int = 64, layers: int = 2, heads: int = 4) -> None:
        from transformers import BertConfig, BertForMaskedLM  # takes seconds

        super().__init__(width)
        config = BertConfig(
            vocab_size=self.TOKENS,
            hidden_size=width,
            num_hidden_layers=layers,
            num_attention_heads=heads,
            intermediate_size=2 * width,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
            max_position_embeddings=3 * MAX_WORD_PIECES,
            initializer_range=width**-0.5,
        )
        self.network = BertForMaskedLM(config)

    def language_model(self) -> Any:
        return self.network

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        first = len(self.special)
        words = (re.findall(r"\w+", _spaced(text).lower())[:MAX_WORD_PIECES] for text in texts)
        return [
            [first + crc32(word.encode()) % (self.TOKENS - first) for word in row] for row in words
        ]


class _PretrainedText(HubModel):
    def __init__(
        self, loader: str, name: str, width: int, bfloat16_parts: Sequence[str] = ()
    ) -> None:
        super().__init__(loader, name, bfloat16_parts)
        self.width = width

    @cached_property
    def network(self) -> Any:
        with torch.inference_mode(False):  # a soft prompt may send gradients through it later
            network = super().network
        if (width := network.config.get_text_config().hidden_size) != self.width:
            raise SggError(f"set the text encoder's width to {width}")
        return network

    def on(self, device: Any) -> Any:
        with torch.inference_mode(False):  # a move or a cast makes new weights
            return super().on(device)


def _spaced(text: str) -> str:
    """Datasets write "baseball_bat" for "baseball bat"."""
    return text.replace("_", " ")


def _after_start(words: Tensor, context: Tensor) -> Tensor:
    """Insert (n, L, width) vectors after the first of (n, T, width)."""
    return torch.cat([words[:, :1], context.to(words.dtype), words[:, 1:]], dim=1)


def _at_tokens(outputs: Tensor, tokens: Tensor) -> Tensor:
    """Leave out the outputs at the context."""
    return torch.cat([outputs[:, :1], outputs[:, 1 - tokens.shape[1] :]], dim=1)
