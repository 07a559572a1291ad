"""COCO box AP of a detector or a scene graph model."""

from functools import cached_property
from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import COCOEvaluator, DatasetEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm

from ..data.catalog import load_annotations
from ..data.dicts import to_dataset_dicts
from ..structures.names import translate_ids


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
        self._dataset_name = dataset_name
        self._classes = load_annotations(dataset_name).vocabulary.objects
        self._output_dir = None if output_dir is None else str(output_dir)
        self._options = options
        self._has_boxes = False

    def reset(self) -> None:
        if self._has_boxes:
            self._coco.reset()
        self._has_boxes = False

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for model_input, first in zip(inputs, outputs, strict=True):
            for output in (first, *first.get("other_tasks", ())):
                if output.get("task", "sgdet") == "sgdet":
                    self._coco.process([self._identified(model_input)], [self._by_name(output)])
                    self._has_boxes = True

    def evaluate(self) -> dict[str, dict[str, float]]:
        return self._coco.evaluate() if any(comm.all_gather(self._has_boxes)) else {}

    @cached_property
    def _coco(self) -> COCOEvaluator:
        """Made on first use, since it converts the whole dataset, unusable images included."""
        annotations = load_annotations(self._dataset_name, check_photos=True)
        records = to_dataset_dicts(self._dataset_name, annotations)
        self._image_ids = {record["graph_name"]: record["image_id"] for record in records}
        # COCOEvaluator reuses converted annotations from its folder or the metadata, however old,
        # so it gets an empty folder and a temporary dataset.
        name, metadata = uuid4().hex, MetadataCatalog.get(self._dataset_name).as_dict()
        if "image_root" not in metadata or annotations.problems:  # COCO's own file has mask areas
            metadata.pop("json_file", None)
        DatasetCatalog.register(name, lambda: records)
        metadata.update(name=name, thing_classes=list(self._classes))
        MetadataCatalog.get(name).set(**metadata)
        try:
            with TemporaryDirectory() as empty:
                coco = COCOEvaluator(name, output_dir=empty, **self._options)
        finally:
            DatasetCatalog.remove(name)
            MetadataCatalog.remove(name)
        coco._output_dir = self._output_dir
        coco.reset()
        return coco

    def _identified(self, model_input: dict[str, Any]) -> dict[str, Any]:
        """A plain dict's image id may be of any type, or absent, so its file name decides."""
        image_id = self._image_ids.get(str(model_input.get("file_name")))
        is_plain = image_id is not None and model_input.get("dataset") != self._dataset_name
        return {"image_id": image_id} if is_plain else model_input

    def _by_name(self, output: dict[str, Any]) -> dict[str, Instances]:
        detections = output["instances"]
        names = output["vocabulary"].objects if "vocabulary" in output else self._classes
        classes = translate_ids(detections.pred_classes, names, self._classes)
        boxes = Instances(detections.image_size, pred_boxes=detections.pred_boxes)
        boxes.scores, boxes.pred_classes = detections.scores, classes
        return {"instances": boxes[classes >= 0]}
