"""Motifs, Transformer, VCTree, IMP and PE-Net as published, from the fast scorers' weights.

Each maps (scorer, scenes, pairs) to object logits and pair logits, with the labels of inference.
Contexts go image by image, and trees node by node. Pairs are batched, and every layer is the
scorer's own module, so both sides have the same kernels and memory layout.
"""

from collections import defaultdict

import torch
from detectron2.layers import ROIAlign
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures.boxes import Boxes, pairwise_intersection, pairwise_iou
from torch.nn import functional as F

from benchmarks.baselines.reldn import union
from sgg_plugin.modeling.scorers.common.heads import SumHead

PAIRS_AT_ONCE = 1024


def images_of(scenes):
    """The rows of each image that has boxes."""
    rows = torch.arange(len(scenes.boxes), device=scenes.boxes.device)
    return [image for image in rows.split(scenes.counts) if len(image)]


def relative_boxes(scenes):
    return scenes.boxes / scenes.image_sizes[scenes.image_index].repeat(1, 2)


def box_features(scorer, scenes):
    module = scorer.roi_features
    scales = [1 / shape.stride for shape in module.shapes.values()]
    maps = [scenes.features[name] for name in module.shapes]
    boxes = [Boxes(corners) for corners in scenes.boxes.split(scenes.counts)]
    pooled = ROIPooler(module.pool_size, scales, 2, "ROIAlignV2")(maps, boxes)
    return module.box_head(pooled.permute(0, 2, 3, 1).flatten(1)).relu()


def union_features(scorer, scenes, pairs):
    module, size, features = scorer.roi_features, 4 * scorer.pool_size - 1, []
    masks = scenes.boxes.new_zeros(len(scenes.boxes), size, size)
    for mask, corners in zip(masks, relative_boxes(scenes) * size, strict=True):
        (x1, y1), (x2, y2) = corners[:2].floor().int(), corners[2:].ceil().int()
        mask[y1:y2, x1:x2] = 1
    for chunk in pairs.split(PAIRS_AT_ONCE):
        s, o = chunk.unbind(1)
        rois = torch.cat([scenes.image_index[s, None], union(scenes.boxes[s], scenes.boxes[o])], 1)
        levels = [
            ROIAlign(module.pool_size, 1 / shape.stride, 2)(scenes.features[name], rois)
            for name, shape in module.shapes.items()
        ]
        pooled = torch.cat(levels, dim=1).contiguous(memory_format=torch.channels_last)
        drawn = module.mask_convs(masks[chunk].contiguous(memory_format=torch.channels_last))
        maps = module.merge_levels(pooled).relu() + drawn
        features.append(module.union_head(maps.permute(0, 2, 3, 1).flatten(1)).relu())
    return torch.cat(features)


def geometry(scenes):
    x1, y1, x2, y2 = relative_boxes(scenes).unbind(1)
    w, h = x2 - x1, y2 - y1
    return 4 * torch.stack([x1, y1, x2, y2, x1 + w / 2, y1 + h / 2, w, h, w * h], dim=1) - 2


def probabilities(scenes):
    one_hot = F.one_hot(scenes.labels, scenes.class_probabilities.shape[1])
    return torch.where(scenes.is_labelled[:, None], one_hot, scenes.class_probabilities)


def object_inputs(scorer, scenes, x):
    module = scorer.object_inputs
    expected = probabilities(scenes) @ module.class_embedding.weight
    return torch.cat([x, expected, module.position(geometry(scenes))], dim=1)


def labels_of(scenes, rows, logits):
    return torch.where(scenes.is_labelled[rows], scenes.labels[rows], logits[..., 1:].argmax(-1))


def highway_step(cell, terms, states):
    """One node's (hidden, memory), from those of the nodes that it follows."""
    *terms, highway = terms.view(-1, cell.dim)
    recurrent = cell.from_state(torch.cat([hidden for hidden, _ in states])).view(-1, cell.dim)
    write, output, carry, candidate, *forgets = torch.stack(terms) + recurrent
    memory = write.sigmoid() * candidate.tanh()
    for forget, (_, earlier) in zip(forgets, states, strict=True):
        memory = memory + forget.sigmoid() * earlier
    carry = carry.sigmoid()
    return carry * output.sigmoid() * memory.tanh() + (1 - carry) * highway, memory


def decode(decoder, scenes, rows, inputs, parents):
    """Logits of one image's `rows`. `parents` maps node to parent, and lists parents first."""
    terms, zeros = decoder.cell.from_input(inputs).unbind(), inputs.new_zeros(decoder.cell.dim)
    states, labels, logits = {None: (zeros, zeros)}, {None: decoder.classes}, {}
    for node, parent in parents.items():
        from_label = decoder.from_label(decoder.parent_label.weight[labels[parent]])
        states[node] = highway_step(decoder.cell, terms[node] + from_label, [states[parent]])
        logits[node] = decoder.classifier(states[node][0])
        labels[node] = labels_of(scenes, rows[node], logits[node])
    return torch.stack([logits[node] for node in range(len(rows))])


