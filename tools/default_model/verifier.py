"""Fitting the weights that join the prior with SigLIP's evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from sgg_plugin.modeling import VerifiedScorer
from sgg_plugin.modeling.scorers.verified.evidence import Questions
from sgg_plugin.modeling.scorers.verified.verifier import ACTOR, ActionVerifier

from .optimizer import fit
from .prior import Example, join

# Any contact bears these out, so they would teach that a new verb needs no evidence.
GENERAL_VERBS = ("holding", "carrying", "looking at")
VERB_PENALTY = torch.tensor([40.0, 20.0, 20.0, 20.0, 2.0])  # on a verb's own share of each weight


class Trials(NamedTuple):
    """T proposed actions, each field (T,) but `evidence` (T, NUM_EVIDENCE).

    Attributes:
        logits, contact: from the member of the prior that did not train on the photo.
    """

    logits: Tensor
    contact: Tensor
    evidence: Tensor
    verb_ids: Tensor
    subject_scores: Tensor
    object_scores: Tensor
    targets: Tensor


@torch.no_grad()
def list_trials(
    scorer: VerifiedScorer, example: Example, labels: Sequence[str], embedding: Tensor
) -> list[tuple]:
    """The rows of `Trials` for one photo's detections, whose names are `labels`."""
    prior, verifier = scorer.prior, scorer.verifier
    scenes, pairs, targets = join(prior, [example])
    scores = prior(scenes, prior.describe_boxes(scenes), pairs)
    logits, contact, trials = scores.logits[example.fold], scores.contact, []
    questions = Questions(verifier, tuple(labels), verifier.verbs)
    evidence = questions.answer(embedding, pairs[:0])
    for i, (subject, object_) in enumerate(pairs.tolist()):
        verbs = verifier.verbs_by_object.get(labels[object_], [])
        for verb in verbs if labels[subject] == ACTOR else ():
            if verb in scorer.read_predicate.trained_verbs:
                column, verb_id = prior.predicates.rows[verb], verifier.verbs.index(verb)
                inputs = logits[i, column], contact[i], evidence[object_, verb_id]
                box_scores = example.scores[[subject, object_]]
                trials.append((*inputs, torch.tensor(verb_id), *box_scores, targets[i, column]))
    return trials


def fit_verifier(verifier: ActionVerifier, trials: Trials) -> None:
    """Fit by likelihood. The weights for new verbs are fitted by treating trained ones as new."""
    general_ids = torch.tensor([verifier.verbs.index(verb) for verb in GENERAL_VERBS])
    is_specific = ~torch.isin(trials.verb_ids, general_ids)
    penalties = VERB_PENALTY.repeat(len(verifier.verb_weights), 1)
    penalties[general_ids] /= 20

    def log_loss(logits: Tensor, is_trained: bool) -> Tensor:
        flags = torch.full(logits.shape, is_trained)
        probabilities = verifier(logits, trials.evidence, flags, trials.verb_ids).sigmoid()
        probabilities = (probabilities * trials.object_scores).clamp(1e-4, 1 - 1e-4)
        return F.binary_cross_entropy(
            probabilities, trials.targets, trials.subject_scores, reduction="none"
        )

    def loss() -> Tensor:
        as_new = log_loss(trials.contact, False)[is_specific].sum()
        penalty = (penalties * verifier.verb_weights**2).sum()
        return log_loss(trials.logits, True).sum() + as_new + penalty

    fit(verifier, loss)
