"""COCO box AP of a detector or a scene graph model."""

from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any

from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import COCOEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm

from ..data.catalog import as_names


class BoxEvaluator(COCOEvaluator):
    """`COCOEvaluator` for the "sgdet" task, or for a plain detector. Given boxes are not scored.

    An output that has a "vocabulary" is matched to the dataset's classes by name, and its boxes
    of other classes are left out, as they belong to no class's AP.
    """

    def __init__(
        self, dataset_name: str, output_dir: str | PathLike[str] | None = None, **options: Any
    ) -> None:
        if dataset_name not in DatasetCatalog:
            as_names(dataset_name)  # registers a file
        metadata = MetadataCatalog.get(dataset_name)
        is_converted = not hasattr(metadata, "json_file")
        # The base class reuses any converted annotations that it finds in its folder or in the
        # metadata, however old. So it gets an empty folder, and the metadata forgets the file.
        with TemporaryDirectory() as empty:
            try:
                super().__init__(dataset_name, tasks=("bbox",), output_dir=empty, **options)
            finally:
                if is_converted:
                    vars(metadata).pop("json_file", None)
        self._output_dir = None if output_dir is None else str(output_dir)
        self._class_ids = {name: id_ for id_, name in enumerate(metadata.thing_classes)}

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for model_input, top in zip(inputs, outputs, strict=True):
            for output in (top, *top.get("other_tasks", ())):
                if output.get("task", "sgdet") == "sgdet":
                    super().process([model_input], [{"instances": self._by_name(output)}])

    def evaluate(self, img_ids: list[int] | None = None) -> dict[str, dict[str, float]]:
        counts = comm.all_gather(len(self._predictions))
        return super().evaluate(img_ids) if any(counts) else {}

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
