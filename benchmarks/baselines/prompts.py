"""The prompt method taken literally: two transformer runs for each pair, and a text pass for each
pair and predicate. Nothing is remembered, shared or skipped."""

import torch
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes, pairwise_iou
from torch import Tensor
from torch.nn import functional as F

from sgg_plugin.modeling import HardPrompt, RelationTransformer
from sgg_plugin.modeling.scorers.prompt.prompts import PromptScorer
from sgg_plugin.modeling.scorers.prompt.relation_transformer import ANCHOR, CONTEXT, UNION
from sgg_plugin.modeling.text.encoders import MaskedTextEncoder
from sgg_plugin.structures import Scenes


def appearance(network: RelationTransformer, scenes: Scenes, boxes: Tensor) -> Tensor:
    scales = [1 / stride for stride in network.strides.values()]
    pooler = ROIPooler(network.pool_size, scales, 2, "ROIAlignV2")
    pooled = pooler([scenes.features[name] for name in network.strides], [Boxes(boxes)])
    return network.appearance(pooled.permute(0, 2, 3, 1).flatten(1))


def position(network: RelationTransformer, boxes: Tensor, union: Tensor) -> Tensor:
    x1, y1, x2, y2 = boxes.T
    left, top, right, bottom = union
    w, h, width, height = x2 - x1, y2 - y1, right - left, bottom - top
    corners = [(x1 - left) / width, (y1 - top) / height, (x2 - left) / width, (y2 - top) / height]
    sizes = [w / width, h / height, w / h]
    terms = [(2 * x - 1).asinh() for x in corners] + [x.log() for x in sizes]
    return network.position(torch.stack(terms, dim=1))


def transform(network: RelationTransformer, tokens: Tensor) -> Tensor:
    for layer in network.layers:
        normed = layer.attention_norm(tokens)
        query, key, value = (
            x.view(len(tokens), network.heads, -1).transpose(0, 1)
            for x in (layer.query(normed), *layer.key_value(normed).chunk(2, dim=1))
        )
        weights = (query @ key.mT / query.shape[2] ** 0.5).softmax(dim=2)
        tokens = tokens + layer.output((weights @ value).transpose(0, 1).flatten(1))
        tokens = tokens + layer.mlp(layer.mlp_norm(tokens))
    return network.norm(tokens)


def relate(
    network: RelationTransformer, scenes: Scenes, roi_features: Tensor, s: int, o: int
) -> Tensor:
    """(3, D): h_s, h_so and h_o."""
    boxes = scenes.boxes
    union = torch.cat([boxes[[s, o], :2].amin(dim=0), boxes[[s, o], 2:].amax(dim=0)])
    overlaps = pairwise_iou(Boxes(union[None]), Boxes(boxes))[0].tolist()
    others = [row for row, overlap in enumerate(overlaps) if overlap > 0 and row not in (s, o)]
    others = sorted(others, key=lambda row: -overlaps[row])[: network.context]
    top_left, bottom_right = sorted([s, o], key=lambda row: float(boxes[row, :2].sum()))

    def tokens(rows: list[int], kind: int) -> Tensor:
        return roi_features[rows] + position(network, boxes[rows], union) + network.kinds[kind]

    context = tokens(others, CONTEXT)
    sequence = [tokens([top_left], ANCHOR), context, tokens([bottom_right], ANCHOR)]
    h_t, *_, h_b = transform(network, torch.cat(sequence))
    whole = appearance(network, scenes, union[None]) + position(network, union[None], union)
    h_so = transform(network, torch.cat([whole + network.kinds[UNION], context]))[0]
    return torch.stack([h_t, h_so, h_b] if top_left == s else [h_b, h_so, h_t])


def read_at_mask(text: MaskedTextEncoder, context: Tensor, subject: str, object_: str) -> Tensor:
    _, start, end, mask = text.special
    before, after = text.tokenize([subject, object_])
    network = text.language_model()
    tokens = torch.tensor([start, *before, mask, *after, end], device=context.device)
    words = network.get_input_embeddings()(tokens)
    prompt = torch.cat([words[:1], context, words[1:]])
    outputs = network.base_model(inputs_embeds=prompt[None]).last_hidden_state[0]
    return outputs[1 + len(context) + len(before)]


def probabilities(scorer: PromptScorer, scenes: Scenes, pairs: Tensor) -> Tensor:
    """(P, predicates) for the pairs of one image."""
    encoders, predicates = scorer.encoders, scenes.vocabulary.predicates
    image, text = encoders.image, encoders.text
    names = [scenes.vocabulary.objects[label] for label in scenes.labels.tolist()]
    roi_features = appearance(image, scenes, scenes.boxes)
    role_features = scorer.relatedness.describe(roi_features, F.normalize(text.encode(names)))
    predicate_vectors = text.encode(predicates)
    trained = [k for k, name in enumerate(predicates) if name in scorer.trained_predicates]
    new = [k for k in range(len(predicates)) if k not in trained]
    rows = []
    for s, o in pairs.tolist():
        triple = relate(image, scenes, roi_features, s, o)
        pretrained = encoders.projection(triple.mean(dim=0))
        if new or isinstance(scorer, HardPrompt):
            sentences = text.encode([f"{names[s]} {name} {names[o]}" for name in predicates])
        if isinstance(scorer, HardPrompt):
            query, keys = pretrained + scorer.projection(triple.flatten()), sentences
        else:
            query = read_at_mask(text, scorer.decoder(triple[None])[0], names[s], names[o])
            keys = predicate_vectors
        logits = F.cosine_similarity(query[None], keys) / scorer.temperature
        if new:
            before = F.cosine_similarity(pretrained[None], sentences) / encoders.temperature
            best, weight = logits[trained].max(), scorer.pretrained_weight
            lead = weight * (before - before[trained].max()) + (1 - weight) * (logits - best)
            logits[new] = best + lead[new]
        rows.append(logits.softmax(dim=0))
    related = (
        scorer.relatedness(scenes, role_features, pairs)
        .sigmoid()[:, None]
        .repeat(1, len(predicates))
    )
    if new:
        reverse = scorer.relatedness(scenes, role_features, pairs.flip(1)).sigmoid()
        related[:, new] = torch.maximum(related[:, new], reverse[:, None])
    return torch.stack(rows) * related
