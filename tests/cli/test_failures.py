import os
import subprocess
import sys

import pytest
import torch

from sgg_plugin.errors import SggError, needs_detectron2
from sgg_plugin.formats.lines import write_lines
from tests.graphs import make_graph


def run_unread(*arguments):
    """As when `head` has ended."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "sgg_plugin", *map(str, arguments)]
        return subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def boxes(tmp_path):
    graphs = [make_graph([("person", [0, 0, 9, 9]), ("horse", [0, 5, 9, 20])]) for _ in range(5)]
    for number, graph in enumerate(graphs):
        graph.file_name = f"{number}.jpg"
    write_lines(graphs, tmp_path / "boxes.jsonl")
    return tmp_path / "boxes.jsonl"


def test_a_closed_pipe_ends_a_report_in_silence(boxes):
    done = run_unread("inspect", boxes)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_closed_pipe_does_not_cut_a_folder_of_results_short(boxes, tmp_path):
    done = run_unread("predict", "--boxes", boxes, "--output", tmp_path / "out")
    assert done.returncode == 0 and "Broken pipe" not in done.stderr
    assert (tmp_path / "out/graphs.jsonl").read_text().count("\n") == 5


@pytest.mark.parametrize(
    "error",
    [ImportError("_C.so: undefined symbol"), RuntimeError("operator torchvision::nms is missing")],
)
def test_a_build_for_another_torch_is_explained(error):
    with pytest.raises(SggError) as caught, needs_detectron2("Prediction"):
        raise error
    release = torch.__version__.split("+")[0]
    for part in (str(error), f"torch {release}", "detectron2 0.", "build detectron2 again"):
        assert part in str(caught.value)
