"""The R-CNNs of detectron2's model zoo, built from the zoo's own configs."""

import warnings
from typing import Any

from detectron2.config import CfgNode, instantiate
from detectron2.data import MetadataCatalog
from detectron2.modeling import GeneralizedRCNN

from ...errors import SggError


class ZooRCNN(GeneralizedRCNN):
    """A Faster, Mask, Cascade or Keypoint R-CNN of the zoo, without its mask or keypoint head.

    With the zoo's weights it gives the zoo model's boxes.

    Args:
        name: the zoo's config, such as "COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml".
        num_classes: in place of the zoo's, for fine-tuning.
    """

    def __init__(self, name: str, num_classes: int | None = None) -> None:
        config = zoo_config(name)
        if isinstance(config, CfgNode):
            config.MODEL.update(MASK_ON=False, KEYPOINT_ON=False)
            config.MODEL.ROI_HEADS.NUM_CLASSES = num_classes or config.MODEL.ROI_HEADS.NUM_CLASSES
            super().__init__(config)
        else:
            heads = config.model.roi_heads
            heads.update(mask_in_features=None, mask_head=None)
            heads.num_classes = num_classes or heads.num_classes
            arguments = {key: entry for key, entry in config.model.items() if key != "_target_"}
            super().__init__(**{key: instantiate(entry) for key, entry in arguments.items()})


def zoo_config(name: str) -> Any:
    """The config of an R-CNN that the zoo has weights for: a `CfgNode`, or a LazyConfig."""
    stem = name.removesuffix(".yaml").removesuffix(".py")
    try:
        zoo_weights(stem)  # a model folder must not name any other file
        config = _model_zoo().get_config(stem + (".py" if "new_baselines" in stem else ".yaml"))
    except RuntimeError as error:
        raise SggError(
            f"detectron2's model zoo has no model {name!r}; its names are like "
            "COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml"
        ) from error
    model = config.get("MODEL")  # the zoo's LazyConfigs are all Mask R-CNNs
    if model and (model.META_ARCHITECTURE != "GeneralizedRCNN" or model.LOAD_PROPOSALS):
        raise SggError(f"{name} is not a Faster, Mask, Cascade or Keypoint R-CNN")
    return config


def zoo_weights(name: str) -> str:
    """The address of a zoo model's trained weights."""
    return _model_zoo().get_checkpoint_url(name)


def zoo_classes(name: str) -> list[str]:
    """The names of the classes that a zoo model was trained on, in the order of their ids."""
    config = zoo_config(name)
    is_yacs = isinstance(config, CfgNode)
    dataset = config.DATASETS.TRAIN[0] if is_yacs else config.dataloader.train.dataset.names
    return list(MetadataCatalog.get(dataset).thing_classes)


def _model_zoo() -> Any:
    """Imported on first use, since it needs `pkg_resources`, which setuptools 82 has dropped."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pkg_resources is deprecated")
        from detectron2 import model_zoo
    return model_zoo
