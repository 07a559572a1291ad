"""Loaders and evaluators for any scene graph dataset: a registered name, or a file's path."""

import torch
from detectron2.config import LazyCall as L
from detectron2.data import transforms as T
from detectron2.evaluation import DatasetEvaluators
from omegaconf import OmegaConf

from sgg_plugin.data import (
    SceneGraphMapper,
    build_test_loader,
    build_train_loader,
    load_dataset_dicts,
)
from sgg_plugin.evaluation import BoxEvaluator, SceneGraphEvaluator


def scene_graph_loaders(train, test, short_side=800, long_side=1333, load_images=True):
    """The `dataloader` section. `short_side=None` leaves the images at their size."""

    # Beside a GPU, workers keep it fed. On a CPU they would only take cores from the model.
    workers = 4 if torch.cuda.is_available() else 0

    def resize():
        if short_side is None or not load_images:
            return []
        return [L(T.ResizeShortestEdge)(short_edge_length=short_side, max_size=long_side)]

    def mapper(is_train, augmentations):
        return L(SceneGraphMapper)(
            datasets="${..dataset.names}",
            is_train=is_train,
            augmentations=augmentations,
            load_images=load_images,
            image_format="RGB",
        )

    def dataset(names, filter_empty):
        return L(load_dataset_dicts)(
            names=names, need_images="${..mapper.load_images}", filter_empty=filter_empty
        )

    dataloader = OmegaConf.create()
    dataloader.train = L(build_train_loader)(
        dataset=dataset(train, filter_empty=True),
        mapper=mapper(True, [*resize(), L(T.RandomFlip)()]),
        total_batch_size=8,
        aspect_ratio_grouping=load_images,
        num_workers=workers,
    )
    dataloader.test = L(build_test_loader)(
        dataset=dataset(test, filter_empty=False),
        mapper=mapper(False, resize()),
        num_workers=workers,
    )
    scored = dict(
        dataset_name="${dataloader.test.dataset.names}",
        train_dataset="${dataloader.train.dataset.names}",
        output_dir="${train.output_dir}/inference",
    )
    dataloader.evaluator = L(DatasetEvaluators)(
        evaluators=[L(SceneGraphEvaluator)(**scored), L(BoxEvaluator)(**scored)]
    )
    return dataloader
