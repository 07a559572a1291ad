"""The samples, laid out as the built-in datasets expect them."""

import shutil

from tests.formats import samples


def write_standard_datasets(root):
    """Every built-in dataset in its real layout, with photos, for $DETECTRON2_DATASETS."""
    for split in ("train", "test"):
        samples.vrd(root / "vrd", split)
        samples.photos(root / f"vrd/sg_dataset/sg_{split}_images")
        samples.hico_det(root / "hicodet", split)
        samples.photos(root / f"hicodet/hico_20160224_det/images/{split}2015")
    for split, long_name in (("train", "train"), ("val", "validation")):
        samples.reldn(root / "vg", split)
        samples.gqa(root / "gqa", split)
        folder = root / "openimages_v4/rel"
        samples.reldn(folder, split).rename(folder / f"rel_only_annotations_{split}.json")
        (folder / "predicates.json").replace(folder / "rel_9_predicates.json")
        samples.open_images(root / "openimages", long_name)
    for split in ("train", "val", "test"):
        samples.pysgg(root / "openimages/annotations", split)
    for split in ("trainval", "test"):
        samples.coco(root / "vcoco", f"{split}.json")
        samples.vcoco_full(root / "vcoco", split)
    for name in ("vrd_photos", "coco_people", "stanford40"):
        samples.photos(root / name / "images")
        for split in ("train", "val", "test"):
            samples.jsonl(root / name).rename(root / name / f"{split}.jsonl")
    samples.psg(root / "psg", test_ids=["12"])
    samples.bottom_up(root / "vg_bottomup150")
    for folder in ("vg/VG_100K", "psg/coco", "gqa/images", "openimages/images", "vcoco/images"):
        samples.photos(root / folder)
    samples.photos(root / "vg_bottomup150/images")
    samples.photos(root / "openimages_v4/train")
    samples.visual_genome(root / "vg")
    samples.regions(root / "vg")
    samples.vg150(root / "vg", samples.vg150_arrays([11, 12, 11], splits=[0, 2, 1]))
    samples.edit(
        root / "vg/image_data.json", lambda images: images.append(images[0] | {"image_id": 13})
    )
    (root / "vg/VG_100K_2").mkdir()
    shutil.copy(root / "vg/VG_100K/11.jpg", root / "vg/VG_100K_2/13.jpg")
