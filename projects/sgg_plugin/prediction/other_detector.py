"""Putting another detector into a loaded model."""

import os

from ..errors import SggError
from ..graph import Vocabulary
from ..layers.fingerprint import settings_of, tensor_digest
from ..modeling import Detector, SceneGraphModel, TransformersDetector


def swap_detector(model: SceneGraphModel, detector: str | os.PathLike[str] | Detector) -> None:
    """Replace the model's detector, by a `Detector` or one of transformers' by name or folder.

    A scorer that takes any names then has the detector's classes as its default objects.
    """
    scorer = model.scorer
    if scorer.reads_box_features or (scorer.reads_pixels and model.detector.output_shape()):
        raise SggError(
            f"this model's scorer, {type(scorer).__name__}, reads the features of the detector "
            "that it was trained with, so it cannot take another. Pass the other detector's boxes "
            "with --boxes, or train with it as model.detector"
        )
    if not isinstance(detector, Detector):
        detector = TransformersDetector(
            os.fspath(detector), image_format=model.image_format, rescale_scores=True
        )
    if detector.names and not detector.open_vocabulary and scorer.open_vocabulary:
        model.vocabulary = Vocabulary(detector.names, model.vocabulary.predicates)
    elif detector.names is None and not detector.open_vocabulary:
        raise SggError("the detector's classes have no names; give it names=[...]")
    model.detector = model.object_finder.detector = detector.to(model.device).eval()


def detector_digest(detector: Detector) -> str:
    """A hash of all that the detector's results depend on."""
    tensors, context = list(detector.state_dict().values()), repr(settings_of(detector))
    if isinstance(detector, TransformersDetector):
        tensors += detector.pretrained.network.state_dict().values()
        context += repr((detector.names, detector.input_settings()))
    return tensor_digest(tensors, context)
