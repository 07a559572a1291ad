from detectron2.config import LazyCall as L

from sgg_plugin.modeling import ResizeIntoRange

from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("vrd_photos_train", "vrd_photos_test")
# No flips, so that a frozen detector sees each photo once. It resizes the photo for itself.
for _loader in (dataloader.train, dataloader.test):
    _loader.mapper.augmentations = [L(ResizeIntoRange)(smallest=1, largest=800, max_size=1333)]
