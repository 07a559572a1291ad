from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("coco_people_train", "coco_people_test", short_side=None)
# No flips, so that a frozen detector sees each photo once. It resizes the photo for itself.
dataloader.train.mapper.augmentations = []
