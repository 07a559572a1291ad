"""What `SceneGraphModel` promises to a scorer, on a detector with fixed detections."""

import pytest
import torch
from detectron2.structures import Boxes, Instances
from torch import nn

from sgg_plugin import Vocabulary
from sgg_plugin.modeling import Detector, PairScorer, SceneGraphModel, TripletRanker
from sgg_plugin.modeling.detectors import DetectorOutput
from sgg_plugin.modeling.scorer import BoxDescriptions, PairScores
from sgg_plugin.structures import Relations, to_scene_graph

NAMES = Vocabulary(["cat", "dog", "mat"], ["on"])
# An animal that is detected twice, as a cat and as a dog, and a mat.
BOXES = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 11], [0, 20, 30, 30]])
PROBABILITIES = torch.tensor([[0.6, 0.3, 0], [0.2, 0.5, 0], [0, 0, 0.4]])


class FixedDetector(Detector):
    def forward(self, images, targets=None):
        scores, classes = PROBABILITIES.max(dim=1)
        fields = dict(class_probabilities=PROBABILITIES, box_features=BOXES[:, :0])
        detections = Instances(
            (50, 50), pred_boxes=Boxes(BOXES), pred_classes=classes, scores=scores, **fields
        )
        return DetectorOutput(detections=[detections] * len(images))


class RecordingScorer(PairScorer):
    """Every pair is "on" with probability 0.5."""

    def __init__(self, object_probabilities=None, **flags):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(2))
        self.object_probabilities, self.calls = object_probabilities, []
        vars(self).update(flags)

    def describe_boxes(self, scenes):
        self.scenes = scenes
        logits = self.object_probabilities and torch.tensor(self.object_probabilities).log()
        return BoxDescriptions(scenes.boxes, logits=logits)

    def forward(self, scenes, boxes, pairs):
        self.calls.append(len(pairs))
        return PairScores(self.bias.expand(len(pairs), 2), pairs.float())


def build(scorer, **options):
    return SceneGraphModel(vocabulary=NAMES, detector=FixedDetector(), scorer=scorer, **options)


def annotated(classes=(1, 2), boxes=BOXES[[0, 2]]):
    instances = Instances((50, 50), gt_boxes=Boxes(boxes), gt_classes=torch.tensor(classes))
    relations = Relations(torch.tensor([[0, 1]]), torch.tensor([0]))
    return {"image": torch.zeros(3, 50, 50), "instances": instances, "relations": relations}


def graph_of(model, task, model_input=None, **options):
    [output] = model.eval().inference([model_input or annotated()], task, **options)
    return to_scene_graph({}, output)


def test_refined_labels_rank_the_triplets_and_their_duplicates_go():
    refined = [[0.1, 0.1, 0.7, 0.1], [0, 0.1, 0.8, 0.1], [0.5, 0, 0, 0.5]]
    graph = graph_of(build(RecordingScorer(refined)), "sgdet")
    assert (graph.labels, graph.boxes[0, 3]) == (["dog", "mat"], 11)
    assert sorted(graph.triplets()) == [("dog", "on", "mat"), ("mat", "on", "dog")]
    assert graph.relation_scores == pytest.approx([0.8 * 0.5 * 0.5] * 2)


def test_only_labels_that_were_not_given_are_refined():
    model = build(RecordingScorer([[0, 0.9, 0.1, 0], [0.1, 0, 0.6, 0.3]]))
    assert graph_of(model, "sgcls").labels == ["cat", "dog"]
    graph = graph_of(model, "predcls", annotated([2, -1]))
    assert graph.labels == ["mat", "dog"]
    assert graph.object_scores == pytest.approx([1, 0.6])


def test_a_closed_scorer_keeps_its_own_ids_whichever_names_are_asked_for():
    model = build(RecordingScorer(reads_box_features=True))
    graph = graph_of(model, "sgdet", vocabulary=Vocabulary(["mat", "dog"], ["on"]))
    assert graph.labels == ["dog", "mat"]
    assert model.scorer.scenes.labels.tolist() == [1, 2]
    assert model.scorer.scenes.class_probabilities[:, 1:].equal(PROBABILITIES[1:, 1:])


def test_a_scorer_can_have_all_pairs_in_one_call():
    ranker = TripletRanker(top_k=1, chunk_size=2, min_box_score=0.45)
    model = build(RecordingScorer(needs_all_pairs=True), ranker=ranker)
    graph = graph_of(model, "sgdet", features=True)
    assert model.scorer.calls == [6]
    assert graph.relation_features.tolist() == graph.pairs.tolist() == [[0, 1]]


def test_training_keeps_the_predicted_labels():
    model = build(RecordingScorer())
    model([annotated()])
    assert model.scorer.scenes.labels.tolist() == [1, 2, 0, 1, 2]
    assert model.scorer.scenes.gt_classes.tolist() == [1, 2, 1, 1, 2]


@pytest.mark.parametrize(
    ("task", "labels", "gt_classes"),
    [("predcls", [1, 2], [1, 2]), ("sgcls", [0, 2], [1, 2]), ("sgdet", [0, 2, 1], [1, 2, 1])],
)
def test_a_context_model_trains_on_the_boxes_of_its_task(task, labels, gt_classes):
    model = build(RecordingScorer(uses_context=True), tasks=[task])
    model([annotated()])
    scenes = model.scorer.scenes
    assert (scenes.labels.tolist(), scenes.gt_classes.tolist()) == (labels, gt_classes)
    assert scenes.is_labelled.tolist() == [task == "predcls"] * len(labels)


def test_a_box_with_no_evidence_stays_unnamed_and_unrelated():
    boxes = torch.cat([BOXES[[0, 2]], torch.tensor([[40.0, 40, 50, 50]])])
    graph = graph_of(build(RecordingScorer()), "predcls", annotated([-1, -1, -1], boxes))
    assert (graph.labels, graph.object_scores[2]) == (["cat", "mat", ""], 0)
    assert sorted(graph.pairs.tolist()) == [[0, 1], [1, 0]]


def test_an_input_without_annotations_gets_sgdet_alone():
    model = build(RecordingScorer(), tasks=["predcls", "sgdet"]).eval()
    [output] = model([{"image": torch.zeros(3, 50, 50), "height": 100, "width": 100}])
    assert (output["task"], output["other_tasks"]) == ("sgdet", [])
    assert output["instances"].pred_boxes.tensor.equal(2 * BOXES)
