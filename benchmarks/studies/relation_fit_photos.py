"""Fit a Relation Network on a pretrained ResNet-18 to a handful of photos, and draw its boxes.

    python benchmarks/studies/relation_fit_photos.py COCO_JSON PHOTO_FOLDER OUTPUT

It is scored on the photos that it was trained on: this shows that the parts learn together on
real pixels and that no NMS is needed, not that the result generalises.
"""

import argparse
from pathlib import Path

import torch
from detectron2.config import LazyConfig, instantiate
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import load_coco_json
from detectron2.data.detection_utils import read_image
from detectron2.structures import Boxes, BoxMode, pairwise_iou
from detectron2.utils.env import seed_all_rng
from detectron2.utils.logger import setup_logger
from detectron2.utils.visualizer import Visualizer

from sgg_plugin.engine.training import train

CONFIG = Path(__file__).parents[2] / "configs/coco/relation_fpn_r18_small.py"
DATASET, PHOTOS, SHOWN_SCORE = "handful", 6, 0.3


def choose(records):
    """The first photos with 3 to 8 objects, none of them a crowd or a speck."""

    def suits(record):
        objects = record["annotations"]
        clear = all(not each["iscrowd"] and min(each["bbox"][2:]) >= 24 for each in objects)
        return clear and 3 <= len(objects) <= 8

    return list(filter(suits, records))[:PHOTOS]


def boxes_on_each_object(record, found):
    """For each true object, how many of the `found` boxes of its class it overlaps best."""
    objects = record["annotations"]
    true_boxes = [BoxMode.convert(it["bbox"], it["bbox_mode"], BoxMode.XYXY_ABS) for it in objects]
    same_class = found.pred_classes[:, None] == torch.tensor([it["category_id"] for it in objects])
    overlaps, owners = (pairwise_iou(found.pred_boxes, Boxes(true_boxes)) * same_class).max(dim=1)
    return owners[overlaps > 0.5].bincount(minlength=len(objects))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("annotations", "photos", "output"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    setup_logger()
    seed_all_rng(0)
    records = choose(load_coco_json(arguments.annotations, arguments.photos, "all photos"))
    DatasetCatalog.register(DATASET, lambda: records)
    metadata = MetadataCatalog.get(DATASET)
    metadata.thing_classes = MetadataCatalog.get("all photos").thing_classes

    config = LazyConfig.load(str(CONFIG))
    for loader in (config.dataloader.train, config.dataloader.test):
        loader.dataset.names, loader.num_workers = DATASET, 0
    config.dataloader.train.total_batch_size = 1
    config.dataloader.train.mapper.augmentations.pop()  # no flips
    config.train.update(max_iter=600, output_dir=arguments.output)
    Path(arguments.output).mkdir(parents=True, exist_ok=True)
    model = train(config).eval().requires_grad_(False)

    for record, batch in zip(records, instantiate(config.dataloader.test), strict=True):
        found = model(batch)[0]["instances"].to("cpu")
        found, name = found[found.scores > SHOWN_SCORE], Path(record["file_name"]).name
        picture = Visualizer(read_image(record["file_name"], "RGB"), metadata)
        picture.draw_instance_predictions(found).save(Path(arguments.output, name))
        counts = boxes_on_each_object(record, found).tolist()
        print(f"{name}: boxes on each object {counts}, elsewhere {len(found) - sum(counts)}")


if __name__ == "__main__":
    main()
