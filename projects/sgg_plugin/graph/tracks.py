"""The object fields that follow an object through a video."""

from .scene_graph import SceneGraph

TRACK_ID = "track_id"  # the same in each frame of one video
TRACK_NUMBER = "track_number"  # counts the tracks of one label: the 2 of "person 2"
TRACK_FIELDS = (TRACK_ID, TRACK_NUMBER)

TrackId = int | str


def track_column(graph: SceneGraph, name: str = TRACK_ID) -> list[TrackId | None]:
    """Each object's value of a track field, or None. Other tools mark "no track" with -1."""
    if (column := graph.object_fields.get(name)) is None:
        return [None] * len(graph.labels)
    values = column.tolist() if hasattr(column, "tolist") else column
    return [value if isinstance(value, TrackId) and value != -1 else None for value in values]
