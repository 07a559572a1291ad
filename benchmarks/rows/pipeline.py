"""From a photo's pixels to the default model's top 100 triplets."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skimage.data
import torch
import transformers

from benchmarks.harness import Comparison, measure
from sgg_plugin import Predictor, SceneGraph, evaluate
from sgg_plugin.engine.export import export_onnx
from sgg_plugin.layers.bfloat16 import HAS_BFLOAT16
from sgg_plugin.modeling.hub import fetch

PHOTOS = [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.stereo_motorcycle()[0]]


def predictor(device):
    return Predictor(top_k=100, min_score=0, device=device)


def with_plain_networks(predictor, dtype):
    """The three networks as `from_pretrained` gives them. Sizes and cached words stay ours."""
    detector = predictor.model.detector
    for hub in (detector.proposer.owl, detector.proposer.detr, detector.name_check.photo_encoder):
        network = fetch(getattr(transformers, hub.loader).from_pretrained, hub.name)
        for part in map(network.get_submodule, hub.bfloat16_parts):
            part.to(dtype)
            part.forward = torch.autocast("cpu", dtype, dtype != torch.float32)(part.forward)
        hub.network, hub.bfloat16_parts = network.requires_grad_(False), ()
    return predictor


def onnx_graph(session, photo):
    """The `SceneGraph` that an exported pipeline gives for RGB pixels (H, W, 3)."""
    metadata = session.get_modelmeta().custom_metadata_map
    objects, predicates = (json.loads(metadata[key]) for key in ("objects", "predicates"))
    boxes, labels, scores, pairs, columns, relation_scores = session.run(None, {"image": photo})
    return SceneGraph(
        "photo",
        *photo.shape[1::-1],
        boxes,
        [objects[label] for label in labels],
        pairs=pairs,
        predicates=[predicates[column] for column in columns],
        object_scores=scores,
        relation_scores=relation_scores,
    )


def kept_share(graphs, reference):
    """The percentage of `reference`'s ten best triplets that are among `graphs`' top 100."""
    best = [graph.select_relations(np.arange(10)) for graph in reference]
    truth = [replace(graph, object_scores=None, relation_scores=None) for graph in best]
    truth, graphs = (
        [replace(graph, file_name=str(number)) for number, graph in enumerate(side)]
        for side in (truth, graphs)
    )
    return evaluate(truth, graphs).metrics["R@100"]


def photo_to_graph(device):
    tuned, details = predictor(device), {"photos": len(PHOTOS)}

    def beside(dtype):
        baseline = with_plain_networks(predictor(device), dtype)
        return Comparison(
            lambda: tuned(PHOTOS),
            lambda: baseline(PHOTOS),
            lambda graphs, reference: kept_share(graphs, reference) >= 90,
            details,
        )

    if HAS_BFLOAT16 and device == "cpu":
        details["speedup_over_bfloat16"] = measure(beside(torch.bfloat16), device)["speedup"]
    return beside(torch.float32)


def onnx_pipeline(_device):
    """Both sides run on the CPU, with their default threads."""
    from onnxruntime import InferenceSession

    with TemporaryDirectory() as folder:
        export_onnx(None, path := Path(folder, "pipeline.onnx"), pipeline=True, int8=True)
        session = InferenceSession(path)
    baseline = predictor("cpu")
    return Comparison(
        lambda: [onnx_graph(session, photo) for photo in PHOTOS],
        lambda: baseline(PHOTOS),
        lambda graphs, reference: kept_share(graphs, reference) >= 70,
        {"photos": len(PHOTOS)},
        pause=0.5,
    )


ROWS = {"photo_to_graph": photo_to_graph, "onnx_pipeline": onnx_pipeline}
