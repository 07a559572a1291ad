from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sgg_plugin.visualization import draw_graph
from sgg_plugin.visualization.picture import GraphVisualizer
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
    assert words[-1].startswith("no room for")


def test_boxes_land_on_their_pixels():
    picture = draw_graph(np.zeros((100, 200, 3), np.uint8), make_graph([("a", [50, 25, 150, 75])]))
    lit = np.asarray(picture)[..., 0] > 128  # the photo is enlarged four times
    assert np.flatnonzero(lit[200, :800]).tolist() == [199, 200, 599, 600]


def test_the_quick_image_is_the_visualizers_own():
    visualizer = GraphVisualizer(Image.linear_gradient("L").convert("RGB").resize((200, 100)))
    output = visualizer.draw_graph(riders())
    difference = np.asarray(visualizer.to_image()).astype(int) - output.get_image()
    assert np.abs(difference).mean() < 0.5
