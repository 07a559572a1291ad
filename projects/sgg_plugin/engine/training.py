"""Training and evaluation from a LazyConfig, on detectron2's trainer and hooks."""

import logging
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from detectron2.config import instantiate
from detectron2.engine import (
    AMPTrainer,
    SimpleTrainer,
    create_ddp_model,
    default_setup,
    default_writers,
    hooks,
)
from detectron2.evaluation import inference_on_dataset, print_csv_format
from detectron2.evaluation.testing import flatten_results_dict
from detectron2.utils import comm
from detectron2.utils.events import EventStorage, JSONWriter
from detectron2.utils.logger import setup_logger
from omegaconf import DictConfig
from torch import nn

from ..checkpoint.model_folder import describe_model, save_model
from ..errors import SggError
from ..modeling.weights import StrictCheckpointer, load_weights
from .overrides import load_config


def run(arguments: Namespace) -> None:
    """One process's share of the job that detectron2's default arguments describe."""
    config = load_config(arguments.config_file, arguments.opts)
    last = StrictCheckpointer(nn.Module(), config.train.output_dir).get_checkpoint_file()
    weights = last if arguments.resume and last else config.train.init_checkpoint
    if arguments.eval_only and not weights:
        raise SggError(
            "there are no weights to evaluate: set train.init_checkpoint, or pass --resume with "
            "the train.output_dir of a run"
        )
    detector = config.model.get("detector") or {}
    if "rcnn" in detector and detector.get("frozen") and not (weights or detector.get("weights")):
        raise SggError(
            "the R-CNN is frozen with random weights: set model.detector.weights or "
            "train.init_checkpoint"
        )
    if len(set(comm.all_gather(os.path.basename(last) if arguments.resume else ""))) > 1:
        raise SggError(
            "the machines would resume from different checkpoints; give them one shared "
            "train.output_dir, or copy the first machine's to the others"
        )
    has_model = Path(config.train.output_dir, "model").exists()
    if (last or has_model) and not (arguments.eval_only or (arguments.resume and last)):
        raise SggError(
            f"{config.train.output_dir} already holds a run, which this one would overwrite; "
            "pass --resume to continue it from a checkpoint, or set another train.output_dir"
        )
    default_setup(config, arguments)
    setup_logger(config.train.output_dir, comm.get_rank(), name="sgg_plugin")
    logging.getLogger(SimpleTrainer.__module__).addFilter(_is_no_users_error)
    if arguments.eval_only:
        evaluate_checkpoint(config, weights)
    else:
        train(config, arguments.resume)


def _is_no_users_error(record: logging.LogRecord) -> bool:
    """The trainer logs each error's traceback before it raises the error."""
    return not (record.exc_info and isinstance(record.exc_info[1], SggError))


def evaluate(config: DictConfig, model: nn.Module) -> dict[str, Any]:
    """{task: {metric: value}} on the test data, in the main process."""
    if "evaluator" not in config.dataloader:
        return {}
    loader = instantiate(config.dataloader.test)
    results = inference_on_dataset(model, loader, instantiate(config.dataloader.evaluator))
    print_csv_format(results)
    return results


def evaluate_checkpoint(config: DictConfig, weights: str) -> dict[str, Any]:
    model = instantiate(config.model).to(config.train.device)
    load_weights(model, weights)
    results = evaluate(config, model)
    if comm.is_main_process():
        with EventStorage() as storage:
            storage.put_scalars(**flatten_results_dict(results), smoothing_hint=False)
            writer = JSONWriter(os.path.join(config.train.output_dir, "metrics.json"))
            writer.write()
            writer.close()
    return results


def train(config: DictConfig, resume: bool = False) -> nn.Module:
    """Train, write the model folder, and evaluate."""
    settings = config.train
    description = describe_model(config)  # what cannot be saved should fail before training
    if "evaluator" in config.dataloader:
        instantiate(config.dataloader.test)  # as should missing test data
    model = instantiate(config.model).to(settings.device)
    config.optimizer.params.model = model
    optimizer = instantiate(config.optimizer)

    on_cpu = {"device_ids": None} if settings.device == "cpu" else {}
    parallel = create_ddp_model(model, **on_cpu | dict(settings.ddp))
    if settings.amp.enabled and settings.device == "cpu":
        raise SggError("train.amp.enabled needs a CUDA device")
    trainer_class = AMPTrainer if settings.amp.enabled else SimpleTrainer
    trainer = trainer_class(parallel, instantiate(config.dataloader.train), optimizer)
    checkpointer = StrictCheckpointer(model, settings.output_dir, trainer=trainer)

    def write_folder(_: SimpleTrainer) -> None:
        if trainer.iter >= settings.max_iter:  # hooks also run after a failure
            save_model(model, description, Path(settings.output_dir, "model"))

    before: list[Any] = []
    after: list[Any] = []
    if comm.is_main_process():
        before = [
            hooks.PeriodicCheckpointer(checkpointer, **settings.checkpointer),
            hooks.CallbackHook(after_train=write_folder),
        ]
        writers = default_writers(settings.output_dir, settings.max_iter)
        after = [hooks.PeriodicWriter(writers, settings.log_period)]
    trainer.register_hooks(
        [
            hooks.IterationTimer(),
            hooks.LRScheduler(scheduler=instantiate(config.lr_multiplier)),
            *before,
            hooks.EvalHook(settings.eval_period, lambda: evaluate(config, model)),
            *after,
        ]
    )

    if resume and checkpointer.has_checkpoint():
        checkpointer.load(checkpointer.get_checkpoint_file())
        start = trainer.iter + 1
    else:
        allowances = settings.get("new_weights", ()), settings.get("unused_weights", ())
        StrictCheckpointer(model, "", *allowances).load(settings.init_checkpoint or "")
        start = 0
    trainer.train(start, settings.max_iter)
    return model
