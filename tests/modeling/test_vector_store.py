from functools import partial
from io import StringIO
from zlib import crc32

import pytest
import torch
from huggingface_hub import constants
from tqdm import tqdm

from sgg_plugin.modeling import ClipTextEncoder, SiglipTextEncoder
from sgg_plugin.modeling.detectors.open_vocabulary.proposals import OwlTextEncoder
from sgg_plugin.modeling.hub import HubModel
from sgg_plugin.modeling.text import vector_store
from sgg_plugin.modeling.text.vector_store import VectorStore, store_path, stored_vectors

WORDS = [f"word {number}" for number in range(100)]


@pytest.fixture
def embed(tmp_path, monkeypatch):
    """Embeds with a fresh encoder, as a new run does. Gives the vectors and the texts encoded."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))

    def embed(words, name="a/model@" + "1" * 40, kind=SiglipTextEncoder, has_weights=False):
        encoder, encoded = kind(name, width=2), []
        if has_weights:
            encoder.scale = torch.nn.Parameter(torch.ones(1), requires_grad=False)

        def encode(texts):
            encoded.extend(texts)
            return torch.tensor([[crc32((name + text).encode()) / 2**32, 1] for text in texts])

        encoder.encode = encode
        with stored_vectors(encoder):
            return encoder.embed(words), encoded

    return embed


def test_a_later_run_encodes_only_new_words(embed):
    vectors, encoded = embed(WORDS)
    assert sorted(encoded) == sorted(WORDS)
    later_vectors, encoded = embed(["骑'", *WORDS[::-1]])
    assert encoded == ["骑'"] and torch.equal(later_vectors[1:].flip(0), vectors)
    assert embed(["word 1"], "a/model@" + "2" * 40)[1] == ["word 1"]
    assert store_path().parent.stat().st_mode & 0o077 == 0


def test_what_a_revision_does_not_settle_is_not_stored(embed, tmp_path):
    class OwnEncoder(SiglipTextEncoder):
        pass

    for options in (dict(name=str(tmp_path)), dict(kind=OwnEncoder), dict(has_weights=True)):
        embed(WORDS, **options)
    embed(WORDS, "a/model@main")
    assert not store_path().exists()


def test_the_default_encoders_are_stored_apart(embed, monkeypatch):
    owl = HubModel("OwlViTForObjectDetection", "google/owlvit-base-patch32")
    encoders = [OwlTextEncoder(owl), ClipTextEncoder(), SiglipTextEncoder()]
    for number, encoder in enumerate(encoders):
        monkeypatch.setattr(encoder, "encode", lambda _, row=number: torch.eye(3)[[row]])
        VectorStore(encoder).vectors(["cup"])
        monkeypatch.setattr(encoder, "encode", None)
    stored = [VectorStore(encoder).vectors(["cup"])["cup"] for encoder in encoders]
    assert torch.equal(torch.stack(stored), torch.eye(3))


def test_the_oldest_vectors_go(embed, monkeypatch):
    monkeypatch.setattr(vector_store, "MAX_STORED_VECTORS", 90)
    embed(WORDS)
    assert embed(WORDS)[1] == WORDS[:10]


def test_a_damaged_store_costs_only_time(embed, caplog):
    expected, _ = embed(WORDS)
    store_path().write_text("not a database" * 20)
    assert torch.equal(embed(WORDS)[0], expected)
    assert len(caplog.messages) == 1 and str(store_path()) in caplog.text


def test_progress_counts_the_new_words(embed, monkeypatch):
    terminal = StringIO()
    terminal.isatty = lambda: True
    at_once = partial(tqdm, file=terminal, mininterval=0, miniters=1)
    monkeypatch.setattr(vector_store, "tqdm", lambda **options: at_once(**options | {"delay": 0}))
    embed(WORDS[:10])
    embed(WORDS)
    assert "64/90" in terminal.getvalue()
