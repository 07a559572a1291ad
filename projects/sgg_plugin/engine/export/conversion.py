"""From a graph module to an ONNX model."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import torch


def to_onnx(graph: Any, example: tuple) -> Any:
    """The `onnx_ir.Model` of a `ScorerGraph` or a `PipelineGraph`."""
    graph(*example)  # encodes the words, which then enter the file as constants
    # With these backends, tracing a convolution asks how large its input is.
    with _quietly(), _without_onednn(), torch.backends.nnpack.flags(enabled=False):
        program = torch.onnx.export(
            graph,
            example,
            input_names=graph.input_names,
            output_names=graph.output_names,
            dynamic_shapes=graph.dynamic_shapes,
            verbose=False,
        )
    assert program is not None
    _match_antialiasing(program.model)
    return program.model


def to_bytes(model: Any) -> bytes:
    """A model's file, without the exporter's notes, which hold this machine's paths."""
    import onnx_ir as ir

    proto = ir.to_proto(model)
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    return proto.SerializeToString()


def _match_antialiasing(model: Any) -> None:
    """With antialiasing torch uses Pillow's filter, but the exporter writes the usual one."""
    import onnx_ir as ir

    for node in model.graph:
        if node.op_type == "Resize" and node.attributes.get_int("antialias"):
            node.attributes.add(ir.AttrFloat32("cubic_coeff_a", -0.5))
            node.attributes.add(ir.AttrInt64("exclude_outside", 1))


@contextmanager
def _without_onednn() -> Iterator[None]:
    """`mkldnn.flags` also sets the precision, by arguments that depend on torch's version."""
    backend: Any = torch.backends.mkldnn
    was_enabled, backend.enabled = backend.enabled, False
    try:
        yield
    finally:
        backend.enabled = was_enabled


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on its own workings, at length."""
    level, unread = logging.root.manager.disable, io.StringIO()
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(unread),
            redirect_stderr(unread),
        ):
            yield
    finally:
        logging.disable(level)
