"""Text vectors of frozen hub models, kept on disk between runs."""

import inspect
import logging
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ...files import file_digest
from ..hub import HubModel, pin_revision
from .encoders import TextEncoder

MAX_STORED_VECTORS = 50_000  # 200 MB at a width of 768
_TEXTS_PER_STEP = 64  # between two writes, and two updates of the progress bar
_logger = logging.getLogger(__name__)


@contextmanager
def stored_vectors(model: nn.Module) -> Iterator[None]:
    """Within the block, the model's text encoders show progress and use the store on disk."""
    encoders = [module for module in model.modules() if isinstance(module, TextEncoder)]
    for encoder in encoders:
        encoder.lookup = VectorStore(encoder).vectors
    try:
        yield
    finally:
        for encoder in encoders:
            del encoder.lookup


def store_path() -> Path:
    """The database, which lies beside the hub's models."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "sgg_plugin", "text-vectors.sqlite")


class VectorStore:
    """One encoder's part of the database. If that cannot be used, the vectors are computed."""

    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder = encoder

    def vectors(self, texts: Sequence[str]) -> dict[str, Tensor]:
        """Each text's (width,) unit vector."""
        if not texts:
            return {}
        vectors = self._read(texts)
        missing = sorted((text for text in dict.fromkeys(texts) if text not in vectors), key=len)
        bar = tqdm(desc="New words", total=len(missing), leave=False, delay=1, disable=None)
        with bar as progress:
            for start in range(0, len(missing), _TEXTS_PER_STEP):
                new = self._encoder.compute_vectors(missing[start : start + _TEXTS_PER_STEP])
                self._write(new)
                vectors |= new
                progress.update(len(new))
        return vectors

    @cached_property
    def _key(self) -> str | None:
        """All that a vector depends on, or None where a pinned model does not settle that."""
        encoder, kind = self._encoder, type(self._encoder)
        networks = [value for value in vars(encoder).values() if isinstance(value, HubModel)]
        is_builtin = kind.__module__.partition(".")[0] == __name__.partition(".")[0]
        if not (is_builtin and len(networks) == 1) or list(encoder.parameters()):
            return None
        name = pin_revision(networks[0].name)
        if os.path.isdir(name) or not re.search("@[0-9a-f]{40}$", name):  # a branch can move
            return None
        # These files hold the templates and the pooling.
        code = [file_digest(Path(inspect.getfile(source))) for source in (kind, TextEncoder)]
        return f"{name} {kind.__name__} {code} {encoder.device_marker.device.type}"

    def _read(self, texts: Sequence[str]) -> dict[str, Tensor]:
        vectors, device = {}, self._encoder.device_marker.device
        if self._key:
            with self._tolerating_failure(), _transaction() as database:
                query = "SELECT vector FROM vectors WHERE encoder = ? AND text = ?"
                for text in texts:
                    for (data,) in database.execute(query, (self._key, text)):
                        vector = torch.frombuffer(bytearray(data), dtype=torch.float)
                        vectors[text] = vector.to(device)
        return vectors

    def _write(self, vectors: dict[str, Tensor]) -> None:
        if self._key:
            rows = [(self._key, text, x.cpu().numpy().tobytes()) for text, x in vectors.items()]
            with self._tolerating_failure(), _transaction() as database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
                oldest = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
                database.execute(oldest, (MAX_STORED_VECTORS,))

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            _logger.warning(f"Word vectors cannot be kept in {store_path()}: {error}")
            self._key = None


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    path = store_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds users' words
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS vectors "
            "(encoder TEXT, text TEXT, vector BLOB, UNIQUE (encoder, text))"
        )
        yield database
