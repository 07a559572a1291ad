"""The dataset as users' own tools save it."""

import json

import numpy as np

from tests.formats.samples.scenes import (
    EXPECTED,
    OBJECTS,
    PREDICATES,
    SCENES,
    coco_content,
    named_xywh,
    photos,
    save,
    xywh,
)


def jsonl(folder):
    lines = [
        {
            "file_name": f"{key}.jpg",
            "width": size[0],
            "height": size[1],
            "objects": [{"label": OBJECTS[label], "box": box} for label, box in objects],
            "relations": [
                dict(subject=s, predicate=PREDICATES[p], object=o) for s, p, o in relations
            ],
        }
        for key, (size, objects, relations) in SCENES.items()
    ]
    return save(folder / "graphs.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def coco(folder, name="_annotations.coco.json"):
    content = coco_content(first_category=0) | {
        "rel_categories": [{"id": n, "name": name} for n, name in enumerate(PREDICATES)],
        "rel_annotations": [
            dict(image_id=key, subject_id=key * 10 + s, object_id=key * 10 + o, predicate_id=p)
            for key, (_, _, relations) in SCENES.items()
            for s, p, o in relations
        ],
    }
    return save(folder / name, content)


def table(folder):
    subject, object_ = (
        ",".join(f"{end}_{n}" for n in ("x1", "y1", "x2", "y2")) for end in ("subject", "object")
    )
    lines = [f"image,subject,{subject},predicate,object,{object_}"]
    for key, triplets in EXPECTED.items():
        for first, box, predicate, second, other_box in triplets:
            lines.append(
                ",".join(map(str, [f"{key}.jpg", first, *box, predicate, second, *other_box]))
            )
    return save(folder / "triplets.csv", "\n".join(lines) + "\n")


def coco_results(folder):
    results = [
        annotation | {"score": 0.5} for annotation in coco_content(first_category=1)["annotations"]
    ]
    return save(folder / "results.json", results)


def generic_json(folder):
    content = [
        {
            "image_path": f"{key}.jpg",
            "width": size[0],
            "height": size[1],
            "objects": [
                {"id": row + 1, "name": OBJECTS[label], "bbox": named_xywh(box)}
                for row, (label, box) in enumerate(objects)
            ],
            "relationships": [
                dict(subject_id=s + 1, predicate=PREDICATES[p], object_id=o + 1)
                for s, p, o in relations
            ],
        }
        for key, (size, objects, relations) in SCENES.items()
    ]
    return save(folder / "scenes.json", content)


def label_studio(folder):
    tasks = []
    for key, (size, objects, relations) in SCENES.items():
        results = [
            dict(
                id=f"r{row}",
                type="rectanglelabels",
                original_width=size[0],
                original_height=size[1],
            )
            | {
                "value": {
                    name: 100 * xywh(box)[at] / size[at % 2]
                    for at, name in enumerate(["x", "y", "width", "height"])
                }
                | {"rectanglelabels": [OBJECTS[label]]}
            }
            for row, (label, box) in enumerate(objects)
        ]
        results += [
            dict(type="relation", from_id=f"r{s}", to_id=f"r{o}", labels=[PREDICATES[p]])
            for s, p, o in relations
        ]
        data = {"image": f"/data/upload/3/0a1b2c3d-{key}.jpg"}
        tasks.append({"id": key, "annotations": [{"result": results}], "data": data})
    return save(folder / "export.json", tasks)


def sgb_custom(folder):
    photos(folder)
    resized = {11: (800, 600), 12: (600, 768)}
    content = {
        position: {
            "bbox": [
                (np.multiply(box, resized[key] * 2) / (size * 2)).tolist() for _, box in objects
            ],
            "bbox_labels": [label + 1 for label, _ in objects],
            "bbox_scores": [0.5] * len(objects),
            "rel_pairs": [[s, o] for s, _, o in relations],
            "rel_labels": [p + 1 for _, p, _ in relations],
            "rel_scores": [0.5] * len(relations),
        }
        for position, (key, (size, objects, relations)) in enumerate(SCENES.items())
    }
    info = {
        "idx_to_files": [f"/elsewhere/{key}.jpg" for key in SCENES],
        "ind_to_classes": ["__background__", *OBJECTS],
        "ind_to_predicates": ["__background__", *PREDICATES],
    }
    save(folder / "custom_data_info.json", info)
    return save(folder / "custom_prediction.json", content)


def yolo(folder):
    save(folder / "classes.txt", "\n".join(OBJECTS))
    for key, ((width, height), objects, _) in SCENES.items():
        lines = [
            f"{label} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} "
            f"{(x2 - x1) / width} {(y2 - y1) / height}\n"
            for label, (x1, y1, x2, y2) in objects
        ]
        path = save(folder / f"{key}.txt", "".join(lines))
    return path
