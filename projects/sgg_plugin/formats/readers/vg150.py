"""VG150's `VG-SGG.h5` and files like it, with a dictionary and `image_data.json` beside them."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...graph import SceneGraph
from ...limits import MAX_ANNOTATED_BOXES, MAX_TABLE_ROWS
from ..annotations import Annotations
from ..box_orders import overshoots
from ..builder import NameList, check_same_length, choose_splits
from ..genome_images import FOLDERS, Image
from ..name_lists import genome_names
from ..source import Source

_BROKEN_PHOTOS = {1592, 1722, 4616, 4617}  # in image_data.json, but without a row in the h5 file
_GENOME_ROWS = 108_073
_SPLITS = {0: "train", 1: "val", 2: "test"}
_VALIDATION_IMAGES = 5_000
_LONG_SIDE = 1024


class _Tables(NamedTuple):
    """The h5 file's arrays, for I images, B boxes and R relations. Row ranges are inclusive."""

    split: np.ndarray  # (I,)
    img_to_first_box: np.ndarray
    img_to_last_box: np.ndarray
    img_to_first_rel: np.ndarray
    img_to_last_rel: np.ndarray
    boxes_1024: np.ndarray  # (B, 4): centre and size
    labels: np.ndarray  # (B,)
    relationships: np.ndarray  # (R, 2): rows of boxes_1024
    predicates: np.ndarray  # (R,)
    attributes: np.ndarray | None = None  # (B, A): ids, padded with 0


def recognise(source: Source) -> bool:
    """Whether the file is HDF5."""
    return source.is_h5


def read(source: Source, split: str | None = None) -> Annotations:
    """Read "train", "val", "test" or "all". Only Visual Genome gets the benchmark's own split."""
    tables = _read_tables(source)
    stem = source.name.stem
    patterns = [f"{stem}_dict*.json", f"{stem}-dict*.json"]
    own_name = stem.replace("VG-SGG", "VG-SGG-dicts") + ".json"
    patterns.insert(0 if "VG-SGG" in stem else 2, own_name)
    dictionary = source.companion("its dictionary", *patterns, "*dicts*.json")
    objects, predicates = (
        NameList(source, kind, genome_names(dictionary, kind)) for kind in ("label", "predicate")
    )
    images, is_genome = _read_images(source, len(tables.split))
    splits = _benchmark_splits(source, tables) if is_genome else _stated_splits(tables)
    chosen = choose_splits(source, split, {name: len(rows) for name, rows in splits.items()})
    rows = np.sort(np.concatenate([splits[name] for name in chosen]))

    graphs = []
    for row in rows.tolist():
        graphs.append(images[row].builder(source).build())
        if graphs[-1].width is None:
            raise source.error("the image list gives no size, without which boxes cannot be read")
    annotations = source.annotations(graphs, objects.values(), predicates.values(), FOLDERS)
    annotations.relative_boxes = True
    box_rows = _add_objects(source, annotations, tables, rows, objects)
    if tables.attributes is not None and "attribute_to_idx" in dictionary.keys:
        names = NameList(source, "attribute", genome_names(dictionary, "attribute"))
        _add_attributes(graphs, tables.attributes[box_rows], names)
    elif tables.attributes is not None and tables.attributes.any():
        source.notes.append(f"attributes are not read, as {dictionary.path.name} names none")
    _add_relations(source, graphs, tables, rows, predicates)
    return annotations


def _read_tables(source: Source) -> _Tables:
    import h5py

    if source.name.name != source.path.name:
        raise source.error("an h5 file cannot be read while it is gzipped; unpack it")
    try:
        with h5py.File(source.path, "r") as file:
            names = _Tables._fields if "attributes" in file else _Tables._fields[:-1]
            arrays = {name: _read_array(source, file, name) for name in names}
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise source.error(f"the h5 file is damaged: {error}") from None
    source.record = ""
    for group in (names[:5], names[5:7] + names[9:], names[7:9]):  # by image, box and relation
        check_same_length(source, **{name: arrays[name] for name in group})
    return _Tables(**arrays)


