"""Training and evaluation from a LazyConfig, on detectron2's trainer and hooks."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.data import build_detection_test_loader, build_detection_train_loader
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

from ..checkpoint import describe_model, save_model
from ..checkpoint.signatures import target_of
from ..data import SceneGraphMapper, build_test_loader, build_train_loader
from ..errors import SggError
from ..evaluation.result_files import BOX_FILES, replacing
from ..modeling.weights import StrictCheckpointer, load_weights
from .overrides import load_config
from .resume import RunState, completed_iterations, refuse_ignored_changes
from .run_folder import RunFolder

_logger = logging.getLogger(__name__)
_MIN_CHECKPOINTS = 5  # of a run that is no longer than its checkpoint period


def run(arguments: Namespace) -> None:
    """One process's share of the job that detectron2's default arguments describe."""
    config = load_config(arguments.config_file, arguments.opts)
    if arguments.eval_only:
        _evaluate_only(config, arguments)
    else:
        train(config, arguments.resume, arguments)


def evaluate(config: DictConfig, model: nn.Module) -> dict[str, Any]:
    """{task: {metric: value}} on the test data, in the main process."""
    if "evaluator" not in config.dataloader:
        return {}
    loader = _test_loader(config.dataloader.test)
    results = inference_on_dataset(model, loader, instantiate(config.dataloader.evaluator))
    print_csv_format(results)
    return results


def train(
    config: DictConfig, resume: bool = False, arguments: Namespace | None = None
) -> nn.Module:
    """Train, write the model folder, and evaluate.

    Args:
        arguments: the command line. With it, the log, the seed and config.yaml are set up too.
    """
    settings, folder = config.train, _run_folder(config)
    _check_device(settings)
    if settings.amp.enabled and settings.device == "cpu":
        raise SggError("train.amp.enabled needs a CUDA device")
    _check_frozen_rcnn(config, bool(resume and folder.last_checkpoint()))
    with folder.claimed(resume):
        if last := _checkpoint_to_resume(folder, resume):
            refuse_ignored_changes(config, last, trains=True)
        if arguments:
            _set_up(config, arguments, folder)
        model = instantiate(config.model).to(settings.device)
        description = describe_model(config)  # what cannot be saved should fail before training
        _announce_trust(description.untrusted_names)
        if "evaluator" in config.dataloader:
            _test_loader(config.dataloader.test)  # as should missing test data
        trainer, start, state = _build_trainer(config, model, last)

        def write_model(_: SimpleTrainer) -> None:
            if trainer.iter >= settings.max_iter:  # hooks also run after a failure
                with replacing(folder, folder.model_files()):
                    save_model(model, description, folder.model)

        run_hooks = [
            hooks.IterationTimer(),
            hooks.LRScheduler(None, instantiate(config.lr_multiplier)),
        ]
        if comm.is_main_process():
            checkpointer = StrictCheckpointer(model, folder, trainer=trainer, run=state)
            run_hooks += _checkpoint_hooks(settings, checkpointer, folder)
            run_hooks.append(hooks.CallbackHook(after_train=write_model))
        run_hooks.append(
            hooks.EvalHook(settings.eval_period, lambda: _score(config, model, folder))
        )
        if comm.is_main_process():
            writers = default_writers(settings.output_dir, settings.max_iter)
            run_hooks.append(hooks.PeriodicWriter(writers, settings.log_period))
        trainer.register_hooks(run_hooks)
        trainer.train(start, settings.max_iter)
    return model


def _build_trainer(
    config: DictConfig, model: nn.Module, last: str
) -> tuple[SimpleTrainer, int, RunState]:
    """The trainer with its weights and data in place, its first iteration, and the run's state."""
    settings = config.train
    config.optimizer.params.model = model
    optimizer = instantiate(config.optimizer)
    state, start = RunState(config, model, optimizer), 0
    if last:
        checkpoint = StrictCheckpointer(model).load(last)
        start = completed_iterations(checkpoint)
        state.continue_from(checkpoint)
    else:
        allowances = {key: settings.get(key, ()) for key in ("new_weights", "unused_weights")}
        StrictCheckpointer(model, **allowances).load(str(settings.init_checkpoint or ""))
    loader = _train_loader(config.dataloader.train, model, start)
    on_cpu = {"device_ids": None} if settings.device == "cpu" else {}
    parallel = create_ddp_model(model, **on_cpu | dict(settings.ddp))
    trainer = (AMPTrainer if settings.amp.enabled else SimpleTrainer)(parallel, loader, optimizer)
    if last:
        state.restore_trainer(trainer, checkpoint)
    return trainer, start, state


def _evaluate_only(config: DictConfig, arguments: Namespace) -> None:
    folder = run_folder = _run_folder(config)
    last = _checkpoint_to_resume(folder, arguments.resume)
    if not (weights := last or config.train.init_checkpoint):
        raise SggError(
            "there are no weights to evaluate: set train.init_checkpoint, or pass --resume with "
            "the train.output_dir of a run"
        )
    if last:
        refuse_ignored_changes(config, last, trains=False)
    if comm.all_gather(folder.holds_run())[0]:  # the run keeps its config and its predictions
        config.train.output_dir = str(folder.folder / "eval_only")
        folder = _run_folder(config)
    _check_device(config.train)
    with folder.claimed(trains=False):
        _set_up(config, arguments, folder)
        model = instantiate(config.model).to(config.train.device)
        load_weights(model, weights)
        results = _score(config, model, folder)
        if comm.is_main_process():
            _append_metrics(results, folder.metrics)
            if last:  # the figures of a run's own checkpoint also join its log of figures
                _append_metrics(results, run_folder.metrics)
            _logger.info("The results are in %s", folder.folder)


