"""The small dataset, and what its writers share."""

import json

from PIL import Image

from sgg_plugin.formats.annotations import count_by_kind

OBJECTS = ["hat", "horse", "person"]
PREDICATES = ["on", "ride", "wear"]
# Image id: size, (class, continuous box) objects, (subject, predicate, object) relations.
SCENES = {
    11: (
        (1024, 768),
        [(2, [10, 20, 201, 401]), (1, [60, 180, 520, 470]), (0, [150, 10, 220, 60])],
        [(0, 1, 1), (0, 0, 1), (0, 2, 2)],
    ),
    12: ((400, 512), [(2, [300, 30, 380, 400]), (1, [5, 250, 390, 500])], [(0, 1, 1)]),
}
EXPECTED = {
    str(key): sorted(
        (
            OBJECTS[objects[s][0]],
            objects[s][1],
            PREDICATES[p],
            OBJECTS[objects[o][0]],
            objects[o][1],
        )
        for s, p, o in relations
    )
    for key, (_, objects, relations) in SCENES.items()
}


def triplets_by_image(annotations):
    """Annotations in the form of EXPECTED."""
    triplets = {}
    for graph in annotations.graphs:
        boxes = graph.boxes.round(3).tolist()
        triplets[graph.file_name.rsplit(".", 1)[0]] = sorted(
            (graph.labels[s], boxes[s], predicate, graph.labels[o], boxes[o])
            for (s, o), predicate in zip(graph.pairs, graph.predicates, strict=True)
        )
    return triplets


def problems(annotations):
    return dict(count_by_kind(annotations.problems))


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    path.write_text(text, encoding="utf-8")
    return path


def edit(path, change):
    """Apply `change` to a JSON file's content, in place."""
    content = json.loads(path.read_text(encoding="utf-8"))
    change(content)
    return save(path, content)


def photos(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for key, (size, _, _) in SCENES.items():
        Image.new("RGB", size, "green").save(folder / f"{key}.jpg")


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def named_xywh(box):
    return dict(zip("xywh", xywh(box), strict=True))


def coco_content(first_category):
    return {
        "images": [
            {"id": key, "file_name": f"{key}.jpg", "width": size[0], "height": size[1]}
            for key, (size, _, _) in SCENES.items()
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(OBJECTS, first_category)],
        "annotations": [
            dict(
                id=key * 10 + row, image_id=key, category_id=label + first_category, bbox=xywh(box)
            )
            for key, (_, objects, _) in SCENES.items()
            for row, (label, box) in enumerate(objects)
        ],
    }


def by_file_name(relation):
    return {
        f"{key}.jpg": [relation(objects[s], p, objects[o]) for s, p, o in relations]
        for key, (_, objects, relations) in SCENES.items()
    }


def positional(relations, first_predicate=0):
    return [[s, o, p + first_predicate] for s, p, o in relations]
