from .scene_graphs import scene_graph_loaders

# In this layout, "val" is the test set.
dataloader = scene_graph_loaders("vg_reldn_train", "vg_reldn_val")
