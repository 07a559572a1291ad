"""The standard datasets. Registering reads nothing: files are looked up when a dataset loads."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import SggError
from ..formats import Annotations, read_annotations
from .catalog import register_scene_graphs


@dataclass(frozen=True)
class _Builtin:
    """Where a standard dataset lies, and how to read it.

    Attributes:
        origin: where a user gets the files.
        paths: where the annotation file may lie under $DETECTRON2_DATASETS.
        options: for `read_annotations`.
        without: datasets whose images are left out.
    """

    origin: str
    paths: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    without: tuple[str, ...] = ()


_VRD = "https://cs.stanford.edu/people/ranjaykrishna/vrd"
_VG = "https://homes.cs.washington.edu/~ranjay/visualgenome"
_VG150 = "DATASET.md of https://github.com/KaihuaTang/Scene-Graph-Benchmark.pytorch"
_RELDN = "https://github.com/NVIDIA/ContrastiveLosses4VRD"
_GQA = "https://cs.stanford.edu/people/dorarad/gqa"
_PSG = "https://github.com/Jingkang50/OpenPSG"
_OPEN_IMAGES = "https://storage.googleapis.com/openimages/web/index.html"
_PYSGG = "https://github.com/SHTUPLUS/PySGG"
_HICO_DET = "https://github.com/fredzzhang/hicodet"
_VCOCO = "https://github.com/jiayuancs/vcoco"
_VCOCO_AS_COCO = f"{_VCOCO}, after `sgg convert --to coco`"
_SAMPLE = "the public photos that docs/model-card.md describes"
_BOTTOM_UP = "https://github.com/FireSterLine/interactionwise-vrd"


def _genome(*names: str) -> list[str]:
    """Visual Genome's packagings share their photos, so users keep them in any of these folders."""
    folders = ("vg", "vg150", "vg_reldn", "vg_raw", "visual_genome")
    return [f"{folder}/{name}" for folder in folders for name in names]


def _standard_datasets() -> dict[str, _Builtin]:
    datasets = {}
    for split in ("train", "val", "test"):
        paths = _genome("VG-SGG.h5", "VG-SGG-with-attri.h5")
        datasets[f"vg150_{split}"] = _Builtin(_VG150, paths, {"split": split})
        paths = [f"openimages/{folder}vrd-{split}-anno.json" for folder in ("", "annotations/")]
        datasets[f"openimages_v6_{split}"] = _Builtin(_PYSGG, paths)
    for split in ("train", "test"):
        datasets[f"vrd_{split}"] = _Builtin(_VRD, [f"vrd/annotations_{split}.json"])
        datasets[f"psg_{split}"] = _Builtin(_PSG, ["psg/psg.json"], {"split": split})
        datasets[f"hicodet_{split}"] = _Builtin(_HICO_DET, [f"hicodet/instances_{split}2015.json"])
        datasets[f"vrd_photos_{split}"] = _Builtin(_SAMPLE, [f"vrd_photos/{split}.jsonl"])
        datasets[f"coco_people_{split}"] = _Builtin(_SAMPLE, [f"coco_people/{split}.jsonl"])
    for split, long_name in (("train", "train"), ("val", "validation")):
        datasets[f"vg_reldn_{split}"] = _Builtin(_RELDN, _genome(f"rel_annotations_{split}.json"))
        name = f"rel/rel_only_annotations_{split}.json"
        paths = [f"{folder}/{name}" for folder in ("openimages_v4", "openimages")]
        datasets[f"openimages_v4_{split}"] = _Builtin(_RELDN, paths)
        datasets[f"gqa_{split}"] = _Builtin(_GQA, [f"gqa/{split}_sceneGraphs.json"])
        datasets[f"stanford40_{split}"] = _Builtin(_SAMPLE, [f"stanford40/{split}.jsonl"])
        paths = [f"openimages/challenge-2019-{long_name}-vrd.csv"]
        datasets[f"openimages_{split}"] = _Builtin(_OPEN_IMAGES, paths)
    for split in ("trainval", "test"):
        datasets[f"vcoco_{split}"] = _Builtin(_VCOCO_AS_COCO, [f"vcoco/{split}.json"])
        name = f"instances_vcoco_{split}_size.json"
        paths = [f"vcoco/{name}", f"vcoco/full_annotations/{name}"]
        datasets[f"vcoco_full_{split}"] = _Builtin(_VCOCO, paths)
    for name, file in (
        ("vg_raw", "relationships.json"),
        ("vg_regions", "region_descriptions.json"),
    ):
        datasets[name] = _Builtin(_VG, _genome(file))
        datasets[f"{name}_train"] = _Builtin(
            _VG, _genome(file), without=("vg150_val", "vg150_test")
        )
    datasets["vg_bottomup150_test"] = _Builtin(_BOTTOM_UP, ["vg_bottomup150/annos_test.json"])
    return datasets


DATASETS = _standard_datasets()


def load_builtin(name: str, images: list[Path] | None = None) -> Annotations:
    """Read a standard dataset from under $DETECTRON2_DATASETS."""
    dataset = DATASETS[name]
    root = Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser()
    tried = [root / path for path in dataset.paths]
    for path in filter(Path.is_file, tried):
        exclude = map(load_builtin, dataset.without)
        return read_annotations(path, images=images, exclude=exclude, **dataset.options)
    raise SggError(
        f"the dataset {name} was not found. Tried: {', '.join(map(str, tried))}. It comes from "
        f"{dataset.origin}. DETECTRON2_DATASETS names the folder that holds the datasets"
    )


for _name in DATASETS:
    register_scene_graphs(_name, partial(load_builtin, _name, images=None))
