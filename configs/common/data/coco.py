"""COCO 2017's boxes, from detectron2's own catalog. Its validation set is the papers' minival."""

from detectron2.config import LazyCall as L
from detectron2.data import DatasetMapper, get_detection_dataset_dicts
from detectron2.data import transforms as T
from detectron2.evaluation import COCOEvaluator
from omegaconf import OmegaConf

from sgg_plugin.data import build_test_loader, build_train_loader

TRAINING_IMAGES = 117_266  # that have boxes
EPOCH_IMAGES = 2 * TRAINING_IMAGES  # the Relation Networks authors' epoch has each one flipped too


def coco_loaders(short_side, long_side, batch_size, image_format):
    """The `dataloader` section, with detectron2's own mapper and evaluator."""
    resize = L(T.ResizeShortestEdge)(short_edge_length=short_side, max_size=long_side)

    def loader(build, split, augmentations, **options):
        is_train = split == "train"
        return L(build)(
            dataset=L(get_detection_dataset_dicts)(
                names=f"coco_2017_{split}", filter_empty=is_train
            ),
            mapper=L(DatasetMapper)(
                is_train=is_train, augmentations=augmentations, image_format=image_format
            ),
            num_workers=2,
            **options,
        )

    flipped = [resize, L(T.RandomFlip)()]
    return OmegaConf.create(
        dict(
            train=loader(build_train_loader, "train", flipped, total_batch_size=batch_size),
            test=loader(build_test_loader, "val", [resize]),
            evaluator=L(COCOEvaluator)(
                dataset_name="${..test.dataset.names}", output_dir="${train.output_dir}/inference"
            ),
        ),
        flags={"allow_objects": True},
    )