def pair_geometry(scenes, pairs):
    s, o = scenes.boxes[pairs].unbind(1)
    overlap = torch.cat([torch.max(s, o)[:, :2], torch.min(s, o)[:, 2:]], dim=1)
    overlap[~Boxes(overlap).nonempty()] = 0
    parts = [
        part
        for box in (s, o, union(s, o), overlap)
        for part in (box, Boxes(box).get_centers(), box[:, 2:] - box[:, :2])
    ]
    sides = scenes.image_sizes[scenes.image_index[pairs[:, 0]]].amax(dim=1, keepdim=True)
    return torch.cat(parts, dim=1) / sides.clamp(min=100)


def pair_logits(head, edges, pairs, unions, labels, geometry):
    subjects, objects = head.roles.activation(head.roles.roles(edges)).chunk(2, dim=1)
    s, o = pairs.unbind(1)
    context = head.roles.to_pair(torch.cat([subjects[s], objects[o]], dim=1))
    table = head.frequencies.bias.unflatten(0, (head.frequencies.num_classes, -1))
    prior = table[labels[s], labels[o]]
    if isinstance(head, SumHead):
        joint = context.relu() * head.geometry(geometry)
        return head.from_context(joint) + head.from_union(unions) + prior
    logits = head.output(context[:, : head.dim] * unions) + prior
    return logits + context[:, head.dim :] if head.skip else logits


def two_stages(scorer, scenes, pairs, read_image):
    """`read_image(rows, a)` gives object logits, the context, and the edge context's function."""
    x = box_features(scorer, scenes)
    a, parts = object_inputs(scorer, scenes, x), defaultdict(list)
    for rows in images_of(scenes):
        logits, context, edge_context = read_image(rows, a[rows])
        labels = labels_of(scenes, rows, logits)
        parts["logits"].append(logits)
        parts["labels"].append(labels)
        inputs = torch.cat([scorer.label_embedding(labels), x[rows], context], dim=1)
        parts["edges"].append(edge_context(inputs))
        if scorer.tde:
            inputs = torch.cat([scorer.mean_box.mean.repeat(len(rows), 1), context], dim=1)
            parts["average"].append(edge_context(inputs))
    parts = {name: torch.cat(values) for name, values in parts.items()}

    shared = pairs, union_features(scorer, scenes, pairs), parts["labels"]
    is_sum = isinstance(scorer.head, SumHead)
    places = pair_geometry(scenes, pairs) if is_sum else None
    logits = pair_logits(scorer.head, parts["edges"], *shared, places)
    if scorer.tde:
        places = scorer.head.mean_geometry.mean.repeat(len(pairs), 1) if is_sum else None
        logits = logits - pair_logits(scorer.head, parts["average"], *shared, places)
    return parts["logits"], logits


def motifs(scorer, scenes, pairs):
    def read_image(rows, a):
        order = Boxes(scenes.boxes[rows]).get_centers()[:, 0].argsort(descending=True, stable=True)

        def bilstm(module, inputs):
            return module.projection(module.lstm(inputs[order])[0])[order.argsort()]

        context = bilstm(scorer.object_context, a)
        chain = dict(zip(order.tolist(), [None, *order.tolist()], strict=False))
        logits = decode(scorer.decoder, scenes, rows, torch.cat([a, context], dim=1), chain)
        return logits, context, lambda inputs: bilstm(scorer.edge_context, inputs)

    return two_stages(scorer, scenes, pairs, read_image)


def transformer(scorer, scenes, pairs):
    def encode(module, inputs):
        return torch.nn.Sequential(module.projection, *module.layers)(inputs[None])[0]

    def read_image(rows, a):
        context = encode(scorer.object_context, a)
        return scorer.classifier(context), context, lambda x: encode(scorer.edge_context, x)

    return two_stages(scorer, scenes, pairs, read_image)


def validity(scorer, scenes, rows, a):
    """One image's (N, N) logits that two boxes are related."""
    module, boxes = scorer.validity, Boxes(relative_boxes(scenes)[rows])
    areas, ious = pairwise_intersection(boxes, boxes), pairwise_iou(boxes, boxes).sum(1)
    number, areas = (areas > 0).sum(1), areas.sum(1)
    statistics = torch.stack([number, areas, ious, areas / number, ious / number, boxes.area()], 1)
    x, expected, _ = a.detach().split(scorer.object_inputs.widths, dim=1)
    cues = [
        module.cues[0](x),
        module.cues[1](expected),
        module.cues[2](geometry(scenes)[rows]).relu(),
        module.cues[3](statistics.log1p()).relu(),
    ]
    v, u = module.roles(torch.cat(cues, dim=1)).chunk(2, dim=1)
    v, u = torch.broadcast_tensors(v[:, None], u[None])
    q = probabilities(scenes)[rows]
    prior = q @ module.prior @ q.T
    return prior * module.gate(torch.cat([u * v, u, v, prior[..., None]], dim=2))[..., 0].sigmoid()


