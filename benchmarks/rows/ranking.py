"""From the default model's detections of a real photo to RelDN's top 100 triplets.

The detector's threshold, its NMS, the limit on boxes and the ranker are as shipped. How much can be
skipped depends on the scores, so these must be real. Weights of the paper's size are too large to
ship; the row trains RelDN's small layers on other photos, model-labelled by the default model.
"""

import skimage.data
import torch

from benchmarks.baselines import reldn as plain
from benchmarks.harness import Comparison
from sgg_plugin import load_model
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import RelDN
from sgg_plugin.structures import Scenes

TRAINING_STEPS, TRAINING_BOXES = 45, 10


@torch.no_grad()
def detect(model, photo, max_boxes=None):
    """The photo's scenes, and all their pairs."""
    image, names = torch.tensor(photo, device=model.device).permute(2, 0, 1), model.vocabulary
    outputs = model.detector.detect([image], names.objects)
    detections = model.object_finder.detect(outputs, names.objects)[0][:max_boxes]
    scenes = Scenes.join([detections], names, outputs.features)
    return scenes, all_pairs(len(detections), model.device)


def logits_of(model, scenes, pairs):
    return model.scorer(scenes, model.scorer.describe_boxes(scenes), pairs).logits


def trained_reldn(teacher, photos):
    torch.manual_seed(0)
    model = RelDN(vocabulary=teacher.vocabulary, detector=teacher.detector).to(teacher.device)
    examples = [detect(teacher, photo, TRAINING_BOXES) for photo in photos]
    with torch.no_grad():
        targets = [logits_of(teacher, *example).softmax(dim=1) for example in examples]

    model.requires_grad_(False)
    scorer = model.scorer
    layers = torch.nn.ModuleList([scorer.spatial, scorer.visual.skips, scorer.visual.output])
    optimizer = torch.optim.Adam(layers.requires_grad_().parameters(), lr=1e-3)
    for step in range(TRAINING_STEPS):
        logits = logits_of(model, *examples[step % len(photos)])
        torch.nn.functional.cross_entropy(logits, targets[step % len(photos)]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval().requires_grad_(False)


def pair_ranking(device):
    default_model, data = load_model(device=device), skimage.data
    model = trained_reldn(default_model, [data.coffee(), data.chelsea(), data.astronaut()])
    scenes, pairs = detect(default_model, data.stereo_motorcycle()[0])
    details = {"boxes": len(scenes.boxes), "pairs": len(pairs)}
    twin, ranker = plain.PlainScorer(model.scorer), model.ranker

    @torch.no_grad()
    def tuned():
        boxes = model.scorer.describe_boxes(scenes)
        details["pairs_scored"] = 0

        def probabilities(chunk):
            details["pairs_scored"] += len(chunk)
            return model.scorer(scenes, boxes, chunk).logits.softmax(dim=1)[:, 1:]

        top = ranker(pairs, scenes.scores, probabilities)
        return torch.cat([top.pairs, top.predicates[:, None]], dim=1)

    @torch.no_grad()
    def baseline():
        probabilities = twin(scenes, pairs).softmax(dim=1)[:, 1:]
        rankings = [
            plain.top_triplets(pairs, scenes.scores, probabilities, ranker.top_k, limit)[0]
            for limit in (limit or probabilities.shape[1] for limit in ranker.predicates_per_pair)
        ]
        return torch.cat(rankings)

    def agree(actual, expected):
        return actual.unique(dim=0).equal(expected.unique(dim=0))

    return Comparison(tuned, baseline, agree, details)


ROWS = {"pair_ranking": pair_ranking}
