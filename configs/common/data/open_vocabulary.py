"""The open-vocabulary protocols, for any pair of loaders."""

from detectron2.config import LazyCall as L

from sgg_plugin.data import among_novel, novel_names, without_novel


def withhold(dataloader, *kinds):
    """Keep novel "objects", "predicates" or both out of training.

    `dataloader.split` is a seed or a split file. `dataloader.novel.objects` and
    `dataloader.novel.predicates` may also be set to lists.
    """
    whole = dataloader.train.dataset.names
    dataloader.split = 0
    dataloader.novel = {
        kind: L(novel_names)(dataset=whole, kind=kind, split="${dataloader.split}")
        if kind in kinds
        else []
        for kind in ("objects", "predicates")
    }
    dataloader.train.dataset.names = L(without_novel)(
        dataset=whole,
        objects="${dataloader.novel.objects}",
        predicates="${dataloader.novel.predicates}",
    )


def test_among_novel(dataloader):
    """Score only the relations between two novel objects. Call `withhold` first."""
    dataloader.test.dataset.names = L(among_novel)(
        dataset=dataloader.test.dataset.names, objects="${dataloader.novel.objects}"
    )
