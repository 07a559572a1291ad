"""The prompt method written straight, and batched: two transformer runs for each ordered pair.

Each distinct sentence is encoded once. No pair is skipped, or shares its runs with its reverse.
"""

import torch
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes, pairwise_iou
from torch import Tensor
from torch.nn import functional as F

from benchmarks.baselines.reldn import union
from sgg_plugin.modeling import HardPrompt, RelationTransformer
from sgg_plugin.modeling.scorers.prompt.prompts import PromptScorer
from sgg_plugin.modeling.scorers.prompt.relation_transformer import ANCHOR, CONTEXT, UNION
from sgg_plugin.modeling.text.encoders import MaskedTextEncoder, TextEncoder
from sgg_plugin.structures import Scenes

PAIRS_AT_ONCE = 512


def appearance(network: RelationTransformer, scenes: Scenes, boxes: Tensor) -> Tensor:
    scales = [1 / stride for stride in network.strides.values()]
    pooler = ROIPooler(network.pool_size, scales, 2, "ROIAlignV2")
    pooled = pooler([scenes.features[name] for name in network.strides], [Boxes(boxes)])
    return network.appearance(pooled.permute(0, 2, 3, 1).flatten(1))


def position(network: RelationTransformer, boxes: Tensor, unions: Tensor) -> Tensor:
    """(P, T, 4) within (P, 4) -> (P, T, D)."""
    x1, y1, x2, y2 = boxes.unbind(2)
    left, top, right, bottom = unions[:, None].unbind(2)
    w, h, width, height = x2 - x1, y2 - y1, right - left, bottom - top
    corners = [(x1 - left) / width, (y1 - top) / height, (x2 - left) / width, (y2 - top) / height]
    sizes = [w / width, h / height, w / h]
    terms = [(2 * x - 1).asinh() for x in corners] + [x.log() for x in sizes]
    return network.position(torch.stack(terms, dim=2))


def transform(network: RelationTransformer, tokens: Tensor, present: Tensor) -> Tensor:
    """(P, T, D), where `present` (P, T) is false for padding."""
    for layer in network.layers:
        normed = layer.attention_norm(tokens)
        query, key, value = (
            x.unflatten(2, (network.heads, -1)).transpose(1, 2)
            for x in (layer.query(normed), *layer.key_value(normed).chunk(2, dim=2))
        )
        attended = F.scaled_dot_product_attention(query, key, value, present[:, None, None])
        tokens = tokens + layer.output(attended.transpose(1, 2).flatten(2))
        tokens = tokens + layer.mlp(layer.mlp_norm(tokens))
    return network.norm(tokens)


def relate(
    network: RelationTransformer, scenes: Scenes, roi_features: Tensor, pairs: Tensor
) -> Tensor:
    """(P, 3, D): h_s, h_so and h_o."""
    boxes, unions = scenes.boxes, union(*scenes.boxes[pairs].unbind(1))
    overlaps = pairwise_iou(Boxes(unions), Boxes(boxes)).scatter(1, pairs, 0)
    overlaps, others = overlaps.topk(min(network.context, len(boxes)))
    is_reversed = boxes[pairs[:, 0], :2].sum(1) > boxes[pairs[:, 1], :2].sum(1)
    top_left, bottom_right = pairs.flip(1).where(is_reversed[:, None], pairs).chunk(2, dim=1)

    def tokens(rows: Tensor, kind: int) -> Tensor:
        return roi_features[rows] + position(network, boxes[rows], unions) + network.kinds[kind]

    context = tokens(others, CONTEXT)
    sequence = torch.cat([tokens(top_left, ANCHOR), context, tokens(bottom_right, ANCHOR)], dim=1)
    h_t, *_, h_b = transform(network, sequence, F.pad(overlaps > 0, (1, 1), value=True)).unbind(1)
    whole = appearance(network, scenes, unions)[:, None] + position(
        network, unions[:, None], unions
    )
    sequence = torch.cat([whole + network.kinds[UNION], context], dim=1)
    h_so = transform(network, sequence, F.pad(overlaps > 0, (1, 0), value=True))[:, 0]
    triples = torch.stack([h_t, h_so, h_b], dim=1)
    return triples.flip(1).where(is_reversed[:, None, None], triples)


