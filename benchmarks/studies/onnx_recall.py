"""SGDet recall on VRD of the default model, exported as a pipeline with `--int8`.

DETECTRON2_DATASETS=... python -m benchmarks.studies.onnx_recall
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxruntime import InferenceSession

from benchmarks.rows.pipeline import onnx_graph
from benchmarks.studies.default_model import recalls
from sgg_plugin.data import load_annotations
from sgg_plugin.engine.export import export_onnx
from sgg_plugin.images import load_photo

if __name__ == "__main__":
    words, photos = load_annotations("vrd_test").vocabulary, load_annotations("vrd_photos_test")
    with TemporaryDirectory() as folder:
        path = Path(folder, "pipeline.onnx")
        export_onnx(None, path, words.objects, words.predicates, pipeline=True, int8=True)
        print(f"The file has {path.stat().st_size / 1e6:.0f} MB")
        session = InferenceSession(path)
    predictions = []
    for graph in photos.graphs:
        prediction = onnx_graph(session, np.array(load_photo(photos.image_path(graph))))
        predictions.append(replace(prediction, file_name=graph.file_name))
    for protocol in ("reldn", "strict"):
        print(f"SGDet, {protocol}:", recalls(photos.graphs, predictions, protocol=protocol))
