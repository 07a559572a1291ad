"""Frozen pretrained models from the Hugging Face hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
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


def from_pretrained(loader: str, name: str, **options: Any) -> Any:
    """Call `transformers.<loader>.from_pretrained`, running no code that comes with the model."""
    import transformers  # takes seconds, which models without it should not pay

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # it would list every weight that goes unused
    load = getattr(transformers, loader).from_pretrained
    try:  # the cache first: it is quicker, and works offline
        return load(name, local_files_only=True, trust_remote_code=False, **options)
    except OSError:
        with download_errors(name):
            return load(name, trust_remote_code=False, **options)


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
