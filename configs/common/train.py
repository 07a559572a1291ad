import torch

train = dict(
    output_dir="output",
    init_checkpoint="",
    # Patterns of names that may differ between init_checkpoint and the model. Any other
    # difference is an error.
    new_weights=[],
    unused_weights=[],
    max_iter=1000,
    seed=0,
    device="cuda" if torch.cuda.is_available() else "cpu",
    amp=dict(enabled=False),
    ddp=dict(broadcast_buffers=False, find_unused_parameters=False, fp16_compression=False),
    # A run that is no longer than the period gets five checkpoints.
    checkpointer=dict(period=5000, max_to_keep=3),
    eval_period=0,  # only at the end
    log_period=50,
)