def _read_array(source: Source, file: Any, name: str) -> np.ndarray:
    import h5py

    source.record = name
    # An h5 file can point at other files, which must not be read.
    stored = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(stored, h5py.Dataset) or stored.external or stored.is_virtual:
        raise source.error("the file has no such array")
    columns = {
        "boxes_1024": (4,),
        "relationships": (2,),
        "attributes": stored.shape[1:2] or (1,),
    }.get(name, ())
    shapes = [columns] if columns else [(), (1,)]
    if stored.dtype.kind not in "iuf" or not stored.ndim or stored.shape[1:] not in shapes:
        raise source.error(f"{stored.dtype} in the shape {stored.shape} does not fit")
    if len(stored) > MAX_TABLE_ROWS:
        raise source.error(f"has more than the limit of {MAX_TABLE_ROWS:,} rows")
    values = stored[()].reshape(-1, *columns)
    has_fractions = name == "boxes_1024" and values.dtype.kind == "f"
    converted = values.astype(np.float32 if has_fractions else np.int32, copy=False)
    if not np.allclose(values, converted, rtol=0, atol=0.01):
        raise source.error("holds numbers that are no ids or coordinates")
    return converted


def _read_images(source: Source, row_count: int) -> tuple[list[Image], bool]:
    """The image of each row, and whether they are Visual Genome's."""
    own_names = (f"{source.name.stem}{joint}image_data*.json" for joint in "_-")
    listing = source.companion(
        "the list of images", *own_names, "image_data.json", "image_data*.json"
    )
    images = [image for _, image in listing.records(Image)]
    if (listed := len(images)) == row_count + len(_BROKEN_PHOTOS):
        images = [image for image in images if image.key(listing) not in _BROKEN_PHOTOS]
    if len(images) != row_count:
        raise source.error(
            f"has {row_count:,} images, but {listing.path.name} lists {listed:,}; "
            "the two are matched by position, so the list must be complete"
        )
    return images, row_count == _GENOME_ROWS or listed != row_count


def _stated_splits(tables: _Tables) -> dict[str, np.ndarray]:
    flags = sorted({*_SPLITS, *np.unique(tables.split).tolist()})
    return {_SPLITS.get(flag, str(flag)): np.flatnonzero(tables.split == flag) for flag in flags}


def _benchmark_splits(source: Source, tables: _Tables) -> dict[str, np.ndarray]:
    """The rows of the images that have a relation. Validation takes the first of training."""
    usable = (tables.img_to_first_box >= 0) & (tables.img_to_first_rel >= 0)
    train, val, test = (np.flatnonzero(usable & (tables.split == flag)) for flag in range(3))
    if left_out := len(usable) - len(train) - len(val) - len(test):
        source.notes.append(f"{left_out:,} images without a relation are in no standard split")
    if not len(val) and len(train) > _VALIDATION_IMAGES:
        val, train = train[:_VALIDATION_IMAGES], train[_VALIDATION_IMAGES:]
        source.notes.append(f"the first {len(val):,} training images are set aside as val")
    return {"train": train, "val": val, "test": test}


def _spans(
    source: Source, first: np.ndarray, last: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """All the rows of inclusive ranges in turn, and each range's length. -1 is no row."""
    counts = np.where(first < 0, 0, last.astype(np.int64) - first + 1)
    if (counts < 0).any() or (last >= total).any() or counts.sum() > total:
        raise source.error(f"the images' row ranges overlap, or lie outside the {total:,} rows")
    return np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts), counts


