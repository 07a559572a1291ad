"""A prior from names and boxes, whose actions are checked against the photo."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....graph import Vocabulary
from ....structures import Scenes
from ...photo_encoder import SIGLIP, PhotoEncoder
from ...scorer import BoxDescriptions, PairScorer, PairScores
from ...text.word_vectors import MAX_CACHED_LISTS
from .evidence import Questions
from .predicates import PredicateReader
from .prior import BoxTerms, PairPrior
from .taught import Roles, TaughtPredicate
from .verifier import ACTOR, ActionVerifier

UNLISTED_OFFSET, SCENERY_OFFSET = -5.0, -3.0
# A new text is slow to encode. So only the pairs of names that most likely touch get sentences,
# and of a long list of new names, only those that were found get vectors.
MAX_OPEN_PAIRS, MAX_SEARCHED_BOXES, MAX_NEW_NAMES = 5, 40, 100


class Words(NamedTuple):
    """A vocabulary of C objects and Q predicates, V of them verbs, as the scorer reads it.

    Attributes:
        weights, offsets: (Q, trained predicates) and (C, Q), which give a pair's prior logits
            from the trained ones and from its object's class.
        columns, is_trained, verb_ids: (V,) each verb's place among the Q, and as in the verifier.
        is_actor, is_agent, contact_offsets: (C,) true for people, true for all that can act, and
            the term for scenery.
        taught: each taught predicate among the Q, with its roles.
    """

    weights: Tensor
    offsets: Tensor
    questions: Questions
    columns: Tensor
    is_trained: Tensor
    verb_ids: Tensor
    is_actor: Tensor
    is_agent: Tensor
    contact_offsets: Tensor
    taught: list[tuple[TaughtPredicate, Roles]]


class Evidence(NamedTuple):
    """SigLIP's evidence for B images.

    Attributes:
        values: (B, C + K, V, NUM_EVIDENCE), see `Questions.answer`.
        classes: (B, K, 2) the subjects and objects that the last K are for.
    """

    values: Tensor
    classes: Tensor


class VerifiedScorer(PairScorer):
    """Gives each predicate its own probability. Without a photo, the prior alone answers.

    With the default predicates, an action is considered only for the objects that the verifier
    lists for it, whose sentences are saved. A user's own verbs are tried on any object.

    Args:
        actions, objects, object_phrases: see `ActionVerifier`.
        trained_verbs, place_words: see `PredicateReader`.
        other_verbs: the prior's predicates to check against the photo, beside the verifier's.
        agents: the objects that can act.
        scenery: objects whose box holds a person without being handled.
        name: the model whose text tower the prior has.
        cache_dir: where to keep the photos' vectors.
        taught: predicates that `finetune` added. Each replaces its own logits alone.
    """

    TRAINING_ONLY = ("cache_dir",)
    HUB_NAMES = ("name",)
    open_vocabulary = True
    multi_label = True
    checks_photo = True

    def __init__(
        self,
        prior: PairPrior,
        actions: Mapping[str, Sequence[str]],
        objects: Sequence[str],
        object_phrases: Mapping[str, str] | None = None,
        trained_verbs: Sequence[str] = (),
        other_verbs: Sequence[str] = (),
        place_words: Sequence[str] = (),
        agents: Sequence[str] = (ACTOR,),
        scenery: Sequence[str] = (),
        name: str = SIGLIP,
        cache_dir: str | None = None,
        taught: Sequence[TaughtPredicate] = (),
    ) -> None:
        super().__init__()
        self.prior, self.agents, self.scenery = prior, set(agents), set(scenery)
        self.verifier = ActionVerifier(prior.objects.encoder, actions, objects, object_phrases)
        self.photo_encoder = PhotoEncoder(name, cache_dir)
        verbs = [*actions, *other_verbs]
        self.taught = cast(Sequence[TaughtPredicate], nn.ModuleList(taught))
        # A taught one of `actions` stays a verb, or the default predicates would not be closed.
        taught_names = [word.name for word in taught if word.name not in actions]
        self.read_predicate = PredicateReader(
            prior.predicates, verbs, trained_verbs, place_words, taught_names
        )
        self._words: dict[tuple[Vocabulary, torch.device], Words] = {}

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        scenes = self._without_absent_names(scenes)
        words, terms = self.words(scenes.vocabulary), self.prior.describe_boxes(scenes)
        embeddings, evidence = self._photo_embeddings(scenes, words), None
        if embeddings is not None and len(words.columns):
            evidence = self._gather_evidence(scenes, words, terms, embeddings)
        return BoxDescriptions(terms.names.flatten(1), (scenes, words, terms, embeddings, evidence))

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        scenes, words, terms, embeddings, evidence = boxes.state
        scores = self.prior(scenes, terms, pairs)
        classes = scenes.labels[pairs]
        subjects, objects = classes.unbind(dim=1)
        with torch.autocast(pairs.device.type, enabled=False):
            logits = scores.logits.mean(dim=0) @ words.weights.T + words.offsets[objects]
        if evidence is not None:
            images = scenes.image_index[pairs[:, 0]]
            matches = (evidence.classes[images] == classes[:, None]).all(dim=2)
            is_open, slots = matches.float().max(dim=1)
            values = evidence.values[
                images, objects.where(is_open == 0, len(words.offsets) + slots)
            ]
            is_asked = ((is_open > 0) | words.is_actor[subjects])[:, None] & ~values[..., 0].isnan()
            unchecked = logits[:, words.columns]
            contact = scores.contact + words.contact_offsets[objects]
            priors = unchecked.where(words.is_trained, contact[:, None])
            checked = self.verifier(priors, values.nan_to_num(), words.is_trained, words.verb_ids)
            logits[:, words.columns] = checked.where(is_asked, unchecked)
        for word, roles in words.taught:
            taught = word(
                roles, scenes, pairs, scores.features, embeddings, self.verifier.sentences.table
            )
            logits = taught.where(roles.columns, logits)
        return PairScores(F.pad(logits, (1, 0)), scores.features)

    def words(self, vocabulary: Vocabulary) -> Words:
        """The reading of a vocabulary, which is remembered."""
        key = vocabulary, self.verifier.weights.device
        if key not in self._words:
            if len(self._words) == MAX_CACHED_LISTS:
                self._words.clear()
            with torch.inference_mode(False), torch.autocast(key[1].type, enabled=False):
                self._words[key] = self._read(vocabulary)
        return self._words[key]

    def _read(self, vocabulary: Vocabulary) -> Words:
        verifier = self.verifier
        # Encode all new names together; below they are looked up one by one.
        verifier.objects.embed(vocabulary.objects)
        self.prior.predicates.embed(list(filter(self.read_predicate.is_new, vocabulary.predicates)))
        readings = [self.read_predicate(name) for name in vocabulary.predicates]
        weights = torch.stack([reading.weights for reading in readings])
        offsets = weights.new_tensor([reading.offset for reading in readings])
        offsets = offsets.repeat(len(vocabulary.objects), 1)
        columns = [i for i, reading in enumerate(readings) if reading.verb]
        verbs = [readings[i].verb for i in columns]
        verb_ids = [verifier.verbs.index(verb) if verb in verifier.verbs else -1 for verb in verbs]
        closed_verbs = set(verifier.verbs) if set(verifier.verbs) <= set(verbs) else set()
        nearest = [verifier.nearest_object(name) for name in vocabulary.objects]
        for row, name in enumerate(nearest if closed_verbs else ()):
            unlisted = closed_verbs.difference(verifier.verbs_by_object.get(name, ()))
            offsets[row, [i for i in columns if readings[i].verb in unlisted]] += UNLISTED_OFFSET
        is_scenery = weights.new_tensor([name in self.scenery for name in nearest])
        open_verbs = [verb for verb in dict.fromkeys(verbs) if verb not in closed_verbs]
        taught = [(word, word.roles(vocabulary, nearest)) for word in self.taught]
        return Words(
            weights=weights,
            offsets=offsets,
            questions=Questions(verifier, vocabulary.objects, verbs, open_verbs, self.agents),
            columns=weights.new_tensor(columns, dtype=torch.long),
            is_trained=weights.new_tensor([readings[i].is_trained for i in columns]).bool(),
            verb_ids=weights.new_tensor(verb_ids, dtype=torch.long),
            is_actor=weights.new_tensor([name == ACTOR for name in nearest]).bool(),
            is_agent=weights.new_tensor([name in self.agents for name in nearest]).bool(),
            contact_offsets=SCENERY_OFFSET * is_scenery,
            taught=[(word, roles) for word, roles in taught if roles.columns.any()],
        )

    def _without_absent_names(self, scenes: Scenes) -> Scenes:
        names, predicates = scenes.vocabulary.objects, scenes.vocabulary.predicates
        if self.is_exported or self.verifier.objects.rows_of(names).count(-1) <= MAX_NEW_NAMES:
            return scenes
        present, labels = scenes.labels.unique(return_inverse=True)
        vocabulary = Vocabulary(
            [names[label] for label in present.tolist()] or names[:1], predicates
        )
        return replace(scenes, labels=labels, vocabulary=vocabulary)

    def _photo_embeddings(self, scenes: Scenes, words: Words) -> Tensor | None:
        """(B, width), or None where there are no photos or nothing would read them."""
        if not len(scenes.images):
            return None
        if self.photo_encoder.name in scenes.features:
            return scenes.features[self.photo_encoder.name]
        may_act = len(words.columns) and (self.is_exported or words.is_agent[scenes.labels].any())
        if may_act or words.taught:
            return torch.stack([self.photo_encoder(image) for image in scenes.images])
        return None

    @torch.no_grad()
    def _gather_evidence(
        self, scenes: Scenes, words: Words, terms: BoxTerms, embeddings: Tensor
    ) -> Evidence:
        if self.is_exported:
            words.questions.encode_all()
        values, classes = [], []
        for i, (start, count) in enumerate(zip(scenes.starts, scenes.counts, strict=True)):
            rows = slice(start, start + count)
            classes.append(self._touching_classes(scenes, words, terms, rows))
            with torch.autocast(embeddings.device.type, enabled=False):
                values.append(words.questions.answer(embeddings[i], classes[i]))
        return Evidence(torch.stack(values), torch.stack(classes))

    def _touching_classes(
        self, scenes: Scenes, words: Words, terms: BoxTerms, rows: slice
    ) -> Tensor:
        """(K, 2) the agents and objects among one image's `rows` that most likely touch, or -1."""
        if not words.questions.open_verbs:
            return scenes.labels.new_full((1, 2), -1)
        boxes = rows.start + scenes.scores[rows].argsort(descending=True)[:MAX_SEARCHED_BOXES]
        is_pair = words.is_agent[scenes.labels[boxes]][:, None] & (boxes[:, None] != boxes)
        pairs, count = boxes[is_pair.nonzero()], len(words.offsets)
        subjects, objects = scenes.labels[pairs].unbind(dim=1)
        contact = self.prior(scenes, terms, pairs).contact + words.contact_offsets[objects]
        scores = contact.sigmoid() * scenes.scores[pairs].prod(dim=1)
        best = scores.new_zeros(count**2).scatter_reduce(
            0, subjects * count + objects, scores, "amax"
        )
        best, cells = best.topk(min(MAX_OPEN_PAIRS, count**2))
        return torch.stack([cells // count, cells % count], dim=1).where(best[:, None] > 0, -1)
