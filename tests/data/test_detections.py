import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.structures import Boxes, Instances

from sgg_plugin.data import load_annotations, with_detections
from sgg_plugin.modeling.detectors import Detector, DetectorOutput


class ThreeBoxes(Detector):
    names = ("sun", "unicorn")

    def forward(self, images, targets=None):
        found = Instances((72, 72), pred_boxes=Boxes(torch.tensor([[1.0, 2, 3, 4]] * 3)))
        found.pred_classes, found.scores = torch.tensor([0, 1, 0]), torch.tensor([0.9, 0.8, 0.1])
        return DetectorOutput(detections=[found])


def test_confident_detections_of_known_classes_join_the_true_boxes():
    name = with_detections("synthetic_val", ThreeBoxes(), T.Resize(72))
    extended, original = (load_annotations(it).graphs[0] for it in (name, "synthetic_val"))
    assert extended.labels == [*original.labels, "sun"]
    assert np.array_equal(extended.boxes, [*original.boxes, [2, 4, 6, 8]])
    assert extended.triplets() == original.triplets()
