"""Word numbers in a row, which move from memory to a temporary file once they are many."""

import tempfile
import weakref

import numpy as np

from escuta.errors import EscutaError

_BYTES = 4  # of a number


class Spool:
    """Slices read and write as those of an array do. Past `memory` bytes, it is on disk."""

    def __init__(self, memory: int = 2**62) -> None:
        self._file = tempfile.SpooledTemporaryFile(max(memory, 1))  # noqa: SIM115
        self._length = 0
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(self._length)
        numbers = np.empty(stop - start, np.int32)
        self._file.seek(start * _BYTES)
        self._file.readinto(numbers.data)
        return numbers

    def __setitem__(self, span: slice, numbers: np.ndarray) -> None:
        try:
            self._file.seek(span.start * _BYTES)
            self._file.write(np.ascontiguousarray(numbers, np.int32).data)
            self._file.flush()
        except OSError as error:
            raise EscutaError(
                f"{tempfile.gettempdir()}: cannot hold the counts: {error.strerror}; "
                "name another folder in TMPDIR"
            ) from None
        self._length = max(self._length, span.start + numbers.size)

    def clear(self) -> None:
        self._length = 0
        self._file.truncate(0)

    def append(self, numbers: np.ndarray) -> None:
        self[self._length :] = numbers
