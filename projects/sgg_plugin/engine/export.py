"""A model's pair scorer as an ONNX file."""

import io
import json
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from ..checkpoint import load_scene_graph_model
from ..errors import SggError
from ..files import Outputs
from ..graph import Vocabulary
from ..layers.ranking import all_pairs
from ..modeling import SceneGraphModel
from ..structures import Names, Scenes, translate_ids

OUTPUTS = ("probabilities", "pair_features")
_TOLERANCE = 1e-4


class ScorerGraph(nn.Module):
    """What the ONNX file computes, for one image.

    Inputs are `boxes` (N, 4), their `labels` (N,) and `scores` (N,), the `image_size` as
    (width, height), `pairs` (P, 2), and the detector's `maps` (1, C, H, W) if the scorer reads
    pixels. Outputs are each predicate's probability (P, predicates) and features (P, D).
    """

    def __init__(self, model: SceneGraphModel, vocabulary: Vocabulary) -> None:
        super().__init__()
        if model.scorer.reads_box_features:
            raise SggError("a scorer that reads the detector's box features cannot be exported")
        self.scorer, self.objects = model.scorer, vocabulary.objects
        self.long_tail = model.long_tail
        self.names = model.scored_vocabulary(vocabulary)
        self.columns = [1 + self.names.predicate_ids[name] for name in vocabulary.predicates]
        self.shapes = model.detector.output_shape() if model.scorer.reads_pixels else {}
        self.input_names = ["boxes", "labels", "scores", "image_size", "pairs", *self.shapes]

    def forward(
        self,
        boxes: Tensor,
        labels: Tensor,
        scores: Tensor,
        image_size: Tensor,
        pairs: Tensor,
        maps: Sequence[Tensor],
    ) -> tuple[Tensor, Tensor]:
        image_index, counts = torch.zeros_like(labels), [boxes.shape[0]]
        features = dict(zip(self.shapes, maps, strict=True))
        labels = translate_ids(labels, self.objects, self.names.objects)
        scenes = Scenes(
            boxes, labels, scores, image_index, image_size[None], counts, self.names, features
        )
        logits, pair_features = self.scorer(scenes, self.scorer.describe_boxes(scenes), pairs)
        logits = self.long_tail.adjust(logits, self.names.predicates)
        return self.scorer.probabilities(logits)[:, self.columns], pair_features

    def example(self, count: int, width: int, height: int) -> tuple:
        """Seeded inputs with `count` boxes and all their pairs."""
        random = torch.Generator().manual_seed(count)
        size = torch.tensor([width, height], dtype=torch.float)
        corners = torch.rand(count, 2, 2, generator=random).sort(dim=1).values * size
        labels = torch.randint(len(self.objects), [count], generator=random)
        maps = [
            torch.rand(1, x.channels, height // x.stride, width // x.stride, generator=random)
            for x in self.shapes.values()
        ]
        scores = torch.rand(count, generator=random)
        return corners.flatten(1), labels, scores, size, all_pairs(count), maps


def export_onnx(
    folder: str | os.PathLike[str] | None,
    output: str | os.PathLike[str],
    objects: Names | None = None,
    predicates: Names | None = None,
    *,
    overwrite: bool = False,
    trusted: Sequence[str] = (),
) -> float:
    """Write the scorer, with its names built in, once ONNX Runtime is seen to agree with torch.

    Args:
        overwrite: also replace a file that is not an unchanged export of the same model folder.

    Returns:
        The largest difference between the two's probabilities.
    """
    if Path(output).suffix.lower() != ".onnx":
        raise SggError(f"the output's name must end in .onnx, unlike {output}")
    parent = Path(output).parent
    producer = f"export {os.path.relpath(folder, parent)}" if folder else "export"
    inputs = [path for path in Path(folder).glob("*") if path.suffix != ".onnx"] if folder else []
    outputs = Outputs(parent, producer, inputs, overwrite)
    outputs.check(output)
    model = load_scene_graph_model(folder, "cpu", trusted)
    vocabulary = model.choose_vocabulary(objects, predicates)
    graph = ScorerGraph(model, vocabulary).eval().requires_grad_(False)
    try:
        content = _converted(graph, vocabulary)
        difference = max(
            _difference(graph, content, graph.example(*size))
            for size in [(2, 320, 256), (9, 192, 384), (23, 640, 448)]
        )
    except SggError:
        raise
    except ImportError as error:
        raise SggError(f"export needs onnx, onnxscript and onnxruntime: {error}") from error
    except Exception as error:  # the exporter and the runtime share no error type
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        name = type(graph.scorer).__name__
        raise SggError(f"this model's {name} cannot be exported to ONNX: {reason}") from error
    if not difference < _TOLERANCE:
        raise SggError(f"ONNX Runtime differs from torch by {difference:.2g}; nothing is written")
    with outputs.writing(output) as scratch:
        scratch.write_bytes(content)
    return difference


def _converted(graph: ScorerGraph, vocabulary: Vocabulary) -> bytes:
    example = graph.example(7, 512, 384)
    graph(*example)  # encodes the names, which then enter the file as constants
    per_box, free = {0: "N"}, Dim.DYNAMIC
    sizes = [per_box, per_box, per_box, None, {0: "P"}, [{2: free, 3: free} for _ in graph.shapes]]
    with _quietly():
        program = torch.onnx.export(
            graph,
            example,
            input_names=graph.input_names,
            output_names=OUTPUTS,
            dynamic_shapes=tuple(sizes),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    for key, names in (("objects", vocabulary.objects), ("predicates", vocabulary.predicates)):
        model.metadata_props.add(key=key, value=json.dumps(names))
    return model.SerializeToString()


def _difference(graph: ScorerGraph, content: bytes, example: tuple) -> float:
    from onnxruntime import InferenceSession

    *tensors, maps = example
    feed = dict(zip(graph.input_names, (x.numpy() for x in [*tensors, *maps]), strict=True))
    probabilities, _ = InferenceSession(content).run(OUTPUTS, feed)
    return float(np.abs(probabilities - graph(*example)[0].numpy()).max())


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on its own workings, at length."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        unread = io.StringIO()
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(unread),
            redirect_stderr(unread),
        ):
            yield
    finally:
        logger.setLevel(level)
