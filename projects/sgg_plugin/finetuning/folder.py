"""Adding taught words to a model folder's files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..checkpoint.loading import CONFIG_FILE, read_config
from ..checkpoint.saving import ModelDescription, save_weights
from ..checkpoint.trust import stored_name
from ..graph import Vocabulary
from ..graph.phrases import plain_form
from ..modeling import TaughtObject, TaughtPredicate
from ..modeling.scorers.pair_geometry import GEOMETRY_WIDTH
from .features import Student
from .objects import ObjectFit
from .predicates import PredicateFit

# A taught predicate takes a pair's place in the short graph unless another scores this much higher.
_SPECIFICITY = 2.0


class TaughtFolder:
    """A copy of a student's folder, in memory, with taught `objects`. Known words are replaced."""

    def __init__(self, student: Student, objects: Mapping[str, ObjectFit] | None = None) -> None:
        self.student, self.vocabulary = student, student.model.vocabulary
        self.config = read_config(Path(student.predictor.folder, CONFIG_FILE))
        self.weights = dict(student.model.state_dict())
        for name, fit in (objects or {}).items():
            self._add_object(name, fit)

    def _add_object(self, name: str, fit: ObjectFit) -> None:
        """Give the detector its query, and have the scorer read it as the name that it is like."""
        self.vocabulary |= Vocabulary([name])
        detector, scorer = self.config["model"]["detector"], self.config["model"]["scorer"]
        key, table = "detector.queries.table", self.weights["detector.queries.table"]
        [row] = self.student.detector.queries.rows_of([name])
        if row < 0:
            detector["names"].append(name)
            row = len(table)
        self.weights[key] = torch.cat([table[:row], fit.query[None].to(table), table[row + 1 :]])

        for node, vectors in [
            (scorer, self.student.scorer.verifier.objects),
            (scorer["prior"], self.student.scorer.prior.objects),
        ]:
            if vectors.phrase(name) not in vectors.rows:
                phrase = {plain_form(name): vectors.phrase(fit.like)}
                node["object_phrases"] = (node.get("object_phrases") or {}) | phrase
        state = fit.photo.state("photo") | {"offset": torch.tensor(fit.offset)}
        self._add_head("detector.name_check", TaughtObject, name, {}, state)

    def add_predicate(self, name: str, fit: PredicateFit) -> None:
        """Give the scorer its head."""
        self.vocabulary |= Vocabulary(predicates=[name])
        selector = self.config["model"]["selector"]
        selector["generality"] = selector.get("generality", {}) | {name: _SPECIFICITY}
        pair_width = len(fit.layout.weight) - GEOMETRY_WIDTH
        settings = {"subjects": fit.subjects, "objects": fit.objects, "pair_width": pair_width}
        state = fit.photo.state("photo") | fit.layout.state("layout")
        state["sentence_fits"], settings["num_sentences"] = (
            fit.sentence_fits,
            len(fit.sentence_fits),
        )
        self._add_head("scorer", TaughtPredicate, name, settings, state)

    def save(self, folder: Path) -> None:
        """Write it as a model folder."""
        save_weights(self.weights, ModelDescription(self.vocabulary, self.config), folder)

    def _add_head(
        self, owner: str, kind: type, name: str, settings: dict[str, Any], state: dict[str, Tensor]
    ) -> None:
        node = self.config["model"]
        for key in owner.split("."):
            node = node[key]
        heads = node.setdefault("taught", [])
        names = [plain_form(head["name"]) for head in heads]
        index = [*names, plain_form(name)].index(plain_form(name))
        settings = settings | {"photo_width": state["photo.weight"].shape[1]}
        heads[index : index + 1] = [{"_target_": stored_name(kind), "name": name, **settings}]
        self.weights |= {f"{owner}.taught.{index}.{key}": x for key, x in state.items()}
