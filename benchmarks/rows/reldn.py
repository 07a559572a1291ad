"""RelDN at the paper's size: 1,024 wide, on 7 x 7 x 256 features, with VG150's class counts."""

import torch
from detectron2.layers import ShapeSpec
from detectron2.structures import Boxes, Instances

from benchmarks.baselines import reldn as plain
from benchmarks.harness import Comparison
from sgg_plugin import Vocabulary
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import ContrastiveLosses, Detector, RelDN
from sgg_plugin.modeling.sampling import match_pairs
from sgg_plugin.modeling.scorers.reldn import contrastive_losses
from sgg_plugin.structures import Relations, Scenes

NAMES = Vocabulary(map(str, range(150)), map(str, range(50)))
HEIGHT, WIDTH = 800, 1216


class Pyramid(Detector):
    def output_shape(self):
        return {f"p{level}": ShapeSpec(channels=256, stride=2**level) for level in range(2, 6)}


def paper_sized_model(device):
    torch.manual_seed(0)
    return RelDN(vocabulary=NAMES, detector=Pyramid(), contrastive=ContrastiveLosses()).to(device)


def random_boxes(count):
    """Sides from 32 to 512 pixels, evenly on a log scale."""
    sides = 2 ** (5 + 3 * torch.rand(count, 1) + torch.rand(count, 2))
    starts = torch.rand(count, 2) * (torch.tensor([WIDTH, HEIGHT]) - sides)
    return torch.cat([starts, starts + sides], dim=1)


def scene_of(boxes, labels, device):
    detections = Instances(
        (HEIGHT, WIDTH), pred_boxes=Boxes(boxes), pred_classes=labels, scores=torch.ones(len(boxes))
    )
    features = {
        name: torch.randn(1, 256, HEIGHT // shape.stride, WIDTH // shape.stride, device=device)
        for name, shape in Pyramid().output_shape().items()
    }
    return Scenes.join([detections.to(device)], NAMES, features)


@torch.no_grad()
def all_logits(model, scenes, pairs):
    boxes = model.scorer.describe_boxes(scenes)
    chunks = pairs.split(model.ranker.chunk_size)
    return torch.cat([model.scorer(scenes, boxes, chunk).logits for chunk in chunks])


def close(actual, expected):
    """To a thousandth of the largest value, in each of the results."""
    pairs = (
        zip(actual, expected, strict=True) if isinstance(actual, tuple) else [(actual, expected)]
    )
    return all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in pairs)


def pair_scoring(device):
    model = paper_sized_model(device).eval()
    scenes = scene_of(random_boxes(100), torch.randint(150, [100]), device)
    pairs, baseline = all_pairs(100, device), torch.no_grad()(plain.PlainScorer(model.scorer))
    return Comparison(
        lambda: all_logits(model, scenes, pairs), lambda: baseline(scenes, pairs), close
    )


def head_training_step(device):
    """One image with 20 true boxes, 15 relations and 100 detections around the true boxes."""
    model = paper_sized_model(device)
    truth, labels, source = random_boxes(20), torch.randint(150, [20]), torch.randint(20, [100])
    sides = (truth[:, 2:] - truth[:, :2]).repeat(1, 2)
    detections = truth[source] + 0.1 * sides[source] * torch.randn(100, 4)
    scenes = scene_of(torch.cat([truth, detections]), torch.cat([labels, labels[source]]), device)
    relations = Relations(all_pairs(20)[torch.randperm(380)[:15]], torch.randint(50, [15]))
    relations, scorer = relations.to(device), model.scorer
    # The paper trains the backbone that unions are pooled from, so the maps need gradients.
    trained = [*scorer.parameters(), *(x.requires_grad_() for x in scenes.features.values())]

    def sample():
        torch.manual_seed(0)
        targets = match_pairs(scenes, [20], [relations], overlapping_only=True)
        return targets, model.sampler(targets)

    def with_gradients(losses, leaves):
        return losses, *torch.autograd.grad(losses.sum(), leaves, materialize_grads=True)

    def tuned():
        losses = scorer.losses(scenes, *sample())
        return with_gradients(torch.stack(list(losses.values())), trained)

    # The baseline is handed the same samples ready-made, so that the results can be compared.
    targets, main = sample()
    samples = [mask[0] for mask in (main, *scorer.contrastive.sample(targets))]
    twin = plain.PlainScorer(scorer)
    reordered = {head[0].weight: weight for head, weight in twin.first_weights.items()}
    leaves = [reordered.get(tensor, tensor) for tensor in trained]

    def baseline():
        return with_gradients(plain.training_losses(twin, scenes, relations, samples), leaves)

    def agree(actual, expected):  # a ReLU at its kink may fall either way, so compare in the norm
        expected = expected[0], *torch.autograd.grad(leaves, trained, expected[1:])
        return all((a - b).norm() <= 0.01 * b.norm() for a, b in zip(actual, expected, strict=True))

    return Comparison(tuned, baseline, agree)


def contrastive(device):
    """One side's three losses and their gradient, for 256 pairs with 64 anchors."""
    torch.manual_seed(0)
    logits = torch.randn(256, 51, device=device, requires_grad=True)
    labels = torch.randint(1, 51, [256]) * (torch.arange(256) < 128)
    rest = [x.to(device) for x in (torch.randint(64, [256]), labels, torch.randint(-1, 8, [256]))]

    def with_gradient(function):
        losses = function(logits, *rest)
        return losses, *torch.autograd.grad(losses.sum(), logits)

    return Comparison(
        lambda: with_gradient(contrastive_losses),
        lambda: with_gradient(plain.contrastive_losses),
        close,
    )


ROWS = {
    "pair_scoring": pair_scoring,
    "head_training_step": head_training_step,
    "contrastive_losses": contrastive,
}
