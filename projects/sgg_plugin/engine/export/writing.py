"""Converting a model folder, checking the result against torch, and writing it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves

from ...checkpoint import load_scene_graph_model
from ...errors import SggError
from ...files import Outputs
from ...graph import Vocabulary
from ...modeling.text.vector_store import stored_vectors
from ...structures import Names
from .conversion import to_bytes, to_onnx
from .pipeline import PipelineGraph
from .scorer import ScorerGraph


def export_onnx(
    folder: str | os.PathLike[str] | None,
    output: str | os.PathLike[str],
    objects: Names | None = None,
    predicates: Names | None = None,
    *,
    pipeline: bool = False,
    int8: bool = False,
    overwrite: bool = False,
    trusted: Sequence[str] = (),
) -> float:
    """Write a model with its names built in, once ONNX Runtime is seen to agree with torch.

    Args:
        folder: None is the model that ships with the package.
        pipeline: the whole path from a photo to its triplets, and not the pair scorer alone.
        int8: then round the pipeline's frozen networks to 8 bits.
        overwrite: also replace a file that is not an unchanged export of the same model folder.

    Returns:
        The largest difference between the two's scores, before any rounding.
    """
    if Path(output).suffix.lower() != ".onnx":
        raise SggError(f"the output's name must end in .onnx, unlike {output}")
    if int8 and not pipeline:
        raise SggError("--int8 needs --pipeline: a scorer alone is too small to gain from it")
    parent = Path(output).parent
    producer = f"export {os.path.relpath(folder, parent)}" if folder else "export"
    inputs = [path for path in Path(folder).glob("*") if path.suffix != ".onnx"] if folder else []
    outputs = Outputs(parent, producer, inputs, overwrite)
    outputs.check(output)
    model = load_scene_graph_model(folder, "cpu", trusted)
    vocabulary = model.choose_vocabulary(objects, predicates)
    graph = PipelineGraph(model, vocabulary, int8) if pipeline else ScorerGraph(model, vocabulary)
    try:
        with stored_vectors(model):
            content, difference = _converted(graph.eval().requires_grad_(False), vocabulary, int8)
    except SggError:
        raise
    except ImportError as error:
        raise SggError(f"export needs onnx, onnxscript and onnxruntime: {error}") from error
    except Exception as error:  # the exporter and the runtime share no error type
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        name = type(model.scorer).__name__
        raise SggError(f"this model's {name} cannot be exported to ONNX: {reason}") from error
    with outputs.writing(output) as scratch:
        scratch.write_bytes(content)
    return difference


@torch.no_grad()
def _converted(
    graph: PipelineGraph | ScorerGraph, vocabulary: Vocabulary, int8: bool
) -> tuple[bytes, float]:
    example, *checks = graph.examples()
    model = to_onnx(graph, example)
    for key, names in (("objects", vocabulary.objects), ("predicates", vocabulary.predicates)):
        model.metadata_props[key] = json.dumps(names)
    content = to_bytes(model)
    difference = _difference(graph, content, checks)
    if not difference < graph.tolerance:
        raise SggError(f"ONNX Runtime differs from torch by {difference:.2g}; nothing is written")
    if int8:
        from .int8 import to_int8

        to_int8(model, [picture.numpy() for [picture] in (example, *checks)])
        content = to_bytes(model)
    return content, difference


def _difference(graph: PipelineGraph | ScorerGraph, content: bytes, examples: list[tuple]) -> float:
    from onnxruntime import InferenceSession

    session, differences = InferenceSession(content), []
    for example in examples:
        feed = dict(zip(graph.input_names, (x.numpy() for x in tree_leaves(example)), strict=True))
        outputs = [torch.from_numpy(x) for x in session.run(graph.output_names, feed)]
        differences.append(graph.difference(outputs, graph(*example)))
    return float(torch.tensor(differences).max())
