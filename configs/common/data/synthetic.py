from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("synthetic_train", "synthetic_test", short_side=None)
