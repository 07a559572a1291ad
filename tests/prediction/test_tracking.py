"""Tracking and smoothing, on rankings that are written by hand."""

import weakref
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sgg_plugin import InputError, find, relation_spans
from sgg_plugin.modeling import SpecificSelector, TripletSelector
from sgg_plugin.prediction.frames import Frame
from sgg_plugin.prediction.sources import ImageSource
from sgg_plugin.prediction.video_graphs import VideoGraphs
from sgg_plugin.visualization import instance_names
from tests.graphs import make_graph
from tests.tiny_videos import scenery

SELECTOR = SpecificSelector(12, 0.35, 0.55, min_best_score=0.1)
STILL = Image.fromarray(scenery(320, 160))
PERSON, CUP = ("person", [20, 20, 80, 150], 0.9), ("cup", [70, 70, 90, 90], 0.8)


def frames_of(scenes, photos=None, step=1 / 3):
    """Each scene is (objects, relations), as for `make_graph`."""
    for number, (objects, relations) in enumerate(scenes):
        seconds = round(number * step, 3)
        place = dict(width=320, height=160, frame=number, frame_seconds=seconds)
        ranking = make_graph(objects, relations, "a.mp4", **place)
        ranking.object_scores = np.array([row[2] for row in objects])
        ranking.relation_scores = np.array([row[3] for row in relations])
        photo = photos[number] if photos else STILL.copy()
        yield Frame(ImageSource("a.mp4"), number, photo, seconds, ranking=ranking)


def track(scenes, selector=SELECTOR, min_score=None, **options):
    selector = selector.with_limits(selector.top_k, min_score)
    return [graph for _, graph in VideoGraphs(selector, min_score)(frames_of(scenes, **options))]


def names(scenes, **options):
    return [sorted(instance_names(graph)) for graph in track(scenes, **options)]


def holding(scores):
    return [([PERSON, CUP], [(0, "holding", 1, score)] if score else []) for score in scores]


def spans(scenes, **options):
    return list(map(str, relation_spans(track(scenes, **options))))


def test_a_span_starts_and_ends_where_the_relation_does():
    scenes = holding([0] * 4 + [0.8] * 8 + [0] * 4)
    assert spans(scenes, step=0.5) == ["person 1 holding cup 1, 2.0 to 5.5 s"]


def test_a_gap_is_bridged_and_a_blip_dropped():
    scenes = holding([0.8] * 4 + [0, 0] + [0.8] * 4 + [0] * 5 + [0.9, 0.9] + [0] * 4)
    assert spans(scenes) == ["person 1 holding cup 1, 0.0 to 3.0 s"]


def test_a_score_is_the_median_of_five_frames():
    graphs = track(holding([0.5, 0.9, 0.6, 0.4, 0.7]))
    assert [graph.relation_scores.item() for graph in graphs] == [0.6, 0.6, 0.6, 0.7, 0.6]


def test_a_score_near_the_limit_does_not_flicker():
    scenes = holding(([0.3] * 4 + [0.4] * 4) * 2 + [0.3] * 4)
    assert spans(scenes) == ["person 1 holding cup 1, 0.0 to 6.3 s"]
    assert spans(holding([0.3] * 9)) == []
    assert len(spans(scenes, min_score=0.35)) == 2  # the user's limit holds in every frame


def test_a_predicate_yields_only_to_a_clearly_better_one():
    rivals = [0.4] * 4 + [0.55] * 4 + [0.9] * 4
    scenes = [([PERSON, CUP], [(0, "holding", 1, 0.5), (0, "washing", 1, x)]) for x in rivals]
    assert [graph.predicates for graph in track(scenes)] == [["holding"]] * 8 + [["washing"]] * 4


def test_a_missed_object_lies_between_its_detections():
    scenes = [([("cup", [10 * n, 0, 10 * n + 30, 30], 0.9)] * (n != 3), []) for n in range(7)]
    assert track(scenes)[3].boxes.tolist() == [[30, 0, 60, 30]]


