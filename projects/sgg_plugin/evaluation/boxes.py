"""COCO box AP of a detector or a scene graph model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.catalog import Metadata
from detectron2.evaluation import COCOEvaluator, DatasetEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm

from ..data.catalog import as_names


class BoxEvaluator(DatasetEvaluator):
    """Runs `COCOEvaluator` on "sgdet" outputs or a plain detector's, and returns {} without any.

    An output that has a "vocabulary" is matched to the dataset's classes by name, and its boxes
    of other classes are left out, as they belong to no class's AP.

    Args:
        options: for `COCOEvaluator`, such as `use_fast_impl`.
    """

    def __init__(
        self, dataset_name: str, output_dir: str | PathLike[str] | None = None, **options: Any
    ) -> None:
        if dataset_name not in DatasetCatalog:
            as_names(dataset_name)  # registers a file
        self._metadata = MetadataCatalog.get(dataset_name)
        self._output_dir = None if output_dir is None else str(output_dir)
        self._options = options
        self._has_boxes = False

    def reset(self) -> None:
        if self._has_boxes:
            self._coco.reset()
        self._has_boxes = False

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for model_input, top in zip(inputs, outputs, strict=True):
            for output in (top, *top.get("other_tasks", ())):
                if output.get("task", "sgdet") == "sgdet":
                    self._coco.process([model_input], [{"instances": self._by_name(output)}])
                    self._has_boxes = True

    def evaluate(self) -> dict[str, dict[str, float]]:
        return self._coco.evaluate() if any(comm.all_gather(self._has_boxes)) else {}

    @cached_property
    def _coco(self) -> COCOEvaluator:
        """Made on first use, since it converts the whole dataset."""
        # It reuses any converted annotations that it finds in its folder or in the metadata,
        # however old. So it gets an empty folder and a copy of the metadata.
        with TemporaryDirectory() as empty, _registered_copy(self._metadata) as name:
            coco = COCOEvaluator(name, output_dir=empty, **self._options)
        coco._output_dir = self._output_dir
        coco.reset()
        return coco

    @cached_property
    def _class_ids(self) -> dict[str, int]:
        return {name: id_ for id_, name in enumerate(self._metadata.thing_classes)}

    def _by_name(self, output: dict[str, Any]) -> Instances:
        found = output["instances"]
        classes = found.pred_classes
        if "vocabulary" in output:
            names = output["vocabulary"].objects
            ids = [self._class_ids.get(names[class_], -1) for class_ in classes.tolist()]
            classes = classes.new_tensor(ids)
        boxes = Instances(
            found.image_size, pred_boxes=found.pred_boxes, scores=found.scores, pred_classes=classes
        )
        return boxes[classes >= 0]


@contextmanager
def _registered_copy(metadata: Metadata) -> Iterator[str]:
    """A passing name for the whole dataset, even the images that no model is given."""
    name = f"{uuid4().hex}_copy"
    DatasetCatalog.register(name, getattr(metadata, "all_dicts", DatasetCatalog[metadata.name]))
    own = {"name": name, "thing_classes": metadata.thing_classes}
    MetadataCatalog.get(name).set(**metadata.as_dict() | own)
    try:
        yield name
    finally:
        DatasetCatalog.remove(name)
        MetadataCatalog.remove(name)
