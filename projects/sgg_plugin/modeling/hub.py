"""Frozen pretrained models from the Hugging Face hub, or from a folder.

A name may end in "@revision". Stored weights fit only the revision that they were trained on.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import SggError
from ..layers.bfloat16 import HAS_BFLOAT16, attention_by_products, use_bfloat16
from ..layers.fusion import fuse_for_inference

_REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "google/owlvit-base-patch32": "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
_MEGABYTES = {
    "facebook/detr-resnet-50": 167,
    "google/owlvit-base-patch32": 613,
    "google/siglip-base-patch16-224": 813,
}

logger = logging.getLogger(__name__)


@contextmanager
def download_errors(name: str) -> Iterator[None]:
    """Turn a failure to fetch a model into a message with the remedy."""
    from httpx import HTTPError  # the hub client's, which is no OSError

    try:
        yield
    except (OSError, HTTPError) as error:
        raise SggError(
            f"cannot load the pretrained model {name!r}. The first use needs a connection to "
            f"huggingface.co; or copy a filled model cache here and set HF_HOME to it. ({error})"
        ) from error


def fetch(
    load: Callable[..., Any],
    name: str,
    is_complete: Callable[[Any], bool] = lambda _: True,
    is_weights: bool = False,
) -> Any:
    """Call a transformers loader with the name's revision, running no code of the model's."""
    import transformers  # takes seconds, which models without it should not pay

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # it would list every weight that goes unused
    repository, revision = _split_revision(name)
    options = dict(revision=revision, trust_remote_code=False)
    # The cache first: it is quicker, and works offline. A half-filled one fails in many ways.
    with suppress(Exception):
        if is_complete(cached := load(repository, local_files_only=True, **options)):
            return cached
    if is_weights and not os.path.isdir(name):
        size = f" ({_MEGABYTES[repository]} MB)" if repository in _MEGABYTES else ""
        logger.warning(f"Downloading {repository}{size} from huggingface.co; this happens once")
    with download_errors(name):
        if not is_complete(downloaded := load(repository, **options)):
            raise OSError("some of its files are missing")
        return downloaded


def pin_revision(name: str) -> str:
    """The name with the commit that it now stands for. A folder stays as it is."""
    if os.path.isdir(name):
        return name
    repository, revision = _split_revision(name)
    if revision is None:
        from transformers.utils import cached_file

        path = fetch(lambda name, **options: cached_file(name, "config.json", **options), name)
        revision = Path(path).parent.name
    return f"{repository}@{revision}"


def load_tokenizer(name: str) -> Any:
    """A model's tokenizer, with its vocabulary.

    Where only the weights have been fetched, transformers silently makes a tokenizer that reads
    every word as unknown.
    """
    from transformers import AutoTokenizer

    def has_words(tokenizer: Any) -> bool:
        return len(tokenizer) > len(set(tokenizer.all_special_ids))

    return fetch(AutoTokenizer.from_pretrained, name, has_words)


class HubModel:
    """A frozen transformers model of the class `loader`, loaded on first use.

    It is not an `nn.Module`, so its owner's checkpoints hold its name and not its weights.

    Args:
        bfloat16_parts: submodules that run in bfloat16 on a processor that has it, which doubles
            their speed. "" is the whole network.
    """

    def __init__(self, loader: str, name: str, bfloat16_parts: Sequence[str] = ()) -> None:
        self.loader, self.name, self.bfloat16_parts = loader, name, bfloat16_parts
        self._uses_bfloat16 = False

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights cannot be copied, and suit only this processor. A copy loads its own."""
        state = vars(self) | {"_uses_bfloat16": False}
        if self._uses_bfloat16:
            del state["network"]
        return state

    @cached_property
    def network(self) -> Any:
        network, report = fetch(self._load, self.name, is_weights=True)
        if missing := sorted(report["missing_keys"]):
            raise SggError(f"{self.name} is not a {self.loader}: it has no {missing[0]}")
        network.eval().requires_grad_(False)
        return fuse_for_inference(network) if self.is_fusable else network

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.name)

    @property
    def is_fusable(self) -> bool:
        """Whether the network is known to suit `fuse_for_inference`."""
        return True

    def on(self, device: Any) -> Any:
        """The network, on this device."""
        network = self.network if self.network.device == device else self.network.to(device)
        suits_bfloat16 = HAS_BFLOAT16 and self.bfloat16_parts and network.device.type == "cpu"
        if suits_bfloat16 and not self._uses_bfloat16:
            for part in self.bfloat16_parts:
                use_bfloat16(network.get_submodule(part))
            _use_attention(network, attention_by_products)
            self._uses_bfloat16 = True
        return network

    def _load(self, repository: str, **options: Any) -> Any:
        import transformers

        return getattr(transformers, self.loader).from_pretrained(
            repository, use_safetensors=True, output_loading_info=True, **options
        )


def _use_attention(network: Any, attention: Callable[..., Any]) -> None:
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import eager_mask

    AttentionInterface.register(attention.__name__, attention)
    AttentionMaskInterface.register(attention.__name__, eager_mask)  # else it gets no mask
    network.set_attn_implementation(attention.__name__)


def _split_revision(name: str) -> tuple[str, str | None]:
    if os.path.isdir(name):
        return name, None
    repository, _, revision = name.partition("@")
    return repository, revision or _REVISIONS.get(repository)
