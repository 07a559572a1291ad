"""`finetune`: checks that need no model come first, since torch is slow to import."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..errors import SggError, needs_detectron2
from ..files import OutputError, PathName
from ..formats import Annotations, read_annotations, repair_sizes
from ..prediction.words import Words, read_words
from .examples import find_examples, plan_lesson

if TYPE_CHECKING:
    from .report import FinetuneReport


def finetune(
    examples: PathName | Annotations,
    output: PathName,
    *,
    model: PathName | None = None,
    words: Words | None = None,
    overwrite: bool = False,
    trusted: Sequence[Callable[..., Any] | str] = (),
    cache_dir: PathName | None = None,
    **options: Any,
) -> "FinetuneReport":
    """Add predicates and objects to a model, from a few dozen photos that show each.

    Args:
        examples: an annotation file of any format.
        output: the model folder to write.
        model: the default model, or a folder that this function wrote. It stays as it is.
        words: those to teach, known ones too. By default, all that the model lacks.
        overwrite: replace another model folder at `output`.
        trusted: as for `Predictor`.
        cache_dir: keeps the frozen networks' outputs, 1 MB a photo, for later calls.
        options: those of `read_annotations`, such as `images`.

    Returns:
        What was learned and what it cost, to print or to read.
    """
    names = read_words(words)
    if not isinstance(examples, Annotations):
        examples = read_annotations(examples, **options)
    elif options:
        raise SggError(f"{min(options)} is for reading a file, but these examples have been read")
    photos = find_examples(repair_sizes(examples))
    with needs_detectron2("Fine-tuning"):
        from .background import Background
        from .features import Student
        from .teaching import Teacher

    folder = Path(output).resolve()
    _check_output(folder, model, overwrite)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        student = Student(model, cache_dir or Path(scratch, "features"), trusted)
        teacher = Teacher(student, Background.load(), Path(scratch))
        synonyms, vocabulary = student.detector.coco_names, student.model.vocabulary
        lesson = plan_lesson(examples.path, photos, vocabulary, synonyms, names)
        for example in tqdm(lesson.examples, "Looking at the photos", leave=False, disable=None):
            student.detect(student.image(example.path))  # fills the cache, which is the slow part
        report = teacher.run_trial(lesson, Path(output))
        taught = teacher.teach(lesson.words, lesson.examples)
    _check_output(folder, model, overwrite)  # something may have appeared meanwhile
    taught.save(folder)
    return report


def _check_output(folder: Path, model: PathName | None, overwrite: bool) -> None:
    from ..checkpoint import DEFAULT_MODEL
    from ..checkpoint.saving import refuse_other_files

    if not folder.exists():
        return
    if not folder.is_dir():
        raise OutputError(folder, "it is not a folder. Choose another output")
    if any(
        os.path.exists(x) and folder.samefile(x) for x in (model or DEFAULT_MODEL, DEFAULT_MODEL)
    ):
        raise OutputError(folder, "it is an input, and is never replaced. Choose another output")
    refuse_other_files(folder)
    if any(folder.iterdir()) and not overwrite:
        problem = "it holds a model. Choose another output, or pass --overwrite to replace it"
        raise OutputError(folder, problem)
