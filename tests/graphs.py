"""Small graphs, written by hand."""

import numpy as np

from sgg_plugin.graph import SceneGraph


def make_graph(objects, relations=(), file_name="a.jpg", **fields):
    """From (label, box[, score]) and (subject, predicate, object[, score]) tuples."""

    def scores(rows, position):
        return np.array([row[position] for row in rows]) if rows and rows[0][position:] else None

    return SceneGraph(
        file_name,
        boxes=np.array([row[1] for row in objects], float).reshape(-1, 4),
        labels=[row[0] for row in objects],
        pairs=np.array([(row[0], row[2]) for row in relations], np.int64).reshape(-1, 2),
        predicates=[row[1] for row in relations],
        object_scores=scores(objects, 2),
        relation_scores=scores(relations, 3),
        **fields,
    )


def riders(**fields):
    """Two people and a horse in 200 x 100 pixels, and a tree that is in no relation."""
    objects = [
        ("person", [10, 5, 50, 60], 0.9),
        ("horse", [5, 40, 90, 95], 0.8),
        ("person", [120, 20, 150, 90], 0.7),
        ("tree", [160, 0, 200, 100], 0.6),
    ]
    relations = [(2, "in front of", 1, 0.25), (0, "ride", 1, 0.75), (0, "on", 1, 0.5)]
    return make_graph(objects, relations, **{"width": 200, "height": 100, **fields})
