"""Generated videos of coloured boxes, and a model that finds them in milliseconds."""

from fractions import Fraction

import av
import cv2
import numpy as np
import torch
from detectron2.config import LazyCall as L
from detectron2.structures import Boxes, Instances

from sgg_plugin.modeling import Detector
from sgg_plugin.modeling.detectors.base import DetectorOutput
from tests.tiny_models import NAMES, quick_config, save_with_priors

COLOURS = {"horse": (255, 0, 0), "person": (0, 255, 0), "tree": (0, 0, 255)}


class ColourDetector(Detector):
    """Finds each patch of one of `COLOURS`, with a score of 0.9."""

    @property
    def names(self):
        return NAMES.objects

    def output_shape(self):
        return {}

    def forward(self, images, targets=None):
        return DetectorOutput(detections=list(map(self._detect, images)), images=images)

    def _detect(self, image):
        boxes, classes, pixels = [], [], image.numpy()[:, ::2, ::2]
        for channel in range(3):
            mask = (pixels[channel] > 200) & (pixels[channel - 1] < 60)
            for x, y, width, height, area in cv2.connectedComponentsWithStats(mask.view("u1"))[2][
                1:
            ]:
                if area > 8:
                    boxes.append([x, y, x + width, y + height])
                    classes.append(channel)
        classes = torch.tensor(classes, dtype=torch.long)
        return Instances(
            tuple(image.shape[1:]),
            pred_boxes=Boxes(2 * torch.tensor(boxes, dtype=torch.float).reshape(-1, 4)),
            pred_classes=classes,
            scores=torch.full((len(classes),), 0.9),
            class_probabilities=0.9 * torch.eye(3)[classes],
            box_features=torch.eye(3)[classes],
        )


def colour_model(folder):
    """A `ColourDetector`, and a scorer for which each person rides each horse."""
    config = quick_config()
    config.model.detector = L(ColourDetector)()
    config.model.update(visual=False, skip=False, spatial=False, tasks=["sgdet", "predcls"])
    config.dataloader.test.mapper.update(augmentations=[], image_format="RGB")
    return save_with_priors(config, folder, [0.97, 0.01, 0.01, 0.01], [0.1, 0.05, 0.05, 0.8])


def scenery(width, height, seed=0):
    """Grey blotches, as RGB."""
    noise = np.random.default_rng(seed).integers(40, 190, (height // 8, width // 8), np.uint8)
    return cv2.cvtColor(cv2.resize(noise, (width, height)), cv2.COLOR_GRAY2RGB)


def with_boxes(pixels, objects):
    """A copy of the pixels with a patch for each (label, box)."""
    pixels = pixels.copy()
    for label, (left, top, right, bottom) in objects:
        pixels[top:bottom, max(left, 0) : max(right, 0)] = COLOURS[label]
    return pixels


def write_video(path, frames, rate=10, times=None):
    """Encode RGB arrays, at a frame rate or at the given seconds."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast"})
        encoder = stream.codec_context
        encoder.time_base = Fraction(1, 600)
        for number, pixels in enumerate(frames):
            if number == 0:
                encoder.height, encoder.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = round(600 * (times[number] if times else number / rate))
            frame.time_base = encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