def _add_objects(
    source: Source, annotations: Annotations, tables: _Tables, images: np.ndarray, names: NameList
) -> np.ndarray:
    """Give the graphs their boxes and labels, and return the rows that these came from."""
    source.record = "labels"
    first, last = tables.img_to_first_box[images], tables.img_to_last_box[images]
    rows, counts = _spans(source, first, last, len(tables.labels))
    if counts.max(initial=0) > MAX_ANNOTATED_BOXES:
        raise source.error(f"an image has more than the limit of {MAX_ANNOTATED_BOXES:,} boxes")
    labels = list(map(names.__getitem__, tables.labels[rows].tolist()))
    centres, sides = np.hsplit(tables.boxes_1024[rows].astype(float), 2)
    starts = centres - sides / 2
    if tables.boxes_1024.dtype.kind == "i":
        starts = np.trunc(starts)  # as the loader behind all published results does to integers
    boxes = _to_pixels(source, annotations, np.hstack([starts, starts + sides]), counts)
    for graph, end, count in zip(
        annotations.graphs, counts.cumsum().tolist(), counts.tolist(), strict=True
    ):
        graph.boxes, graph.labels = boxes[end - count : end], labels[end - count : end]
    return rows


def _add_attributes(graphs: list[SceneGraph], ids: np.ndarray, names: NameList) -> None:
    rows = ([names[attribute] for attribute in row if attribute] or None for row in ids.tolist())
    for graph in graphs:
        graph.object_fields["attributes"] = list(islice(rows, len(graph.labels)))


def _to_pixels(
    source: Source, annotations: Annotations, corners: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Continuous pixel boxes, clipped, of inclusive corners with the long side at 1024."""

    def scaled() -> tuple[np.ndarray, np.ndarray]:
        sizes = np.reshape([(graph.width, graph.height) for graph in annotations.graphs], (-1, 2))
        sizes = sizes.repeat(counts, axis=0)
        return corners * (sizes.max(axis=1, keepdims=True) / _LONG_SIDE), sizes

    # Some official sizes are wrong, and clipping to them would ruin the boxes for good.
    image_rows = np.repeat(np.arange(len(counts)), counts)
    for position in np.unique(image_rows[overshoots(*scaled())]):
        graph = annotations.graphs[position]
        if (size := annotations.photo_size(graph)) and size != (graph.width, graph.height):
            source.record = f"image {graph.image_id}"
            message = f"the recorded size, {graph.width} x {graph.height}, is corrected to "
            source.report("wrong-size", f"{message}the photo's, {size[0]} x {size[1]}")
            graph.width, graph.height = size
    boxes, sizes = scaled()
    if clipped := overshoots(boxes, sizes).sum():
        source.notes.append(f"{clipped:,} boxes reach well past their image, and are clipped")
    return boxes.clip(0, np.tile(sizes - 1, 2)) + np.array([0, 0, 1, 1])


def _add_relations(
    source: Source, graphs: list[SceneGraph], tables: _Tables, images: np.ndarray, names: NameList
) -> None:
    source.record = "predicates"
    first, last = tables.img_to_first_rel[images], tables.img_to_last_rel[images]
    rows, counts = _spans(source, first, last, len(tables.predicates))
    predicates = list(map(names.__getitem__, tables.predicates[rows].tolist()))
    image_rows = np.repeat(np.arange(len(graphs)), counts)
    box_rows = tables.relationships[rows].astype(np.int64)
    pairs = box_rows - tables.img_to_first_box[images][image_rows, None]
    for graph, end, count in zip(graphs, counts.cumsum().tolist(), counts.tolist(), strict=True):
        graph.pairs, graph.predicates = pairs[end - count : end], predicates[end - count : end]
    is_dangling = (pairs < 0) | (box_rows > tables.img_to_last_box[images][image_rows, None])
    for position in np.unique(image_rows[is_dangling.any(axis=1)]):
        graph = graphs[position]
        is_valid = ((graph.pairs >= 0) & (graph.pairs < len(graph.labels))).all(axis=1)
        graphs[position] = graph.select_relations(is_valid)
        source.record = f"image {graph.image_id}"
        message = "relations that end at another image's box are left out"
        source.report("dangling-end", message, int((~is_valid).sum()))
