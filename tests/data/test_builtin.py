import pytest
from detectron2.data import DatasetCatalog

from sgg_plugin import SggError
from sgg_plugin.data.builtin import DATASETS, load_builtin
from tests.formats.standard_datasets import write_standard_datasets


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    write_standard_datasets(folder := tmp_path_factory.mktemp("datasets"))
    return folder


@pytest.mark.parametrize("name", DATASETS)
def test_each_dataset_loads_from_its_layout_with_its_photos(name, root, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(root))
    annotations = load_builtin(name)
    assert name in DatasetCatalog
    assert annotations.graphs and all(map(annotations.image_path, annotations.graphs))


def test_pre_training_sets_leave_out_vg150s_test_images(root, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(root))
    ids = [
        [g.image_id for g in load_builtin(name).graphs]
        for name in ("vg150_test", "vg_regions_train")
    ]
    assert ids == [[12], [11]]


def test_a_missing_dataset_names_the_paths_and_the_origin(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    with pytest.raises(SggError, match=rf"{tmp_path}/vg/VG-SGG\.h5.*github\.com/KaihuaTang"):
        load_builtin("vg150_train")
