"""PredCls with either prompt, on one image of 50 boxes and 50 predicates.

The shortlist is only as good as its training, so the row first fine-tunes for a few seconds. The
encoders are those of the quick configs, with random weights.
"""

import logging
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from detectron2.config import instantiate
from detectron2.utils.env import seed_all_rng
from torch import Tensor

from benchmarks.baselines import prompts as plain
from benchmarks.harness import Comparison
from benchmarks.mosaics import register_mosaics
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import evaluate
from sgg_plugin.layers.ranking import TripletRanker, all_pairs
from sgg_plugin.modeling import GivenBoxes, PromptSGG
from sgg_plugin.modeling.detectors.objects import given_boxes
from sgg_plugin.structures import Scenes

CONFIGS = Path(__file__).parents[2] / "configs/quick"
STEPS, TOP_K, MOST_RECALL_LOST = 150, 50, 0.5


def fine_tuned(prompt: str, device: str, folder: Path) -> tuple[PromptSGG, dict, dict]:
    """The model, a test input, and its recall with and without the shortlist."""
    seed_all_rng(0)
    config = load_config(CONFIGS / f"prompt_{prompt}.py")
    backbone = config.model.detector.rcnn.backbone
    config.model.detector = dict(_target_=GivenBoxes, backbone=backbone, frozen=True)
    config.model.tasks, config.train.output_dir = ["predcls"], str(folder)
    config.dataloader.train.dataset.names = register_mosaics(folder / "train", 0, 2 * STEPS)
    config.dataloader.test.dataset.names = register_mosaics(folder / "test", 2, 10)
    config.dataloader.train.total_batch_size = 2

    model = config.optimizer.params.model = instantiate(config.model).to(device)
    optimizer = instantiate(config.optimizer)
    for batch in islice(instantiate(config.dataloader.train), STEPS):
        sum(model(batch).values()).backward()
        optimizer.step()
        optimizer.zero_grad()

    logging.disable(logging.WARNING)  # the evaluator would remark on the decoy predicates
    recalls = {}
    for name, max_pairs in (("recall_all_pairs", None), ("recall", model.scorer.max_pairs)):
        model.scorer.max_pairs = max_pairs
        recalls[name] = evaluate(config, model)["predcls"][f"R@{TOP_K}"]
    [model_input] = next(iter(instantiate(config.dataloader.test)))
    return model.eval().requires_grad_(False), model_input, recalls


def prompt_inference(device: str, prompt: str) -> Comparison:
    with TemporaryDirectory() as folder:
        model, model_input, recalls = fine_tuned(prompt, device, Path(folder))

    def tuned() -> tuple[Tensor, ...]:
        model.scorer.encoders.text.clear_cache()  # the worst case: a first image
        [output] = model.inference([model_input], "predcls", ranker=TripletRanker(TOP_K, [1]))
        return output["relations"].scores, output["relations"].pairs, output["relations"].predicates

    def baseline() -> tuple[Tensor, ...]:
        features = model.detector([model_input["image"].to(device)]).features
        targets = model_input["instances"].to(device)
        boxes = given_boxes(targets, targets.gt_classes)
        pairs = all_pairs(len(boxes), device)
        scenes = Scenes.join([boxes], model_input["vocabulary"], features)
        scores, predicates = plain.probabilities(model.scorer, scenes, pairs).max(dim=1)
        top = scores.topk(TOP_K)
        return top.values, pairs[top.indices], predicates[top.indices]

    def agree(actual: tuple[Tensor, ...], expected: tuple[Tensor, ...]) -> bool:
        triplets = [
            sorted(torch.column_stack(ranking[1:]).tolist()) for ranking in (actual, expected)
        ]
        return (
            triplets[0] == triplets[1]
            and torch.allclose(actual[0], expected[0], atol=1e-4)
            and recalls["recall"] >= recalls["recall_all_pairs"] - MOST_RECALL_LOST
        )

    return Comparison(tuned, baseline, agree, recalls)


ROWS = {
    "prompt_inference": partial(prompt_inference, prompt="hard"),
    "prompt_inference_soft": partial(prompt_inference, prompt="soft"),
}
