"""Open Images V4 as RelDN's authors cut it: 57 classes and 9 predicates. openimages.py has V6."""

from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("openimages_v4_train", "openimages_v4_val")
