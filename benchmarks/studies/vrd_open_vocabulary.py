"""configs/vrd/open_vocabulary.py on VRD's test set, in PredCls.

DETECTRON2_DATASETS=... python benchmarks/studies/vrd_open_vocabulary.py closed|objects|predicates
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from detectron2.utils.env import seed_all_rng

from sgg_plugin.data import dataset_vocabulary, load_annotations, novel_names, without_novel
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import evaluate, train
from sgg_plugin.formats.lines import read_lines

CONFIG = Path(__file__).parents[2] / "configs/vrd/open_vocabulary.py"


def trained(folder, objects=(), predicates=()):
    config = load_config(CONFIG, [f"train.output_dir={folder}"])
    if objects or predicates:
        config.dataloader.train.dataset.names = without_novel("vrd_train", objects, predicates)
        config.train.max_iter = 2000  # for the smaller training set
    seed_all_rng(config.train.seed)
    return config, train(config)


def annotated_pairs(folder):
    """For each annotated pair: its two labels, its true predicates, and the best prediction."""
    predictions = read_lines(Path(folder, "inference/graphs.jsonl"))
    for truth, graph in zip(load_annotations("vrd_test").graphs, predictions, strict=True):
        ranked = zip(map(tuple, graph.pairs.tolist()), graph.predicates, strict=True)
        best, true = dict(reversed(list(ranked))), defaultdict(list)
        for pair, predicate in zip(map(tuple, truth.pairs.tolist()), truth.predicates, strict=True):
            true[pair].append(predicate)
        for pair, predicates in true.items():
            yield {truth.labels[end] for end in pair}, predicates, best.get(pair)


def closed(folder):
    config, model = trained(folder)
    for model.scorer.balance in (0.0, 1.7):
        figures = evaluate(config, model)["predcls"]
        print(f"balance {model.scorer.balance}:", {key: figures[key] for key in ("R@50", "mR@50")})


def novel_objects(folder):
    names = dataset_vocabulary("vrd_train").objects
    novel = [name for index, name in enumerate(names) if index % 10 in (3, 6, 9)]
    trained(folder, objects=novel)
    pairs = [(true, best) for ends, true, best in annotated_pairs(folder) if ends & set(novel)]
    by_pair = np.mean([best in true for true, best in pairs])
    by_relation = np.mean([best == name for true, best in pairs for name in true])
    print(f"top-1 on {len(pairs)} pairs: {by_pair:.1%} of pairs, {by_relation:.1%} of relations")


def novel_predicates(folder):
    """Top-1 among the novel names alone, and R@50 when all names compete."""
    novel = novel_names("vrd_train", "predicates")
    config, model = trained(folder, predicates=novel)
    figures = evaluate(config, model)["predcls"]
    print(novel, {key: value for key, value in figures.items() if key.startswith("novel-pred")})

    forward, names = model.scorer.forward, dataset_vocabulary("vrd_test").predicates
    base = [1 + index for index, name in enumerate(names) if name not in novel]

    def novel_only(*arguments):
        scores = forward(*arguments)
        scores.logits[:, base] = -np.inf
        return scores

    model.scorer.forward = novel_only
    figures = evaluate(config, model)["predcls"]
    print(
        "asked for these alone:",
        {key: figures[f"novel-predicates-{key}"] for key in ("R@50", "mR@50")},
    )
    rows = [(k, best) for _, true, best in annotated_pairs(folder) for k in true if k in novel]
    counts, hits = Counter(k for k, _ in rows), Counter(k for k, best in rows if k == best)
    by_predicate = np.mean([hits[name] / count for name, count in counts.items()])
    print(
        f"top-1 {hits.total() / len(rows):.1%}, by predicate {by_predicate:.1%}",
        f"(chance {1 / len(novel):.1%})",
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        {"closed": closed, "objects": novel_objects, "predicates": novel_predicates}[sys.argv[1]](
            scratch
        )
