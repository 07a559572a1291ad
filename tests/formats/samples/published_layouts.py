"""The dataset in the layouts of the published datasets."""

import h5py
import numpy as np

from tests.formats.samples.scenes import (
    OBJECTS,
    PREDICATES,
    SCENES,
    by_file_name,
    coco_content,
    named_xywh,
    photos,
    positional,
    save,
    xywh,
)


def _vrd_relations(folder, name):
    def end(label, box):
        return {"category": label, "bbox": [box[1], box[3] - 1, box[0], box[2] - 1]}

    save(folder / "predicates.json", PREDICATES)
    content = by_file_name(lambda s, p, o: dict(predicate=p, subject=end(*s), object=end(*o)))
    return save(folder / name, content)


def _image_data(folder, id_key="image_id"):
    images = [{id_key: key, "width": w, "height": h} for key, ((w, h), _, _) in SCENES.items()]
    return save(folder / "image_data.json", images)


def vrd(folder, split="train"):
    save(folder / "objects.json", OBJECTS)
    sizes = {f"{key}.jpg": {"width": w, "height": h} for key, ((w, h), _, _) in SCENES.items()}
    save(folder / f"{split}_image_metadata.json", sizes)
    return _vrd_relations(folder, f"annotations_{split}.json")


def reldn(folder, split="train"):
    save(folder / f"detections_{split}.json", coco_content(first_category=1))
    return _vrd_relations(folder, f"rel_annotations_{split}.json")


def reldn_adapted(folder):
    def end(label, box):
        return {"category": OBJECTS[label], "bbox": [str(number) for number in box]}

    content = by_file_name(lambda s, p, o: dict(predicate=PREDICATES[p], sbj=end(*s), obj=end(*o)))
    return save(folder / "relations.json", content)


def reltr(folder):
    triplets = {str(key): positional(relations, 1) for key, (_, _, relations) in SCENES.items()}
    save(
        folder / "rel.json", {"rel_categories": ["__background__", *PREDICATES], "train": triplets}
    )
    return save(folder / "train.json", coco_content(first_category=1))


