from .scene_graphs import scene_graph_loaders

# To tune, test on "vg150_val".
dataloader = scene_graph_loaders("vg150_train", "vg150_test")
