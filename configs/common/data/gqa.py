from .scene_graphs import scene_graph_loaders

# GQA's test graphs are not public.
dataloader = scene_graph_loaders("gqa_train", "gqa_val")
