from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("psg_train", "psg_test")
