"""From DETR's feature map and its 100 boxes of a real photo to RelDN's top 100 triplets.

How much can be skipped depends on the scores, so these must be real. Weights of the paper's size
are too large to ship; the row trains them on other photos, model-labelled by the default model.
"""

import skimage.data
import torch

from benchmarks.baselines import reldn as plain
from benchmarks.harness import Comparison
from sgg_plugin import Vocabulary, load_model
from sgg_plugin.layers.ranking import TripletRanker, all_pairs
from sgg_plugin.modeling import DetrDetector, RelDN, ResizeIntoRange
from sgg_plugin.structures import Scenes

TRAINING_STEPS = 60
RESIZE = ResizeIntoRange(640, 800, 1333)


def detect(detector, photo, device):
    """All of DETR's queries, best first."""
    image = RESIZE.get_transform(photo).apply_image(photo)
    outputs = detector([torch.tensor(image, device=device).permute(2, 0, 1)])
    return outputs.detections[0], outputs.features


def trained_reldn(detector, photos, device):
    torch.manual_seed(0)
    teacher = load_model(device=device)
    names, labeller = Vocabulary(detector.names, teacher.vocabulary.predicates), teacher.scorer
    model = RelDN(vocabulary=names, detector=detector).to(device)
    lessons = []
    for detections, features in (detect(detector, photo, device) for photo in photos):
        detections = detections[:10]
        scenes, pairs = Scenes.join([detections], names, features), all_pairs(10, model.device)
        with torch.no_grad():
            logits = labeller(scenes, labeller.describe_boxes(scenes), pairs).logits
        lessons.append((scenes, pairs, logits.softmax(dim=1)))

    optimizer = torch.optim.Adam(model.scorer.parameters(), lr=1e-4, fused=True)
    for step in range(TRAINING_STEPS):
        scenes, pairs, targets = lessons[step % len(lessons)]
        logits = model.scorer(scenes, model.scorer.describe_boxes(scenes), pairs).logits
        torch.nn.functional.cross_entropy(logits, targets).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval().requires_grad_(False)


def pair_ranking(device):
    detector, data = DetrDetector(score_threshold=0.0, nms_threshold=1.0), skimage.data
    photos = [data.coffee(), data.chelsea(), data.astronaut(), data.rocket()]
    model = trained_reldn(detector, photos, device)
    detections, features = detect(detector, data.stereo_motorcycle()[0], device)
    scenes, pairs = (
        Scenes.join([detections], model.vocabulary, features),
        all_pairs(len(detections), device),
    )
    details = {"boxes": len(detections)}

    def tuned():
        boxes = model.scorer.describe_boxes(scenes)
        details["pairs_scored"] = 0

        def probabilities(chunk):
            details["pairs_scored"] += len(chunk)
            return model.scorer(scenes, boxes, chunk).logits.softmax(dim=1)[:, 1:]

        top = TripletRanker(100, [1])(pairs, scenes.scores, probabilities)
        return torch.cat([top.pairs, top.predicates[:, None]], dim=1)

    def baseline():
        probabilities = plain.PlainScorer(model.scorer)(scenes, pairs).softmax(dim=1)[:, 1:]
        return plain.top_triplets(pairs, scenes.scores, probabilities)[0]

    return Comparison(
        tuned, baseline, lambda a, b: sorted(a.tolist()) == sorted(b.tolist()), details
    )


ROWS = {"pair_ranking": pair_ranking}
