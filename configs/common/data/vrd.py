from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("vrd_train", "vrd_test")
annotations_only = scene_graph_loaders("vrd_train", "vrd_test", load_images=False)
