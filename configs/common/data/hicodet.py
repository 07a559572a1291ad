from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("hicodet_train", "hicodet_test")
