import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.structures import Boxes, Instances

from sgg_plugin.data import hold_out, load_annotations, with_detections
from sgg_plugin.modeling.detectors import Detector, DetectorOutput


class ThreeBoxes(Detector):
    names = ("sun", "unicorn")

    def forward(self, images, targets=None):
        detections = Instances((72, 72), pred_boxes=Boxes(torch.tensor([[1.0, 2, 3, 4]] * 3)))
        detections.pred_classes, detections.scores = (
            torch.tensor([0, 1, 0]),
            torch.tensor([0.9, 0.8, 0.1]),
        )
        return DetectorOutput(detections=[detections])


class OneBox(Detector):
    names = ("sun",)

    def __init__(self, weight=1.0, setting=1.0):
        super().__init__()
        self.weight, self.setting = torch.nn.Parameter(torch.tensor(weight)), np.array(setting)

    def forward(self, images, targets=None):
        box = torch.tensor([[0, 0, self.weight.item(), self.setting.item()]])
        detections = Instances(images[0].shape[1:], pred_boxes=Boxes(box))
        detections.pred_classes, detections.scores = torch.tensor([0]), torch.tensor([0.6])
        return DetectorOutput(detections=[detections])


def test_each_detector_and_setting_gets_its_own_boxes():
    dataset = hold_out("synthetic_val", "validation", 3)

    def added(detector, side=144, min_score=0.5):
        name = with_detections(dataset, detector, T.Resize(side), min_score)
        extended, original = (load_annotations(part).graphs[0] for part in (name, dataset))
        return extended.boxes[len(original.boxes) :, 2:].tolist()

    assert added(OneBox()) == [[1, 1]]
    assert added(OneBox(weight=2.0)) == [[2, 1]]
    assert added(OneBox(setting=3.0)) == [[1, 3]]
    assert added(OneBox(), side=72) == [[2, 2]]
    assert added(OneBox(), min_score=0.7) == []
    assert len({with_detections(dataset, OneBox(), T.Resize(144)) for _ in range(2)}) == 1


def test_confident_detections_of_known_classes_join_the_true_boxes():
    name = with_detections("synthetic_val", ThreeBoxes(), T.Resize(72))
    extended, original = (load_annotations(part).graphs[0] for part in (name, "synthetic_val"))
    assert extended.labels == [*original.labels, "sun"]
    assert np.array_equal(extended.boxes, [*original.boxes, [2, 4, 6, 8]])
    assert extended.triplets() == original.triplets()
