"""From annotated photos to a model folder with their words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import torch
from torch import Tensor

from ..errors import InputError
from .background import Background
from .examples import HELD_BACK_SHARE, OBJECT, PREDICATE, Example, Lesson, Word
from .features import Student
from .fitting import fit_photo_check
from .folder import TaughtFolder
from .objects import calibrate_object, fit_object
from .predicates import DetectedExample, fit_predicate
from .report import FinetuneReport, WordResult, count_hits, lost_triplets


@dataclass
class Teacher:
    """Teaches a student, which stays as it is, into new folders below `scratch`."""

    student: Student
    background: Background
    scratch: Path

    def __post_init__(self) -> None:
        if self.student.networks != self.background.networks:
            networks = " and ".join(self.background.networks)
            raise InputError(
                self.student.predictor.folder,
                f"only a model that is built on {networks} can be taught. Leave out --model",
            )

    @torch.no_grad()
    def teach(self, words: Sequence[Word], examples: Sequence[Example]) -> TaughtFolder:
        """Objects come first, since predicates are learned among the detections of both."""
        student, embeddings = self.student, self.student.embeddings(examples)
        checks = {
            word: fit_photo_check(*_split(word, examples, embeddings, self.background.embeddings))
            for word in words
        }
        objects, predicates = ([x for x in words if x.kind == kind] for kind in (OBJECT, PREDICATE))
        fits = {
            x.name: fit_object(x.name, student, examples, checks[x], self.background)
            for x in objects
        }
        if objects:
            draft = self.load(TaughtFolder(student, fits))
            fits = {
                name: calibrate_object(name, fit, draft, examples) for name, fit in fits.items()
            }
        folder = TaughtFolder(student, fits)
        if objects and predicates:
            student = self.load(folder)
        detected = [DetectedExample.of(x, student) for x in examples] if predicates else []
        for word in predicates:
            folder.add_predicate(
                word.name,
                fit_predicate(word.name, student, detected, checks[word], self.background),
            )
        return folder

    def load(self, folder: TaughtFolder) -> Student:
        """The model of a taught folder."""
        path = Path(mkdtemp(dir=self.scratch))
        folder.save(path)
        return self.student.load_sibling(path)

    @torch.no_grad()
    def run_trial(self, lesson: Lesson, output: Path) -> FinetuneReport:
        """Teach without the held-back photos, and compare the two models on those."""
        held_back = lesson.held_back()
        examples = [x for x in lesson.examples if x not in held_back]
        taught = self.load(self.teach(lesson.words, examples))
        before, after = (x.predictor([x.path for x in held_back]) for x in (self.student, taught))
        embeddings, everyday = self.student.embeddings(examples), self.background.embeddings
        is_tested = torch.arange(len(everyday)) % round(1 / HELD_BACK_SHARE) == 0
        results = []
        for word in lesson.words:
            hits = [
                count_hits(word, x.graph, graph) for x, graph in zip(held_back, after, strict=True)
            ]
            check = fit_photo_check(*_split(word, examples, embeddings, everyday[~is_tested]))
            look_alikes = (check(everyday[is_tested]) > 0).float().mean().item()
            photos = sum(word in x.words for x in lesson.examples)
            found, count, extra = map(sum, zip(*hits, strict=True))
            results.append(
                WordResult(word.name, word.kind, photos, found, count, extra, look_alikes)
            )
        lost = Counter(x for pair in zip(before, after, strict=True) for x in lost_triplets(*pair))
        old_triplets = sum(len(graph.predicates) for graph in before)
        return FinetuneReport(
            output, results, len(held_back), old_triplets, lost, lesson.known, lesson.too_rare
        )


def _split(
    word: Word, examples: Sequence[Example], embeddings: Tensor, everyday: Tensor
) -> tuple[Tensor, Tensor]:
    """The `embeddings` of the word's photos, and the other examples' with the `everyday` ones."""
    shows_word = torch.tensor([word in example.words for example in examples])
    return embeddings[shows_word], torch.cat([embeddings[~shows_word], everyday])
