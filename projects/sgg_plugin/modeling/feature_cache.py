"""A frozen network's output for an image, kept on disk."""

from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor

from ..files import atomic_path
from ..layers.fingerprint import tensor_digest
from .hub import HubModel, pin_revision

Network = Callable[[Tensor], dict[str, Tensor]]


def cached_tensors(folder: str, key: str, image: Tensor, run: Network) -> dict[str, Tensor]:
    """`run(image)`, kept in `folder` under a hash of the pixels and of `key`, which names `run`."""
    path = Path(folder, f"{tensor_digest([image], key)}.safetensors")
    if not path.exists():
        with atomic_path(path) as scratch:
            save_file({name: x.contiguous() for name, x in run(image).items()}, scratch)
    return load_file(path, str(image.device))


def cached_features(
    folder: str | None, network: HubModel, image: Tensor, run: Network
) -> dict[str, Tensor]:
    """`run(image)` in float32, read from `folder` if it is there. None keeps nothing."""
    if folder is None:
        tensors = run(image)
    else:
        tensors = cached_tensors(folder, pin_revision(network.name), image, run)
    return {name: x.float() for name, x in tensors.items()}
