import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import torch
from detectron2.data import Metadata
from detectron2.structures import Boxes, Instances
from detectron2.utils.visualizer import Visualizer
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sgg_plugin import SggError, Vocabulary
from sgg_plugin.structures import Relations
from sgg_plugin.visualization import GraphVisualizer, draw_graph
from tests.graphs import make_graph, riders

SCRIPTS = ["杯子", "カップ", "컵", "فنجان", "चम्मच", "ช้อน", "כוס", "чашка", "ጽዋ", "🐎"]
WORDS = [*SCRIPTS, "$x^{$", "a\nb", "W" * 200, "cup"]


def drawn_texts(size, graph):
    visualizer = GraphVisualizer(Image.new("RGB", size, "grey"))
    visualizer.draw_graph(graph)
    picture = visualizer.to_image()
    return picture, visualizer.output.ax.texts


@settings(max_examples=12)
@given(
    st.sampled_from([(1, 1), (32, 24), (640, 480), (3000, 40), (50, 2500), (2400, 1800)]),
    st.integers(2, 40),
    st.sampled_from([0.01, 1.2]),
    st.integers(0, 1000),
)
def test_no_text_covers_another_or_leaves_the_picture(size, count, spread, seed):
    random = np.random.default_rng(seed)
    corners = np.sort(0.5 + spread * random.uniform(-0.5, 0.5, (count, 2, 2)), axis=1) * size
    objects = [(str(random.choice(WORDS)), box.ravel()) for box in corners]
    relations = [
        (random.integers(count), str(random.choice(WORDS)), random.integers(count), random.random())
        for _ in range(count)
    ]
    picture, texts = drawn_texts(size, make_graph(objects, relations))
    extents = [text.get_window_extent() for text in texts]
    assert len(extents) >= 9
    assert not any(first.overlaps(second) for first, second in combinations(extents, 2))
    corners = np.concatenate([extent.get_points() for extent in extents])
    assert (corners >= 0).all() and (corners <= picture.size).all()


@pytest.mark.filterwarnings("error:Glyph")
def test_every_script_finds_a_font(caplog):
    objects = [(word, [60 * row, 0, 60 * row + 50, 400]) for row, word in enumerate(SCRIPTS)]
    _, texts = drawn_texts((640, 480), make_graph(objects))
    assert {text.get_text() for text in texts} >= set(SCRIPTS)
    assert not caplog.records


def test_instances_are_numbered_and_each_relation_is_drawn_and_listed():
    words = [text.get_text() for text in drawn_texts((200, 100), riders())[1]]
    assert words[:4] == ["person 1", "horse", "person 2", "tree"]
    assert words[4:7] == ["ride", "on", "in front of"]
    assert words[7:11] == ["0.75", "person 1", "ride", "horse"]


def test_an_empty_graph_says_so():
    assert [text.get_text() for text in drawn_texts((9, 9), make_graph([]))[1]] == [
        "no objects found"
    ]


def test_what_finds_no_room_is_counted():
    objects = [("cup", [10, 10, 20, 20])] * 30
    relations = [(0, "on", row) for row in range(1, 30)]
    words = [text.get_text() for text in drawn_texts((640, 480), make_graph(objects, relations))[1]]
    assert words[-2] == "and 14 more"
    assert words[-1].removeprefix("labels left out: ").isdigit()


def test_boxes_land_on_their_pixels():
    picture = draw_graph(np.zeros((100, 200, 3), np.uint8), make_graph([("a", [50, 25, 150, 75])]))
    lit = np.asarray(picture)[..., 0] > 128  # the photo is enlarged four times
    assert np.flatnonzero(lit[200, :800]).tolist() == [199, 200, 599, 600]


def test_the_quick_image_is_the_visualizers_own():
    visualizer = GraphVisualizer(Image.linear_gradient("L").convert("RGB").resize((200, 100)))
    output = visualizer.draw_graph(riders())
    difference = np.asarray(visualizer.to_image()).astype(int) - output.get_image()
    assert np.abs(difference).mean() < 0.5


PHOTO = np.zeros((100, 200, 3), np.uint8)


def detections(scale=1):
    boxes = Boxes(scale * torch.tensor([[50.0, 25, 150, 75], [10, 10, 30, 40]]))
    fields = dict(pred_classes=torch.tensor([1, 0]), scores=torch.tensor([0.75, 0.5]))
    return Instances((100 * scale, 200 * scale), pred_boxes=boxes, **fields)


def words_of(graph, metadata=None):
    return [text.get_text() for text in GraphVisualizer(PHOTO, metadata).draw_graph(graph).ax.texts]


@pytest.mark.parametrize("scale", [1, 3])
def test_a_models_output_is_drawn_as_its_graph_is(scale):
    relations = Relations(torch.tensor([[0, 1]]), torch.tensor([0]), torch.tensor([0.25]))
    vocabulary = Vocabulary(["hat", "man"], ["wear"])
    output = dict(instances=detections(scale), relations=relations, vocabulary=vocabulary)
    graph = make_graph(
        [("man", [50, 25, 150, 75]), ("hat", [10, 10, 30, 40])], [(0, "wear", 1, 0.25)]
    )
    assert draw_graph(PHOTO, output) == draw_graph(PHOTO, graph)
    assert words_of(output) == ["man", "hat", "wear", "0.25", "man", "wear", "hat"]


def test_a_plain_detectors_output_is_drawn():
    output, metadata = {"instances": detections()}, Metadata(thing_classes=["hat", "man"])
    assert words_of(output, metadata) == ["man", "hat", "no relations found"]
    assert words_of(detections()) == ["1", "0", "no relations found"]
    assert words_of(detections()[:0]) == ["no objects found"]
    graph = make_graph([("man", [50, 25, 150, 75]), ("hat", [10, 10, 30, 40])])
    assert draw_graph(PHOTO, output, metadata) == draw_graph(PHOTO, graph)
    with pytest.raises(SggError, match="one image's output"):
        draw_graph(PHOTO, [output])


def test_it_draws_what_detectron2s_visualizer_does():
    images = []
    for kind in (Visualizer, GraphVisualizer):
        np.random.seed(0)
        visualizer = kind(PHOTO, Metadata(thing_classes=["hat", "man"]), scale=1.5)
        images.append(visualizer.draw_instance_predictions(detections()).get_image())
    assert images[0].any() and np.array_equal(*images)


@pytest.mark.parametrize("is_first", [True, False])
def test_inherited_methods_keep_the_photos_pixels_beside_a_graph(is_first):
    visualizer = GraphVisualizer(np.zeros((20, 200, 3), np.uint8))  # to 800 x 80, 80 from the top
    steps = [
        lambda: visualizer.draw_polygon(
            np.array([[50, 5], [150, 5], [150, 15], [50, 15]]), "r", "r", 1
        ),
        lambda: visualizer.draw_graph(make_graph([])),
    ]
    for step in steps if is_first else steps[::-1]:
        step()
    rows, columns = np.nonzero(visualizer.output.get_image()[:, :800, 0] > 128)
    extent = [columns.min(), rows.min(), columns.max(), rows.max()]
    assert extent == pytest.approx([200, 100, 600, 140], abs=4)


def test_a_box_without_a_label_is_an_object():
    assert words_of(make_graph([("", [10, 10, 50, 50])]))[0] == "object"


def test_the_other_views_import_no_torch():
    program = (
        "import sys; from sgg_plugin.visualization import *; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
