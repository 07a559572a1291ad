"""A tiny dataset, and a finished run on it."""

import pytest
from detectron2.data.detection_utils import read_image
from PIL import Image

from sgg_plugin.data import synthetic
from sgg_plugin.formats.lines import write_lines
from tests.engine.runs import run_here


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Six photos on disk, of which every other has no relation, and one only a single box."""
    folder, graphs = tmp_path_factory.mktemp("data"), synthetic.synthetic_annotations(9, 6).graphs
    for index, graph in enumerate(graphs):
        Image.fromarray(read_image(graph.file_name, "RGB")).save(folder / f"{index}.png")
        graph.file_name = f"{index}.png"
    graphs[1::2] = [graph.select_relations([]) for graph in graphs[1::2]]
    graphs[1] = graphs[1].select_objects([0])
    write_lines(graphs, folder / "graphs.jsonl")
    return folder / "graphs.jsonl"


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    run_here(data, output)
    return output
