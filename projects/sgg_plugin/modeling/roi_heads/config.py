"""The yacs keys of `RelationROIHeads`."""

from detectron2.config import CfgNode


def add_relation_head_config(cfg: CfgNode) -> None:
    """Add `MODEL.RELATION_HEAD` and `MODEL.DUPLICATE_REMOVAL`, keeping any values already set."""
    defaults = {
        "RELATION_HEAD": {
            "ENABLED": True,
            "NUM_RELATIONS": [1, 1],  # modules after each linear layer of the box head
            "NUM_HEADS": 16,
            "KEY_DIM": 64,
        },
        "DUPLICATE_REMOVAL": {
            "ENABLED": True,
            "USE_NMS": False,  # detect with NMS although the network is there
            "BOXES_PER_CLASS": 100,
            "IOU_THRESHOLDS": [0.5, 0.6, 0.7, 0.8, 0.9],
            "CLASS_THRESHOLD": 0.01,
        },
    }
    for name, values in defaults.items():
        cfg.MODEL[name] = CfgNode({**values, **cfg.MODEL.get(name, {})})
