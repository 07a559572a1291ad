"""A frozen network's output for an image, kept on disk."""

from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor

from ..files import atomic_path
from ..layers.fingerprint import tensor_digest
from .hub import HubModel, pin_revision


def cached_features(
    folder: str | None, network: HubModel, image: Tensor, run: Callable[[Tensor], dict[str, Tensor]]
) -> dict[str, Tensor]:
    """`run(image)` in float32, read from `folder` if it is there. None keeps nothing."""
    if folder is None:
        tensors = run(image)
    else:
        path = Path(folder, f"{tensor_digest([image], pin_revision(network.name))}.safetensors")
        if not path.exists():
            with atomic_path(path) as scratch:
                save_file({name: x.contiguous() for name, x in run(image).items()}, scratch)
        tensors = load_file(path, str(image.device))
    return {name: x.float() for name, x in tensors.items()}