def encode(text: TextEncoder, texts: list[str]) -> Tensor:
    """(n, width) unit vectors, with no cache."""
    vectors = text.compute_vectors(texts)
    return torch.stack([vectors[sentence] for sentence in texts])


def mask_prompts(text: MaskedTextEncoder, name_pairs: list[tuple[str, str]]) -> Tensor:
    """(n, T) the tokens of "subject [MASK] object"."""
    subjects, objects = (text.tokenize(names) for names in zip(*name_pairs, strict=True))
    return text.pad([[*s, text.special.mask, *o] for s, o in zip(subjects, objects, strict=True)])


def read_at_mask(text: MaskedTextEncoder, context: Tensor, tokens: Tensor) -> Tensor:
    """(P, width), with `context` (P, L, width) after the first of `tokens` (P, T)."""
    network = text.language_model()
    words = network.get_input_embeddings()(tokens)
    prompts = torch.cat([words[:, :1], context, words[:, 1:]], dim=1)
    tokens = F.pad(tokens, (context.shape[1], 0), value=text.special.start)
    outputs = network.base_model(inputs_embeds=prompts, attention_mask=tokens != text.special.pad)
    return outputs.last_hidden_state[tokens == text.special.mask]


def probabilities(scorer: PromptScorer, scenes: Scenes, pairs: Tensor) -> Tensor:
    """(P, predicates) for the pairs of one image."""
    encoders, objects = scorer.encoders, scenes.vocabulary.objects
    image, text, predicates = encoders.image, encoders.text, scenes.vocabulary.predicates
    roi_features = appearance(image, scenes, scenes.boxes)
    name_vectors = encode(text, [objects[label] for label in scenes.labels.tolist()])
    role_features = scorer.relatedness.describe(roi_features, name_vectors)
    trained = [k for k, name in enumerate(predicates) if name in scorer.trained_predicates]
    new = [k for k in range(len(predicates)) if k not in trained]

    label_pairs, name_rows = scenes.labels[pairs].unique(dim=0, return_inverse=True)
    name_pairs = [(objects[s], objects[o]) for s, o in label_pairs.tolist()]
    if new or isinstance(scorer, HardPrompt):
        sentences = encode(text, [f"{s} {k} {o}" for s, o in name_pairs for k in predicates])
        sentences = sentences.unflatten(0, (len(name_pairs), -1))
    if not isinstance(scorer, HardPrompt):
        prompts, predicate_vectors = mask_prompts(text, name_pairs), encode(text, list(predicates))

    def sentence_cosines(queries: Tensor, rows: Tensor) -> Tensor:
        return (F.normalize(queries)[:, None] @ sentences[rows].mT)[:, 0]

    chunks = []
    for chunk, rows in zip(pairs.split(PAIRS_AT_ONCE), name_rows.split(PAIRS_AT_ONCE), strict=True):
        triples = relate(image, scenes, roi_features, chunk)
        pretrained = encoders.projection(triples.mean(dim=1))
        if isinstance(scorer, HardPrompt):
            cosines = sentence_cosines(pretrained + scorer.projection(triples.flatten(1)), rows)
        else:
            queries = read_at_mask(text, scorer.decoder(triples), prompts[rows])
            cosines = F.normalize(queries) @ predicate_vectors.T
        logits = cosines / scorer.temperature
        if new:
            before = sentence_cosines(pretrained, rows) / encoders.temperature
            best, best_before = (x[:, trained].amax(dim=1, keepdim=True) for x in (logits, before))
            weight = scorer.pretrained_weight
            lead = weight * (before - best_before) + (1 - weight) * (logits - best)
            logits[:, new] = best + lead[:, new]
        chunks.append(logits.softmax(dim=1))
    related = scorer.relatedness(scenes, role_features, pairs).sigmoid()
    related = related[:, None].repeat(1, len(predicates))
    if new:
        reverse = scorer.relatedness(scenes, role_features, pairs.flip(1)).sigmoid()
        related[:, new] = torch.maximum(related[:, new], reverse[:, None])
    return torch.cat(chunks) * related
