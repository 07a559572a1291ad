"""The published datasets load with their published counts."""

import pytest

from sgg_plugin import inspect, read_annotations


@pytest.mark.parametrize(
    ("name", "format_", "images", "relations", "photos"),
    [
        ("vrd/annotations_train.json", "vrd", 4_000, 30_355, 0),
        ("vrd/annotations_test.json", "vrd", 1_000, 7_638, 0),
        ("vcoco/trainval.json", "coco", 311, 896, 311),
        ("vcoco/test.json", "coco", 155, 416, 155),
        ("vcoco/full_annotations/instances_vcoco_trainval_size.json", "hoi", 5_400, 13_817, 0),
        ("vcoco/full_annotations/instances_vcoco_test_size.json", "hoi", 4_946, 12_402, 0),
        ("hicodet/instances_test2015.json", "hoi", 9_658, 33_405, 0),
        ("coco_tiny/annotations/instances_val2017.json", "coco", 50, 0, 50),
        ("gqa/train_sceneGraphs.json", "gqa", 100, 4_666, 10),
        ("gqa/val_sceneGraphs.json", "gqa", 100, 4_729, 5),
        ("vg_bottomup150/annos_test.json", "bottom_up", 5_000, 41_324, 18),
        ("vg_raw/relationships.json", "visual_genome", 100, 2_615, 0),
        ("vg_raw/relationships_v1.json", "visual_genome", 100, 2_311, 0),
        ("vg_raw/scene_graphs.json", "visual_genome", 100, 2_615, 0),
        ("vg_raw/region_descriptions_v1.json", "visual_genome", 100, 0, 0),
        ("openimages/challenge-2019-validation-vrd.csv", "open_images", 1_537, 3_991 - 2_573, 0),
        ("openimages/sample/challenge-2019-train-vrd.csv", "open_images", 10, 9, 10),
    ],
)
def test_counts(name, format_, images, relations, photos, shared):
    annotations = read_annotations(shared / "data" / name)
    assert (annotations.format, len(annotations.graphs)) == (format_, images)
    assert sum(len(graph.pairs) for graph in annotations.graphs) == relations
    assert sum(bool(annotations.image_path(graph)) for graph in annotations.graphs) == photos


def test_vrd_equals_an_independent_conversion(shared):
    def triplets(graph):
        ends = graph.boxes[graph.pairs].tolist()
        return graph.width, graph.height, sorted(zip(graph.triplets(), ends, strict=True))

    ours = {
        g.file_name: g for g in read_annotations(shared / "data/vrd/annotations_test.json").graphs
    }
    for theirs in read_annotations(shared / "fixtures/evaluation/ground_truth.jsonl").graphs:
        assert triplets(ours[theirs.file_name]) == triplets(theirs)


def test_the_known_faults_of_vrd_are_found(shared):
    counts = inspect(shared / "data/vrd/annotations_test.json").as_dict()["problem_counts"]
    assert (counts["repeated-relation"], counts["self-relation"]) == (160, 34)
