from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("openimages_v6_train", "openimages_v6_test")
