"""Reading what `torch.save` wrote, without torch and without running any of the file's code."""

import math
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..errors import InputError

LEGACY_START = b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"  # before torch 1.6, a pickled number
_DTYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


class Inert:
    """Stands in for each class and function that a pickle names. It only keeps its `state`."""

    state: Any = None

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, *_: object) -> None:
        pass


class _Storage(NamedTuple):
    dtype: str
    key: str
    read: Callable[[str], bytes]


class Tensor:
    """A tensor whose numbers stay in the file until `np.asarray` asks for them."""

    def __init__(
        self, storage: _Storage, offset: int, shape: tuple, strides: tuple, *_: object
    ) -> None:
        self._storage, self._offset, self._shape, self._strides = storage, offset, shape, strides

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        numbers = np.frombuffer(self._storage.read(self._storage.key), self._storage.dtype)
        if numbers.dtype == "<u2":  # bfloat16 is the upper half of a float32
            numbers = (numbers.astype("<u4") << 16).view("<f4")
        if math.prod(self._shape) > len(numbers):
            raise ValueError("a tensor is larger than its data")
        if 0 in self._shape:
            return np.empty(self._shape, dtype or numbers.dtype)
        size = numbers.itemsize
        strides = [stride * size for stride in self._strides]
        # This constructor, unlike `as_strided`, checks that the view stays within the data.
        view = np.ndarray(self._shape, numbers.dtype, numbers, self._offset * size, strides)
        return np.array(view, dtype)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], read: Callable[[str], bytes]) -> None:
        super().__init__(file)
        self._read = read
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return Tensor
        return _DTYPES.get(name, Inert) if module.startswith("torch") else Inert

    def persistent_load(self, saved_id: Any) -> _Storage:
        _, dtype, key, *_ = saved_id
        self.dtypes[key] = dtype
        return _Storage(dtype, key, self._read)


@contextmanager
def open_torch_file(path: Path) -> Iterator[Any]:
    """The saved value, with a `Tensor` for each tensor and an `Inert` for each other object.

    The tensors can be read within the block. Content of another kind than the block expects
    becomes an `InputError`.
    """
    if path.suffix.lower() == ".gz":
        raise InputError(path, "a torch file cannot be read while it is gzipped; unpack it")
    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            yield _load_zip(zipfile.ZipFile(file)) if is_zip else _load_legacy(file)
    except (
        *(pickle.UnpicklingError, zipfile.BadZipFile, EOFError, OSError, RuntimeError),
        *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    ) as error:
        problem = f"the file is cut short, damaged or of another layout ({error!r})"
        raise InputError(path, problem) from None


def _load_zip(archive: zipfile.ZipFile) -> Any:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("torch does not compress")
    root = archive.namelist()[0].partition("/")[0]
    with archive.open(f"{root}/data.pkl") as file:
        return _Unpickler(file, lambda key: archive.read(f"{root}/data/{key}")).load()


def _load_legacy(file: IO[bytes]) -> Any:
    """Five pickles, of which the last lists the storages. Each of those follows its length."""
    spans: dict[str, tuple[int, int]] = {}

    def read(key: str) -> bytes:
        file.seek(spans[key][0])
        return file.read(spans[key][1])

    unpicklers = [_Unpickler(file, read) for _ in range(5)]
    *_, value, keys = (unpickler.load() for unpickler in unpicklers)
    position, end = file.tell(), file.seek(0, 2)
    for key in keys:
        file.seek(position)
        size = int.from_bytes(file.read(8), "little") * np.dtype(unpicklers[3].dtypes[key]).itemsize
        spans[key], position = (position + 8, size), position + 8 + size
        if position > end:
            raise EOFError("a tensor ends after the file")
    return value
