"""Time and memory of reading generated annotation files of Visual Genome's size.

    python benchmarks/studies/reading_speed.py FOLDER [--scale 10] [MEASUREMENT ...]

The files are written to FOLDER once: 0.9 GB at scale 1. Each measurement runs in a new process.
"""

import argparse
import json
import multiprocessing
import resource
import time
from pathlib import Path

import h5py
import msgspec
import numpy as np
import psutil

from sgg_plugin import convert, inspect, read_annotations

TRAINING_IMAGES, BOXES_EACH, RELATIONS_EACH = 57_723, 11.6, 6.93
OBJECTS, PREDICATES = (
    [f"{kind} {n}" for n in range(count)] for kind, count in (("o", 150), ("p", 50))
)


def write_vg150(folder: Path, scale: int) -> None:
    """As in the real file, some images have no relation, and four are only in the image list."""
    rng = np.random.default_rng(0)
    group_sizes = [5_000 + TRAINING_IMAGES * scale, 12_928, 26_446, 5_976]
    groups = np.repeat(range(4), group_sizes)
    box_counts = 2 + rng.poisson(BOXES_EACH - 2, len(groups))
    relation_counts = (1 + rng.poisson(RELATIONS_EACH - 1, len(groups))) * (groups % 2 == 0)
    owners = np.repeat(range(len(groups)), relation_counts)
    arrays = {"split": groups // 2 * 2}
    for kind, counts in (("box", box_counts), ("rel", relation_counts)):
        arrays[f"img_to_first_{kind}"] = np.where(counts, counts.cumsum() - counts, -1)
        arrays[f"img_to_last_{kind}"] = np.where(counts, counts.cumsum() - 1, -1)
    ends = rng.integers(box_counts[owners, None], size=(len(owners), 2))
    arrays["relationships"] = arrays["img_to_first_box"][owners, None] + ends
    arrays["predicates"] = rng.integers(1, 51, (len(owners), 1))
    arrays["labels"] = rng.integers(1, 151, (box_counts.sum(), 1))
    arrays["boxes_1024"] = rng.integers(
        [150, 150, 9, 9], [850, 600, 300, 300], (box_counts.sum(), 4)
    )
    with h5py.File(folder / "VG-SGG.h5", "w") as file:
        file.update({name: array.astype(np.int32) for name, array in arrays.items()})
    ids = [{name: n for n, name in enumerate(names, 1)} for names in (OBJECTS, PREDICATES)]
    dictionary = {"label_to_idx": ids[0], "predicate_to_idx": ids[1]}
    (folder / "VG-SGG-dicts.json").write_text(json.dumps(dictionary))
    images = [
        dict(
            image_id=n, width=500, height=375, url=f"VG_100K/{n}.jpg", coco_id=None, flickr_id=None
        )
        for n in range(1, len(groups) + 5)
    ]
    (folder / "image_data.json").write_bytes(msgspec.json.encode(images))


def write_reldn(folder: Path, scale: int) -> None:
    from sgg_plugin.formats.readers import reldn
    from sgg_plugin.formats.reading import paused_garbage_collection

    with paused_garbage_collection():
        annotations = read_annotations(folder / "VG-SGG.h5", split="train")
        for graph in annotations.graphs:
            graph.boxes = graph.boxes.round()  # whole numbers, as in the published files
        documents = reldn.documents(annotations, folder / "rel_annotations_train.json")
        for path, document in documents.items():
            path.write_bytes(msgspec.json.encode(document))


def write_raw(folder: Path, scale: int) -> None:
    """2.3 million relationships, with 80,000 object names and 35,000 predicates."""
    rng = np.random.default_rng(0)

    def end(key: int, x: int, y: int, w: int, h: int, name: int) -> dict:
        named = {"name": f"Thing {name}", "synsets": [f"thing_{name}.n.01"]}
        return dict(object_id=key, x=x, y=y, w=w, h=h, **named)

    with (folder / "relationships.json").open("wb") as file:
        for image_id in range(1, 108_077 * scale + 1):
            boxes, names = rng.integers(1, 180, (35, 4)).tolist(), rng.zipf(1.3, 35) % 80_000
            ends = [end(image_id * 35 + n, *boxes[n], names[n]) for n in range(35)]
            pairs = rng.integers(35, size=(rng.poisson(21.4), 2)).tolist()
            relationships = [
                dict(
                    predicate=f"ON {p}",
                    subject=ends[s],
                    object=ends[o],
                    relationship_id=image_id * 99 + s,
                    synsets=["along.r.01"],
                )
                for (s, o), p in zip(pairs, rng.zipf(1.4, len(pairs)) % 35_000, strict=True)
            ]
            entry = msgspec.json.encode({"relationships": relationships, "image_id": image_id})
            file.write((b", " if image_id > 1 else b"[") + msgspec.json.format(entry, indent=0))
        file.write(b"]")


def _counted(graphs: list) -> str:
    boxes, relations = sum(len(g.labels) for g in graphs), sum(len(g.pairs) for g in graphs)
    return f"{len(graphs):,} images, {boxes:,} boxes, {relations:,} relations"


def _reldn_files(folder: Path) -> list[Path]:
    return [folder / "rel_annotations_train.json", folder / "detections_train.json"]


def _worker_memory(folder: Path) -> str:
    """What each of two workers holds of its own after an epoch, beside the main process's total."""
    from detectron2.data import build_detection_test_loader

    from sgg_plugin.data import SceneGraphMapper, load_dataset_dicts, register_scene_graphs

    register_scene_graphs("vg150", folder / "VG-SGG.h5", split="train")
    mapper = SceneGraphMapper(datasets="vg150", is_train=False, augmentations=[], load_images=False)
    process = psutil.Process()
    before = process.memory_info().rss
    records = load_dataset_dicts("vg150", need_images=False)
    loader = build_detection_test_loader(records, mapper=mapper, num_workers=2, collate_fn=len)
    del records
    added = process.memory_info().rss - before
    for number, _ in enumerate(loader):
        if number == len(loader) - 100:
            own = [round(child.memory_full_info().uss / 1e6) for child in process.children()]
    return f"the dataset adds {added / 1e6:.0f} MB; the workers' private memory is {own} MB"


MEASUREMENTS = {
    "h5": (
        write_vg150,
        lambda at: _counted(read_annotations(at / "VG-SGG.h5", split="train").graphs),
    ),
    "reldn": (write_reldn, lambda at: _counted(read_annotations(_reldn_files(at)[0]).graphs)),
    "json.load": (
        write_reldn,
        lambda at: f"{len([json.load(path.open()) for path in _reldn_files(at)])} files",
    ),
    "inspect": (
        write_vg150,
        lambda at: f"{len(inspect(at / 'VG-SGG.h5', split='train').problems):,} problems",
    ),
    "raw": (
        write_raw,
        lambda at: _counted(
            convert(at / "relationships.json", at / "raw.jsonl").annotations.graphs
        ),
    ),
    "workers": (write_vg150, _worker_memory),
}


def _measure(name: str, folder: Path) -> None:
    multiprocessing.set_start_method("fork", force=True)  # as a training script's workers start
    wall, cpu = time.perf_counter(), time.process_time()
    result = MEASUREMENTS[name][1](folder)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name}: {wall:.2f} s ({cpu:.2f} s of CPU), peak {peak:.2f} GB; {result}", flush=True)


def _in_new_process(function, *arguments) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measurements", nargs="*", help=", ".join(MEASUREMENTS))
    parser.add_argument("--scale", type=int, default=1)
    arguments = parser.parse_intermixed_args()
    folder = arguments.folder / f"scale-{arguments.scale}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.measurements or MEASUREMENTS:
        for write in (write_vg150, MEASUREMENTS[name][0]):
            if not (done := folder / f".{write.__name__}").exists():
                _in_new_process(write, folder, arguments.scale)
                done.touch()
        _in_new_process(_measure, name, folder)


if __name__ == "__main__":
    main()