def vg150_arrays(keys, splits):
    """The h5 file's arrays, for images that repeat the scenes."""
    rows = {name: [] for name in ("boxes_1024", "labels", "relationships", "predicates")}
    spans = []
    for key in keys:
        size, objects, relations = SCENES[key]
        first_box, first_relation = len(rows["labels"]), len(rows["predicates"])
        for label, box in objects:
            x, y, w, h = (
                number * 1024 // max(size) for number in xywh([*box[:2], box[2] - 1, box[3] - 1])
            )
            rows["boxes_1024"].append([x + (w + 1) // 2, y + (h + 1) // 2, w, h])
            rows["labels"].append([label + 1])
        rows["relationships"] += [[first_box + s, first_box + o] for s, _, o in relations]
        rows["predicates"] += [[p + 1] for _, p, _ in relations]
        spans.append(
            [first_box, len(rows["labels"]) - 1, first_relation, len(rows["predicates"]) - 1]
        )
    names = [f"img_to_{end}_{kind}" for kind in ("box", "rel") for end in ("first", "last")]
    arrays = rows | dict(zip(names, np.transpose(spans), strict=True)) | {"split": splits}
    return {name: np.array(values, np.int32) for name, values in arrays.items()}


def vg150(folder, arrays=None):
    _image_data(folder)
    ids = [{name: n for n, name in enumerate(names, 1)} for names in (OBJECTS, PREDICATES)]
    save(folder / "VG-SGG-dicts.json", {"label_to_idx": ids[0], "predicate_to_idx": ids[1]})
    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file.update(arrays or vg150_arrays(SCENES, [0, 0]))
    return folder / "VG-SGG.h5"


def visual_genome(folder):
    _image_data(folder)
    content = []
    for key, (_, objects, relations) in SCENES.items():
        ends = [
            {"object_id": key * 10 + row, **named_xywh(box)} for row, (_, box) in enumerate(objects)
        ]
        relationships = [
            {
                "predicate": PREDICATES[p].upper(),
                "subject": ends[s] | {"name": f" {OBJECTS[objects[s][0]].title()}."},
                "object": ends[o] | {"names": [OBJECTS[objects[o][0]]]},
            }
            for s, p, o in relations
        ]
        content.append({"relationships": relationships, "image_id": key})
    return save(folder / "relationships.json", content)


def visual_genome_graphs(folder):
    _image_data(folder, "id")
    content = [
        {
            "image_id": key,
            "objects": [
                {"object_id": row + 5, "names": [OBJECTS[label]], **named_xywh(box)}
                for row, (label, box) in enumerate(objects)
            ],
            "relationships": [
                dict(predicate=PREDICATES[p], subject_id=s + 5, object_id=o + 5)
                for s, p, o in relations
            ],
        }
        for key, (_, objects, relations) in SCENES.items()
    ]
    return save(folder / "scene_graphs.json", content)


def regions(folder):
    _image_data(folder)
    region = {"phrase": "a person on a horse", "x": 10, "y": 20, "width": 300, "height": 400}
    return save(
        folder / "region_descriptions.json", [{"id": key, "regions": [region]} for key in SCENES]
    )


def gqa(folder, split="train"):
    content = {}
    for key, (size, objects, relations) in SCENES.items():
        listed = {
            f"0{row}": {
                "name": OBJECTS[label],
                **named_xywh(box),
                "attributes": ["brown"],
                "relations": [
                    dict(name=PREDICATES[p], object=f"0{o}") for s, p, o in relations if s == row
                ],
            }
            for row, (label, box) in enumerate(objects)
        }
        content[key] = {"width": size[0], "objects": listed, "height": size[1]}
    return save(folder / f"{split}_sceneGraphs.json", content)


def psg(folder, test_ids=()):
    data = [
        {
            "image_id": str(key),
            "file_name": f"{key}.jpg",
            "width": size[0],
            "height": size[1],
            "annotations": [{"bbox": box, "category_id": label} for label, box in objects],
            "segments_info": [{"iscrowd": int(label == 0)} for label, _ in objects],
            "relations": positional(relations),
        }
        for key, (size, objects, relations) in SCENES.items()
    ]
    names = dict(thing_classes=OBJECTS[:1], stuff_classes=OBJECTS[1:], predicate_classes=PREDICATES)
    return save(folder / "psg.json", {"data": data, **names, "test_image_ids": list(test_ids)})


def pysgg(folder, split="train"):
    save(folder / "categories_dict.json", {"obj": OBJECTS, "rel": PREDICATES})
    content = [
        {
            "bbox": [box for _, box in objects],
            "det_labels": [label for label, _ in objects],
            "img_fn": str(key),
            "img_size": size,
            "rel": positional(relations),
        }
        for key, (size, objects, relations) in SCENES.items()
    ]
    return save(folder / f"vrd-{split}-anno.json", content)


def open_images(folder, split="train"):
    photos(folder / split)
    save(
        folder / "class-descriptions.csv",
        "".join(f"/m/{n},{name}\n" for n, name in enumerate(OBJECTS)),
    )
    lines = [
        "ImageID,LabelName1,LabelName2,XMin1,XMax1,YMin1,YMax1,XMin2,XMax2,YMin2,YMax2,RelationshipLabel"
    ]
    for key, (size, objects, relations) in SCENES.items():
        for s, p, o in relations:
            shares = [objects[end][1][at] / size[at % 2] for end in (s, o) for at in (0, 2, 1, 3)]
            cells = [key, f"/m/{objects[s][0]}", f"/m/{objects[o][0]}", *shares, PREDICATES[p]]
            lines.append(",".join(map(str, cells)))
    return save(folder / f"challenge-2019-{split}-vrd.csv", "\n".join(lines) + "\n")


def _interactions(key, origin):
    def boxes(objects, rows):
        return [
            [x1 + origin, y1 + origin, x2, y2]
            for x1, y1, x2, y2 in (objects[row][1] for row in rows)
        ]

    entries = [
        {
            "boxes_h": boxes(objects, [s for s, _, _ in relations]),
            "boxes_o": boxes(objects, [o for _, _, o in relations]),
            "verb": [p for _, p, _ in relations],
            "object": [objects[o][0] for _, _, o in relations],
        }
        for _, objects, relations in SCENES.values()
    ]
    sizes, names = [size for size, _, _ in SCENES.values()], [f"{key}.jpg" for key in SCENES]
    return {
        key: entries,
        "filenames": names,
        "size": sizes,
        "objects": OBJECTS,
        "verbs": PREDICATES,
    }


def hico_det(folder, split="train"):
    return save(folder / f"instances_{split}2015.json", _interactions("annotation", origin=1))


def vcoco_full(folder, split="trainval"):
    content = _interactions("annotations", origin=0) | {"coco_image_id": list(SCENES)}
    return save(folder / f"instances_vcoco_{split}_size.json", content)


def bottom_up(folder):
    save(folder / "objects.json", OBJECTS)
    save(folder / "predicates.json", PREDICATES)
    content = [
        [
            f"VG_100K/{key}.jpg",
            {
                "objs": [{"cls": label, "bbox": box} for label, box in objects],
                "rels": [{"sub": s, "obj": o, "pred": [p]} for s, p, o in relations],
            },
        ]
        for key, (_, objects, relations) in SCENES.items()
    ]
    return save(folder / "annos_test.json", content)


def vcoco_own(folder):
    content = _interactions("annotations", origin=0)
    for entry, name in zip(content["annotations"], content.pop("filenames"), strict=True):
        entry.update(actions=entry.pop("verb"), objects=entry.pop("object"), file_name=name)
    content |= {"classes": content.pop("verbs"), "images": list(SCENES)}
    del content["size"]
    return save(folder / "instances_vcoco_test.json", content)


def categories(folder):
    lists = {"categories": OBJECTS, "rel_categories": PREDICATES}
    content = {
        key: [{"id": n, "name": name} for n, name in enumerate(names, 1)]
        for key, names in lists.items()
    }
    return save(folder / "categories.json", content)


def ppdm(folder):
    categories(folder)
    content = [
        {
            "file_name": f"{key}.jpg",
            "annotations": [{"bbox": box, "category_id": label + 1} for label, box in objects],
            "hoi_annotation": [
                dict(subject_id=s, object_id=o, category_id=p + 1) for s, p, o in relations
            ],
        }
        for key, (_, objects, relations) in SCENES.items()
    ]
    return save(folder / "interactions.json", content)