def test_a_name_outlasts_the_models_second_thoughts():
    labels = ["jug", "cup", "cup", "cup", "jug", "jug", "jug", "cup", "cup"]
    assert names([([(label, CUP[1], 0.8)], []) for label in labels]) == [["cup 1"]] * 9


def test_two_names_on_one_box_are_one_object_unless_they_are_related():
    objects = [PERSON, ("shirt", PERSON[1], 0.7), CUP, ("jug", CUP[1], 0.7)]
    relations = [(0, "wearing", 1, 0.6), (0, "pouring from", 3, 0.6), (0, "holding", 2, 0.5)]
    [graph] = track([(objects, relations)])
    assert graph.labels == ["person", "cup", "shirt"]
    assert graph.predicates == ["wearing", "holding"]


def test_numbers_stay_when_others_leave_and_are_never_reused():
    first, second, third = (("person", [x, 0, x + 30, 90], 0.9) for x in (0, 140, 280))
    scenes = (
        [([first, second], [])] * 4 + [([second], [])] * 12 + [([first, second, third], [])] * 4
    )
    assert [key for key, _ in groupby(names(scenes))] == [
        ["person 1", "person 2"],
        ["person 2"],
        ["person 2", "person 3", "person 4"],
    ]


def test_an_object_that_is_hidden_for_two_seconds_keeps_its_id():
    cup = [([CUP], [])] * 4
    assert names(cup + [([], [])] * 6 + cup) == [["cup 1"]] * 4 + [[]] * 6 + [["cup 1"]] * 4


def test_a_small_object_is_followed_without_overlap():
    scenes = [([("ball", [50, y, 66, y + 16], 0.9)], []) for y in [20, 70] * 4]
    assert names(scenes) == [["ball 1"]] * 8


def test_a_pan_by_the_distance_between_equal_objects_swaps_none():
    world, posts = scenery(720, 160), range(10, 700, 40)
    photos = [Image.fromarray(world[:, 40 * n : 40 * n + 320]) for n in range(10)]
    scene = [("post", [x, 50, x + 20, 110], 0.9) for x in posts[:8]], []
    places = {}
    for graph in track([scene] * 10, photos=photos):
        for box, track_id in zip(graph.boxes, graph.object_fields["track_id"], strict=True):
            assert places.setdefault(track_id, x := box[0] + 40 * graph.frame) == x
    assert len(places) == len(set(places.values())) >= 15


def test_nothing_crosses_a_cut():
    photos = [STILL] * 4 + [Image.fromarray(scenery(320, 160, seed=1))] * 4
    assert spans(holding([0.8] * 8), photos=photos) == [
        "person 1 holding cup 1, 0.0 to 1.0 s",
        "person 2 holding cup 2, 1.3 to 2.3 s",
    ]


def test_a_black_frame_between_two_shots_is_a_cut():
    photos = [STILL] * 4 + [Image.new("RGB", STILL.size)] + [STILL.rotate(180)] * 4
    scenes = [([PERSON], [])] * 4 + [([], [])] + [([PERSON], [])] * 4
    assert names(scenes, photos=photos) == [["person 1"]] * 4 + [[]] + [["person 2"]] * 4


def test_a_doubtful_object_is_not_shown_for_want_of_another_triplet():
    scenes = [([PERSON, ("cup", CUP[1], 0.45)], [(0, "holding", 1, 0.36)])] * 5
    assert names(scenes) == [["person 1"]] * 5


def track_boxes(scenes, labels):
    """The graphs where the scenes' boxes are the user's, with these labels."""
    frames = [
        replace(frame, annotation=replace(frame.ranking, labels=labels, object_scores=None))
        for frame in frames_of(scenes)
    ]
    return [graph for _, graph in VideoGraphs(SELECTOR)(frames)]


def test_an_unlabelled_box_is_named_once_the_model_is_sure():
    scenes = [([PERSON, ("cup", CUP[1], 0.2)], [])] * 15 + holding([0.8] * 3)
    graphs = track_boxes(scenes, ["person", ""])
    assert [instance_names(graphs[frame])[1] for frame in (0, -1)] == ["object 1", "cup 1"]
    assert {graph.object_fields["track_id"][1] for graph in graphs} == {2}