def _run_folder(config: DictConfig) -> RunFolder:
    if config.train.output_dir in (None, ""):
        raise SggError("train.output_dir must name a folder")
    config.train.output_dir = str(config.train.output_dir)
    prefix = config.train.get("checkpointer", {}).get("file_prefix", "model")
    return RunFolder(config.train.output_dir, prefix)


def _checkpoint_to_resume(folder: RunFolder, resume: bool) -> str:
    last = folder.last_checkpoint() if resume else ""
    if len(set(comm.all_gather(os.path.basename(last)))) > 1:
        raise SggError(
            "the machines would resume from different checkpoints; give them one shared "
            "train.output_dir, or copy the first machine's to the others"
        )
    return last


def _check_device(settings: DictConfig) -> None:
    try:
        device = torch.device(settings.device)
    except RuntimeError as error:
        raise SggError(f"train.device must be cpu, cuda or the like: {error}") from error
    if device.type == "cuda" and not torch.cuda.is_available():
        raise SggError(f"train.device is {settings.device}, but torch finds no CUDA device")


def _check_frozen_rcnn(config: DictConfig, resumes: bool) -> None:
    detector = config.model.get("detector") or {}
    has_weights = resumes or config.train.init_checkpoint or detector.get("weights")
    if "rcnn" in detector and detector.get("frozen") and not has_weights:
        raise SggError(
            "the R-CNN is frozen with random weights: set model.detector.weights or "
            "train.init_checkpoint"
        )


def _set_up(config: DictConfig, arguments: Namespace, folder: RunFolder) -> None:
    with replacing(folder, folder.configs):
        default_setup(config, arguments)
    setup_logger(config.train.output_dir, comm.get_rank(), name="sgg_plugin")
    logging.getLogger(SimpleTrainer.__module__).addFilter(_hide_user_errors)


def _hide_user_errors(record: logging.LogRecord) -> bool:
    """A log filter: the trainer would print a traceback before the error's own message."""
    return not (record.exc_info and isinstance(record.exc_info[1], SggError))


def _announce_trust(names: list[str]) -> None:
    if names and comm.is_main_process():
        options = " ".join(f"--trust {name}" for name in names)
        advice = "Loading imports them, so their modules must be on Python's path."
        if any(name.startswith("YOUR_MODULE.") for name in names):
            advice += " Move those of the config or script into a module: YOUR_MODULE."
        _logger.warning(
            "The model names classes from outside sgg_plugin. Prediction will need `sgg predict "
            "%s`, or Predictor(trusted=[...]). %s",
            options,
            advice,
        )


def _checkpoint_hooks(
    settings: DictConfig, checkpointer: StrictCheckpointer, folder: RunFolder
) -> list[hooks.HookBase]:
    options = dict(settings.checkpointer)
    if not 0 < options["period"] < settings.max_iter:
        options["period"] = max(1, ceil(settings.max_iter / _MIN_CHECKPOINTS))
    keep = options.pop("max_to_keep", None)  # detectron2 would count this process's only

    def prune(trainer: SimpleTrainer) -> None:
        if keep is not None and (trainer.iter + 1) % options["period"] == 0:
            folder.prune_checkpoints(keep)

    saving = hooks.PeriodicCheckpointer(checkpointer, **options)
    return [saving, hooks.CallbackHook(after_step=prune)]


def _train_loader(call: DictConfig, model: nn.Module, start_iter: int) -> Iterable[Any]:
    """The config's loader from `start_iter` on. Ours stands in for detectron2's."""
    builders = build_detection_train_loader, build_train_loader
    if target_of(call) not in builders or "cfg" in call:
        return islice(instantiate(call), start_iter, None)
    options: dict[Any, Any] = {"_target_": build_train_loader, "start_iter": start_iter}
    if target_of(call.get("mapper")) is SceneGraphMapper and not hasattr(model, "vocabulary"):
        options["mapper"] = {**call.mapper, "merge_classes": True}  # a detector reads ids only
    return instantiate({**call, **options})


def _test_loader(call: DictConfig) -> Iterable[Any]:
    is_stock = target_of(call) is build_detection_test_loader and "cfg" not in call
    return instantiate({**call, "_target_": build_test_loader} if is_stock else call)


def _score(config: DictConfig, model: nn.Module, folder: RunFolder) -> dict[str, Any]:
    """`evaluate`, with a guard for the files that a plain `COCOEvaluator` writes."""
    results = folder.results()
    with replacing(results, [results.folder / name for name in BOX_FILES]):
        return evaluate(config, model)


def _append_metrics(results: dict[str, Any], path: Path) -> None:
    with EventStorage() as storage:
        storage.put_scalars(**flatten_results_dict(results), smoothing_hint=False)
        writer = JSONWriter(str(path))
        writer.write()
        writer.close()
