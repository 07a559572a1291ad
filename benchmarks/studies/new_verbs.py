"""Whether the default model tells verbs apart that it was never trained on, and finds riders.

DETECTRON2_DATASETS=... python -m benchmarks.studies.new_verbs [--cache DIR]
"""

import numpy as np

from benchmarks.studies.default_model import load_predictor, parse_arguments
from benchmarks.studies.short_graph import overlaps
from sgg_plugin.data import load_annotations

# For Stanford 40's actions, the right verb and another for the same object; model-labelled.
VERBS = {
    "brushing_teeth": ("brushing teeth with", "washing"),
    "cleaning_the_floor": ("cleaning with", "repairing"),
    "climbing": ("climbing", "drilling"),
    "cutting_trees": ("chopping", "climbing"),
    "cutting_vegetables": ("chopping", "washing"),
    "fishing": ("fishing with", "repairing"),
    "looking_through_a_microscope": ("looking through", "cleaning"),
    "looking_through_a_telescope": ("looking through", "assembling"),
    "playing_guitar": ("playing", "repairing"),
    "playing_violin": ("playing", "polishing"),
    "pouring_liquid": ("pouring from", "smelling"),
    "pushing_a_cart": ("pushing", "unloading"),
    "rowing_a_boat": ("rowing", "pushing"),
    "shooting_an_arrow": ("shooting", "carving"),
    "smoking": ("smoking", "rolling"),
    "taking_photos": ("taking photos with", "cleaning"),
    "washing_dishes": ("washing", "stacking"),
}


def photos_of(annotations, action):
    graphs = [x for x in annotations.graphs if x.image_fields["action"] == action]
    return [(annotations.image_path(graph), graph) for graph in graphs]


def first_verbs(predictor, annotations, action):
    """Each photo's first verb, or "" if none is shown, given the action's two."""
    predictor.vocabulary = predictor.model.choose_vocabulary(None, sorted(VERBS[action]))
    return [[*predictor(path).predicates, ""][0] for path, _ in photos_of(annotations, action)]


def is_shown_riding(graph, truth):
    riders = graph.pairs[np.array(graph.predicates) == "riding", 0] if graph.predicates else []
    return bool((overlaps(graph, truth)[riders] >= 0.5).any())


if __name__ == "__main__":
    arguments, annotations = parse_arguments(), load_annotations("stanford40_val")
    predictor = load_predictor(arguments)
    riders = photos_of(annotations, "riding_a_bike") + photos_of(annotations, "riding_a_horse")
    riding = sum(is_shown_riding(predictor(path), truth) for path, truth in riders)
    print(f"Riding: {riding} of {len(riders)} riders")

    for title, options in (("short graph", {}), ("plain ranking", {"min_score": 0})):
        predictor, outcomes = load_predictor(arguments, **options), []
        for action, (right, wrong) in VERBS.items():
            verbs = first_verbs(predictor, annotations, action)
            outcomes += [(verb == right, verb == wrong) for verb in verbs]
            print(f"  {action}: {verbs.count(right)} {right}, {verbs.count(wrong)} {wrong}")
        right, wrong = np.mean(outcomes, axis=0)
        print(f"First in the {title}, of {len(outcomes)}: {right:.1%} right, {wrong:.1%} wrong")
