"""Training the duplicate removal network alone."""

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from ...errors import SggError
from .duplicate_removal import DuplicateRemoval


def train_duplicate_removal_only(model: nn.Module) -> list[nn.Parameter]:
    """Freeze all of `model` but its duplicate removal network, and return that one's parameters.

    In a LazyConfig: `optimizer.params = L(train_duplicate_removal_only)()`.
    """
    networks = [module for module in model.modules() if isinstance(module, DuplicateRemoval)]
    if not networks:
        raise SggError("the model has no duplicate removal: set roi_heads.duplicate_removal")
    model.requires_grad_(False)
    for module in model.modules():
        if isinstance(module, _BatchNorm):
            module.register_forward_pre_hook(_keep_statistics)
    return [
        parameter for network in networks for parameter in network.requires_grad_().parameters()
    ]


def _keep_statistics(norm: nn.Module, _inputs: object) -> None:
    # On every call, because the trainer puts the whole model back in training mode.
    norm.eval()
