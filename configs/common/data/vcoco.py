from .scene_graphs import scene_graph_loaders

dataloader = scene_graph_loaders("vcoco_trainval", "vcoco_test", short_side=480, long_side=800)