def binary_tree(scores):
    """{node: parent} with parents first, and {node: [left child, right child]}."""
    root = int(scores.double().sigmoid().mean(dim=1).argmax())
    attached, outside = {root: []}, [node for node in range(len(scores)) if node != root]
    parents, children = {root: None}, defaultdict(lambda: [None, None])
    while outside:
        inside = list(attached)
        row, column = divmod(int(scores[inside][:, outside].argmax()), len(outside))
        node, siblings = outside.pop(column), attached[inside[row]]
        parents[node] = siblings[-1] if siblings else inside[row]
        children[parents[node]][bool(siblings)] = node
        siblings.append(node)
        attached[node] = []
    return parents, children


def tree_lstm(module, inputs, parents, children):
    up, down = ({None: inputs.new_zeros(2, cell.dim)} for cell in (module.up, module.down))
    terms = module.up.from_input(inputs).unbind()
    for node in reversed(parents):
        up[node] = highway_step(module.up, terms[node], [up[child] for child in children[node]])
    terms = module.down.from_input(inputs).unbind()
    for node, parent in parents.items():
        down[node] = highway_step(module.down, terms[node], [down[parent]])
    return torch.stack([torch.cat([up[node][0], down[node][0]]) for node in range(len(inputs))])


def vctree(scorer, scenes, pairs):
    def read_image(rows, a):
        tree = binary_tree(validity(scorer, scenes, rows, a).detach())
        context = tree_lstm(scorer.object_context, a, *tree)
        logits = decode(scorer.decoder, scenes, rows, torch.cat([a, context], dim=1), tree[0])
        return logits, context, lambda inputs: tree_lstm(scorer.edge_context, inputs, *tree)

    return two_stages(scorer, scenes, pairs, read_image)


def gru(cell, inputs, state):
    """`nn.GRUCell`'s formula, on the scorer's linear layers."""
    r, z, n = cell.from_input(inputs).chunk(3, dim=1)
    hr, hz, hn = cell.from_state(state).chunk(3, dim=1)
    return torch.lerp(torch.tanh(n + torch.sigmoid(r + hr) * hn), state, torch.sigmoid(z + hz))


def imp(scorer, scenes, pairs):
    s, o = pairs.unbind(1)
    v = scorer.to_node(box_features(scorer, scenes))
    d = scorer.to_edge(union_features(scorer, scenes, pairs)).relu()
    v, d = gru(scorer.node_cell, v, 0 * v), gru(scorer.edge_cell, d, 0 * d)
    for _ in range(scorer.iterations):
        g1, _, g3, _ = scorer.gates(torch.cat([v[s], d], dim=1)).sigmoid().split(1, dim=1)
        _, g2, _, g4 = scorer.gates(torch.cat([v[o], d], dim=1)).sigmoid().split(1, dim=1)
        messages = torch.zeros_like(v).index_add(0, s, g3 * d).index_add(0, o, g4 * d)
        v, d = gru(scorer.node_cell, messages, v), gru(scorer.edge_cell, g1 * v[s] + g2 * v[o], d)
    return scorer.classifier(v), scorer.output(d)


def penet(scorer, scenes, pairs):
    def gate(fusion, semantic, visual):
        return fusion.gate(torch.cat([semantic, visual], dim=1)).sigmoid() * visual

    def residual(fusion, y):
        return fusion.norm(y + fusion.residual(y))

    x = box_features(scorer, scenes)
    logits = scorer.classifier(object_inputs(scorer, scenes, x))
    words, entities = scorer.object_words(labels_of(scenes, slice(None), logits)), []
    # The published code computes the entities again for each pair. This is kinder to it.
    for role, features in enumerate(scorer.roles(x).chunk(2, dim=1)):
        n, fusion = scorer.from_word[role](words), scorer.fusions[role]
        entity = residual(fusion, n + gate(fusion, n, scorer.to_semantic(features)))
        entities.append(entity[pairs[:, role]])
    (s, o), fusion = entities, scorer.fusions[2]
    f = F.relu(s + o) - (s - o) ** 2
    visual = scorer.to_semantic(scorer.from_union(union_features(scorer, scenes, pairs)))
    r = scorer.projection(residual(fusion, f - gate(fusion, f, visual)))
    c = scorer.projection(scorer.from_word[2](scorer.predicate_words.weight))
    return logits, scorer.log_scale.exp() * F.normalize(r) @ F.normalize(c).T


TWINS = {"Motifs": motifs, "Transformer": transformer, "VCTree": vctree, "IMP": imp, "PENet": penet}
