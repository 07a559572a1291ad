"""A prior from names and boxes, whose actions are checked against the photo."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....graph import Vocabulary
from ....structures import Names, Scenes
from ...photo_encoder import SIGLIP, PhotoEncoder
from ...scorer import BoxDescriptions, PairScorer, PairScores
from ...taught import Roles, TaughtPredicate
from ...text.word_vectors import MAX_CACHED_LISTS
from .predicates import PredicateReader
from .prior import BoxTerms, PairPrior
from .verifier import ACTOR, NUM_EVIDENCE, ActionVerifier, Question

UNLISTED_OFFSET, SCENERY_OFFSET = -5.0, -3.0
# A new sentence is slow to encode, so only a photo's likeliest verbs and pairs of names get one.
MAX_NEW_VERBS, MAX_NEW_NAME_PAIRS, MAX_SEARCHED_BOXES = 4, 5, 40

Questions = dict[tuple[int, int], Question]  # by subject and object class


class Words(NamedTuple):
    """A vocabulary of C objects and Q predicates, V of them verbs, as the scorer reads it.

    Attributes:
        weights, offsets: (Q, trained predicates) and (C, Q), which give a pair's prior logits
            from the trained ones and from its object's class.
        columns, is_trained, verb_ids: (V,) each verb's place among the Q, and as in the verifier.
        open_verbs: those that are tried on any object.
        agents, contact_offsets: the classes that can act, and (C,) the term for scenery.
        taught: each taught predicate among the Q, with its roles.
    """

    weights: Tensor
    offsets: Tensor
    verbs: list[str]
    columns: Tensor
    is_trained: Tensor
    verb_ids: Tensor
    open_verbs: list[str]
    agents: Tensor
    contact_offsets: Tensor
    taught: list[tuple[TaughtPredicate, Roles]]


class Evidence(NamedTuple):
    """SigLIP's evidence for B images.

    Attributes:
        values: (R, V, NUM_EVIDENCE), NaN where there is no sentence.
        rows: (B, K, K) the row for each image, and subject and object among the K classes present.
        classes: (N,) each box's class among those K.
    """

    values: Tensor
    rows: Tensor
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
        self.taught = nn.ModuleList(taught)
        self.read_predicate = PredicateReader(
            prior.predicates, verbs, trained_verbs, place_words, [word.name for word in taught]
        )
        self._words: dict[tuple[Vocabulary, torch.device], Words] = {}

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        words, terms = self.words(scenes.vocabulary), self.prior.describe_boxes(scenes)
        if words.taught and len(scenes.images) and self.photo_encoder.name not in scenes.features:
            embeddings = torch.stack([self.photo_encoder(image) for image in scenes.images])
            scenes.features[self.photo_encoder.name] = embeddings
        evidence = None
        if words.verbs and len(scenes.images):
            evidence = self._gather_evidence(scenes, words, terms)
        return BoxDescriptions(terms.names.flatten(1), (words, terms, evidence))

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        words, terms, evidence = boxes.state
        scores = self.prior(scenes, terms, pairs)
        objects = scenes.labels[pairs[:, 1]]
        with torch.autocast(pairs.device.type, enabled=False):
            logits = scores.logits.mean(dim=0) @ words.weights.T + words.offsets[objects]
        if evidence is not None:
            images = scenes.image_index[pairs[:, 0]]
            values = evidence.values[evidence.rows[images, *evidence.classes[pairs].T]]
            unchecked = logits[:, words.columns]
            contact = scores.contact + words.contact_offsets[objects]
            priors = unchecked.where(words.is_trained, contact[:, None])
            checked = self.verifier(priors, values.nan_to_num(), words.is_trained, words.verb_ids)
            logits[:, words.columns] = unchecked.where(values[..., 0].isnan(), checked)
        for word, roles in words.taught:
            embeddings = scenes.features.get(self.photo_encoder.name)
            taught = word(roles, scenes, pairs, scores.features, embeddings)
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
        taught = [(word, word.roles(vocabulary, nearest)) for word in self.taught]
        return Words(
            weights=weights,
            offsets=offsets,
            verbs=verbs,
            columns=weights.new_tensor(columns, dtype=torch.long),
            is_trained=weights.new_tensor([readings[i].is_trained for i in columns]).bool(),
            verb_ids=weights.new_tensor(verb_ids, dtype=torch.long),
            open_verbs=[verb for verb in dict.fromkeys(verbs) if verb not in closed_verbs],
            agents=weights.new_tensor([x in self.agents for x in nearest]).nonzero()[:, 0],
            contact_offsets=SCENERY_OFFSET * is_scenery,
            taught=[(word, roles) for word, roles in taught if roles.columns.any()],
        )

    @torch.no_grad()
    def _gather_evidence(self, scenes: Scenes, words: Words, terms: BoxTerms) -> Evidence:
        """Compare each photo with the sentences of the names in it."""
        labels, box_classes = scenes.labels.unique(return_inverse=True)
        positions = {label: position for position, label in enumerate(labels.tolist())}
        rows = labels.new_zeros(len(scenes.counts), len(labels), len(labels))
        values = [scenes.boxes.new_full((len(words.verbs), NUM_EVIDENCE), torch.nan)]
        embeddings = scenes.features.get(self.photo_encoder.name)
        for i, image in enumerate(scenes.images):
            boxes = (scenes.image_index == i).nonzero()[:, 0]
            if not torch.isin(scenes.labels[boxes], words.agents).any():
                continue
            embedding = self.photo_encoder(image) if embeddings is None else embeddings[i]
            for classes, evidence in self._answers(scenes, words, terms, boxes, embedding).items():
                rows[i, *map(positions.__getitem__, classes)] = len(values)
                values.append(
                    torch.stack([evidence.get(verb, values[0][0]) for verb in words.verbs])
                )
        return Evidence(torch.stack(values), rows, box_classes)

    def _answers(
        self, scenes: Scenes, words: Words, terms: BoxTerms, boxes: Tensor, embedding: Tensor
    ) -> dict[tuple[int, int], dict[str, Tensor]]:
        """The evidence (NUM_EVIDENCE,) by pair of classes and verb, for one image's `boxes`."""
        verifier, names = self.verifier, scenes.vocabulary.objects
        verbs = verifier.likeliest_verbs(embedding, words.open_verbs, MAX_NEW_VERBS)
        open_questions = self._open_questions(scenes, words, terms, boxes, verbs) if verbs else {}
        questions = self._listed_questions(scenes.labels[boxes], names) | open_questions
        evidence = verifier.evidence(embedding, list(questions.values()))
        answers = {
            classes: dict(zip(question.verbs, values, strict=True))
            for (classes, question), values in zip(questions.items(), evidence, strict=True)
        }
        for verb in verbs:
            shares = verifier.object_evidence(embedding, list(open_questions.values()), verb)
            for classes, share in zip(open_questions, shares, strict=True):
                if verb not in verifier.listed_verbs(names[classes[1]]):
                    answers[classes][verb][-1] = share
        return answers

    def _listed_questions(self, labels: Tensor, names: Names) -> Questions:
        """Those that the saved sentences answer."""
        nearest = {x: self.verifier.nearest_object(names[x]) for x in labels.unique().tolist()}
        return {
            (subject, object_): Question(ACTOR, verbs, name)
            for subject in nearest
            for object_, name in nearest.items()
            if nearest[subject] == ACTOR and (verbs := self.verifier.listed_verbs(name))
        }

    def _open_questions(
        self, scenes: Scenes, words: Words, terms: BoxTerms, boxes: Tensor, verbs: list[str]
    ) -> Questions:
        """The user's verbs, for the pairs among one image's `boxes` that most likely touch."""
        verifier, names = self.verifier, scenes.vocabulary.objects
        boxes = boxes[scenes.scores[boxes].argsort(descending=True)[:MAX_SEARCHED_BOXES]]
        pairs = torch.cartesian_prod(boxes[torch.isin(scenes.labels[boxes], words.agents)], boxes)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        labels = scenes.labels[pairs]
        contact = self.prior(scenes, terms, pairs).contact + words.contact_offsets[labels[:, 1]]
        order = (contact.sigmoid() * scenes.scores[pairs].prod(dim=1)).argsort(descending=True)
        likeliest = list(dict.fromkeys(map(tuple, labels[order].tolist())))[:MAX_NEW_NAME_PAIRS]
        return {
            (subject, object_): Question(
                verifier.nearest_object(names[subject]),
                list(dict.fromkeys(verifier.listed_verbs(names[object_]) + verbs)),
                verifier.objects.phrase(names[object_]),
            )
            for subject, object_ in likeliest
        }