def test_an_unlabelled_box_keeps_its_track_when_the_model_renames_it():
    scenes = [([(label, *CUP[1:])], []) for label in ("cup", "cup", "jug", "cup")]
    assert list(map(instance_names, track_boxes(scenes, [""]))) == [["cup 1"]] * 4
    assert instance_names(track_boxes(scenes, ["named"])[2]) == ["jug 1"]


def test_frames_that_are_far_apart_are_matched_but_not_smoothed():
    assert spans(holding([0.8, 0, 0.8]), step=60) == [
        "person 1 holding cup 1, 0.0 to 0.0 s",
        "person 1 holding cup 1, 120.0 to 120.0 s",
    ]


@pytest.mark.parametrize("step", [0, 1 / 60, 1 / 3])
def test_few_photos_are_held(step):
    photos, most = weakref.WeakValueDictionary(), 0

    def watched():
        for frame in frames_of(holding([0.8] * 60), step=step):
            photos[frame.number] = frame.photo
            yield frame

    for _ in VideoGraphs(SELECTOR)(watched()):
        most = max(most, len(photos))
    assert most <= 22


def test_an_error_comes_after_the_frames_before_it():
    def damaged():
        yield from frames_of(holding([0.8] * 5))
        raise InputError("a.mp4", "cut short")

    results = []
    with pytest.raises(InputError):
        results.extend(VideoGraphs(SELECTOR)(damaged()))
    assert len(results) == 5


@st.composite
def noisy_scenes(draw):
    random, scenes = np.random.default_rng(draw(st.integers(0, 2**32))), []
    corners = random.uniform(0, 120, (draw(st.integers(0, 6)), 2))
    for _ in range(draw(st.integers(1, 14))):
        corners += random.normal(0, 6, corners.shape)
        objects = [
            (random.choice(["cup", "jug"]).item(), [*xy, *xy + random.choice([0, 40, 40])], score)
            for xy, score in zip(corners, random.uniform(0.2, 1, len(corners)), strict=True)
        ]
        pairs = [(s, o) for s in range(len(objects)) for o in range(len(objects)) if s != o]
        relations = [(s, word, o, random.random()) for s, o in pairs for word in ("on", "near")]
        scenes.append((objects, sorted(relations, key=lambda row: -row[3])))
    return scenes


@settings(max_examples=40, deadline=None, derandomize=True)
@given(noisy_scenes(), st.sampled_from([SELECTOR, TripletSelector(top_k=3)]))
def test_any_video_has_lasting_names_and_spans_that_cover_its_relations(scenes, selector):
    graphs, name_of, shown = track(scenes, selector), {}, set()
    assert [graph.frame for graph in graphs] == list(range(len(scenes)))
    for graph in graphs:
        ids, labels = graph.object_fields["track_id"], instance_names(graph)
        assert len(set(ids)) == len(ids)
        assert all(name_of.setdefault(key, x) == x for key, x in zip(ids, labels, strict=True))
        assert len(set(map(tuple, graph.pairs))) == len(graph.pairs) <= selector.top_k
        for (subject, object_), predicate in zip(graph.pairs, graph.predicates, strict=True):
            shown.add((ids[subject], predicate, ids[object_], graph.frame))
    assert sorted(name_of) == list(range(1, len(set(name_of.values())) + 1))

    covered, all_spans = [], relation_spans(graphs)
    for span in all_spans:
        key = span.subject_track_id, span.predicate, span.object_track_id
        covered += [(*key, frame) for frame in range(span.start_frame, span.end_frame + 1)]
        assert not {(*key, span.start_frame - 1), (*key, span.end_frame + 1)} & shown
    assert sorted(covered) == sorted(shown)
    assert sorted((match.text, match.seconds) for match in find(graphs, "cup on *")) == sorted(
        (f"{span.subject} - on - {span.object}", (span.start_seconds, span.end_seconds))
        for span in all_spans
        if span.subject.startswith("cup") and span.predicate == "on"
    )
