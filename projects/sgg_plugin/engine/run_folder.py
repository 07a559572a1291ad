"""The files of a run in `train.output_dir`."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detectron2.utils import comm

from ..checkpoint.loading import MODEL_FILES
from ..errors import SggError
from ..evaluation.result_files import BOX_FILES, GRAPH_FILES, result_files
from ..files import Outputs

_REMEDY = "Move it away, or set another train.output_dir"


class RunFolder(Outputs):
    """One run's folder. Nothing in it is replaced that training did not write.

    Args:
        checkpoint_prefix: what the checkpoints' names begin with.
    """

    def __init__(self, folder: str | Path, checkpoint_prefix: str = "model") -> None:
        super().__init__(folder, "train", remedy=_REMEDY)
        self.model, self.metrics = self.folder / "model", self.folder / "metrics.json"
        self.configs = [self.folder / "config.yaml", self.folder / "config.yaml.pkl"]
        self._pointer = self.folder / "last_checkpoint"
        self._checkpoint_name = re.compile(rf"{re.escape(checkpoint_prefix)}_(\d{{7,}}|final)\.pth")

    def last_checkpoint(self) -> str:
        """The checkpoint that `--resume` continues from, or ""."""
        if not self._pointer.is_file():
            return ""
        return str(self.folder / self._pointer.read_text(errors="replace").strip())

    def holds_run(self) -> bool:
        """Whether there is a checkpoint or a model that a new run would replace."""
        return self._pointer.exists() or self.model.exists()

    def results(self) -> Outputs:
        """The guard of the evaluators' subfolder."""
        return result_files(self.folder / "inference", (), remedy=_REMEDY)

    @contextmanager
    def claimed(self, resume: bool = False, trains: bool = True) -> Iterator[None]:
        """Be the folder's only run. Every process calls this, and all get the first one's refusal.

        Each file that the run may write is checked now, and not hours later.
        """
        with ExitStack() as stack:
            refusal = None
            if comm.is_main_process():
                try:
                    stack.enter_context(self.locked())
                    self._claim(resume, trains)
                except SggError as error:
                    refusal = error
            if refusal := comm.all_gather(refusal)[0]:
                raise refusal
            yield

    def model_files(self) -> list[Path]:
        """All that saving the model writes or deletes, since it replaces the whole subfolder."""
        return sorted({*self.model.glob("*"), *(self.model / name for name in MODEL_FILES)})

    def prune_checkpoints(self, keep: int) -> None:
        """Delete all but `keep` of the periodic checkpoints up to the last, also earlier runs'."""
        last = Path(self.last_checkpoint())
        periodic = [path for path in self._checkpoints() if not path.stem.endswith("_final")]
        self.delete(sorted(path for path in periodic if path.name <= last.name)[: -max(keep, 1)])

    def _checkpoints(self) -> list[Path]:
        paths = self.folder.iterdir()
        return [path for path in paths if self._checkpoint_name.fullmatch(path.name)]

    def _claim(self, resume: bool, trains: bool) -> None:
        last = self.last_checkpoint() if resume else ""
        checkpoints = self._checkpoints() if trains else []
        if (self.holds_run() or checkpoints) and not last:
            raise SggError(
                f"{self.folder} already holds a run, which this one would overwrite; "
                "pass --resume to continue it from a checkpoint, or set another train.output_dir"
            )
        ranks = range(1, comm.get_world_size())
        logs = [self.folder / name for name in ("log.txt", *(f"log.txt.rank{r}" for r in ranks))]
        growing = [*logs, self.metrics, *[self._pointer] * trains]
        results = self.results()
        predictions = [results.folder / name for name in (*GRAPH_FILES, *BOX_FILES)]
        if os.path.isfile(last) and not self.owns(last):
            self._adopt(growing, checkpoints)
            for path in filter(Path.is_file, predictions):
                results.record(path)
        for path in (*self.configs, *growing, *checkpoints, *self.model_files()):
            self.check(path)
        for path in predictions if results.folder.is_dir() else [results.folder]:
            results.check(path)
        for path in growing:
            self.record(path, growing=True)

    def _adopt(self, growing: list[Path], checkpoints: list[Path]) -> None:
        """Take over a run of detectron2's script or of an earlier release, which list no files."""
        backup = self.folder / "config.before-resume.yaml"
        if self.configs[0].is_file() and not self.owns(self.configs[0]):  # it may have been edited
            with self.writing(backup) as scratch:
                shutil.copyfile(self.configs[0], scratch)
        model_files = [self.model / name for name in MODEL_FILES]
        for path in filter(Path.is_file, [*self.configs, *growing, *checkpoints, *model_files]):
            self.record(path, growing=path in growing)
