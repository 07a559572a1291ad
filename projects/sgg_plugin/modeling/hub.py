"""Frozen pretrained models from the Hugging Face hub, or from a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from ..errors import SggError
from ..layers.fusion import fuse_for_inference


@contextmanager
def download_errors(name: str) -> Iterator[None]:
    """Turn a failure to fetch a model into a message with the remedy."""
    try:
        yield
    except OSError as error:
        raise SggError(
            f"cannot load the pretrained model {name!r}. The first use needs a connection to "
            f"huggingface.co; or copy a filled model cache here and set HF_HOME to it. ({error})"
        ) from error


def from_pretrained(
    loader: str, name: str, is_whole: Callable[[Any], bool] = lambda _: True, **options: Any
) -> Any:
    """Call `transformers.<loader>.from_pretrained`, running no code that comes with the model."""
    import transformers  # takes seconds, which models without it should not pay

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # it would list every weight that goes unused
    load = partial(
        getattr(transformers, loader).from_pretrained, trust_remote_code=False, **options
    )
    # The cache first: it is quicker, and works offline. A half-filled one fails in many ways.
    with suppress(Exception):
        if is_whole(cached := load(name, local_files_only=True)):
            return cached
    with download_errors(name):
        if not is_whole(fetched := load(name)):
            raise OSError(f"the files of its {loader} are missing")
        return fetched


def load_tokenizer(name: str) -> Any:
    """Given a model's config but no vocabulary, transformers silently makes a tokenizer that reads
    every word as unknown. The cache is in that state once the weights alone have been fetched."""
    return from_pretrained("AutoTokenizer", name, lambda it: len(it) > len(set(it.all_special_ids)))


class HubModel:
    """A frozen transformers model, loaded on first use.

    It is not an `nn.Module`, so its owner's checkpoints hold its name and not its weights.
    """

    def __init__(self, loader: str, name: str) -> None:
        self.loader, self.name = loader, name

    @cached_property
    def network(self) -> Any:
        network, report = from_pretrained(
            self.loader, self.name, use_safetensors=True, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):
            raise SggError(f"{self.name} is not a {self.loader}: it has no {missing[0]}")
        return fuse_for_inference(network.eval())

    def on(self, device: Any) -> Any:
        return self.network if self.network.device == device else self.network.to(device)
