from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and outside fixtures beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture(scope="module")
def standard_datasets(tmp_path_factory):
    """Every built-in dataset, tiny and in its real layout, under $DETECTRON2_DATASETS."""
    from tests.formats.standard_datasets import write_standard_datasets

    root = tmp_path_factory.mktemp("datasets")
    write_standard_datasets(root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DETECTRON2_DATASETS", str(root))
        yield root
