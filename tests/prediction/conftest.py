import cv2
import numpy as np
import pytest
from PIL import Image

from sgg_plugin.prediction import predict_to_folder
from tests.tiny_models import prior_model, random_model


@pytest.fixture(scope="session")
def detecting(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("detecting") / "model")


@pytest.fixture(scope="session")
def prior(tmp_path_factory):
    return prior_model(tmp_path_factory.mktemp("prior") / "model")


@pytest.fixture
def run(detecting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(inputs="in", output="out", **options):
        defaults = dict(model=detecting, min_score=0, top_k=3, pictures=False)
        return predict_to_folder(inputs, output, **defaults | options)

    return run


@pytest.fixture
def photo(tmp_path):
    """Writes a photo of seeded noise under `tmp_path`."""

    def photo(name, seed=0, size=(200, 100)):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(seed).integers(0, 255, (8, 8, 3), np.uint8)
        Image.fromarray(noise).resize(size).save(path)
        return path

    return photo


@pytest.fixture
def video(tmp_path):
    """Seven frames, whose red rises by 30 from one to the next."""
    path = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 5, (64, 48))
    for number in range(7):
        writer.write(np.full((48, 64, 3), (0, 0, 30 * number), np.uint8))
    writer.release()
    return path
