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

from ..data.catalog import DatasetNames, dataset_vocabulary, load_annotations
from ..data.dicts import to_dataset_dicts
from ..structures.names import translate_ids
from .result_files import BOX_FILES, replacing, result_files


class BoxEvaluator(DatasetEvaluator):
    """Runs `COCOEvaluator` on "sgdet" outputs or a plain detector's, and returns {} without any.

    Outputs are matched to the dataset's classes by name. Boxes of other classes are left out, as
    they belong to no class's AP.

    Args:
        train_dataset: names the classes of a plain detector, whose outputs have no "vocabulary".
            Without it, they are taken to be the test set's.
        overwrite: also replace files in `output_dir` that no evaluator wrote, but no input.
        options: for `COCOEvaluator`, such as `use_fast_impl`.
    """

    def __init__(
        self,
        dataset_name: str,
        output_dir: str | PathLike[str] | None = None,
        train_dataset: DatasetNames | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        annotations = load_annotations(dataset_name)
        self._dataset_name, self._train_dataset = dataset_name, train_dataset or dataset_name
        self._classes = annotations.vocabulary.objects
        self._outputs = None
        if output_dir is not None:
            self._outputs = result_files(output_dir, BOX_FILES, annotations.files, overwrite)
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
        if not any(comm.all_gather(self._has_boxes)):
            return {}
        if not self._outputs:
            return self._coco.evaluate()
        with replacing(self._outputs, [self._outputs.folder / name for name in BOX_FILES]):
            return self._coco.evaluate()

    @cached_property
    def _detector_classes(self) -> tuple[str, ...]:
        return dataset_vocabulary(self._train_dataset).objects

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
        coco._output_dir = self._outputs and str(self._outputs.folder)
        coco.reset()
        return coco

    def _identified(self, model_input: dict[str, Any]) -> dict[str, Any]:
        """A plain dict's image id may be of any type, or absent, so its file name decides."""
        image_id = self._image_ids.get(str(model_input.get("file_name")))
        is_plain = image_id is not None and model_input.get("dataset") != self._dataset_name
        return {"image_id": image_id} if is_plain else model_input

    def _by_name(self, output: dict[str, Any]) -> dict[str, Instances]:
        detections = output["instances"]
        names = output["vocabulary"].objects if "vocabulary" in output else self._detector_classes
        classes = translate_ids(detections.pred_classes, names, self._classes)
        boxes = Instances(detections.image_size, pred_boxes=detections.pred_boxes)
        boxes.scores, boxes.pred_classes = detections.scores, classes
        return {"instances": boxes[classes >= 0]}
