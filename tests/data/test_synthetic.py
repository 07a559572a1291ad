import numpy as np
from detectron2.data.detection_utils import read_image

from sgg_plugin.data import load_annotations, synthetic


def test_a_seed_gives_the_same_pictures_and_splits_differ():
    [first], [again], [other] = (
        synthetic.synthetic_annotations(seed, 1).graphs for seed in (5, 5, 6)
    )
    assert np.array_equal(read_image(first.file_name), read_image(again.file_name))
    assert not np.array_equal(read_image(first.file_name), read_image(other.file_name))


def test_each_cue_decides_what_it_should():
    for graph in load_annotations("synthetic_val").graphs:
        pixels = read_image(graph.file_name, "RGB")
        centres = (graph.boxes[:, :2] + graph.boxes[:, 2:]) / 2
        assert graph.boxes.min() >= 0 and graph.boxes.max() <= synthetic.SIZE
        assert graph.labels[1] == synthetic.RING_UNDER[graph.labels[0]]
        assert np.abs(centres[0] - centres[1]).min() > 75
        for (subject, object_), predicate in zip(graph.pairs, graph.predicates, strict=True):
            x, y = centres[object_] - centres[subject]
            if predicate in synthetic.PIXEL_PREDICATES:
                column, row = centres[[subject, object_]].mean(axis=0).astype(int)
                assert tuple(pixels[row, column]) == synthetic.LINE_COLOURS[predicate]
            else:
                lead = {"left of": x, "right of": -x, "below": -y}.get(predicate, y)
                assert lead == max(abs(x), abs(y))
