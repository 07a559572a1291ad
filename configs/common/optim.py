import torch
from detectron2.config import LazyCall as L
from detectron2.solver import WarmupParamScheduler
from fvcore.common.param_scheduler import CosineParamScheduler, MultiStepParamScheduler

from sgg_plugin.engine.optimizer import parameter_groups

AdamW = L(torch.optim.AdamW)(
    params=L(parameter_groups)(base_lr="${..lr}", lr_factors={}),
    lr=1e-3,
    weight_decay=0.01,
    fused=True,
)

SGD = L(torch.optim.SGD)(
    params=L(parameter_groups)(base_lr="${..lr}", lr_factors={}),
    lr=0.01,
    momentum=0.9,
    weight_decay=1e-4,
)

cosine = L(WarmupParamScheduler)(
    scheduler=L(CosineParamScheduler)(start_value=1.0, end_value=0.01),
    warmup_factor=0.01,
    warmup_length=0.05,
)


def stepped(drops, max_iter, warmup_iter=500, warmup_factor=1 / 3):
    """A schedule that divides the rate by ten at each of `drops`, scaled to `train.max_iter`."""
    return L(WarmupParamScheduler)(
        scheduler=L(MultiStepParamScheduler)(
            values=[0.1**step for step in range(len(drops) + 1)], milestones=[*drops, max_iter]
        ),
        warmup_factor=warmup_factor,
        warmup_length=warmup_iter / max_iter,
    )
