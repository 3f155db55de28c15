"""Numba's decorators, set up once for every hot loop."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from escuta.errors import log

_SOURCE_ROOT = Path(__file__).parent.parent
# No "fastmath": it assumes that there are no infinities, and -inf is our log 0.
_FLAGS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


# Inside a kernel these casts give machine numbers, which stand wherever an int or a float can.
# An unsigned index spares Numba's test for negative ones.
i64: Any = np.int64
u32: Any = np.uint32
u64: Any = np.uint64
f32: Any = np.float32
f64: Any = np.float64
Record = Any
"""An element of a structured array; in kernels its fields are attributes."""


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return numba.njit(cache=True, **_FLAGS)(_stamped(function))


def tight_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return numba.njit(cache=True, _nrt=False, **_FLAGS)(_stamped(function))


def brief_kernel(function: Callable[..., Any]) -> Any:
    """A kernel of microseconds. It keeps the GIL, since getting that back can take far longer."""
    return numba.njit(cache=True, **_FLAGS | {"nogil": False})(_stamped(function))


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A tight kernel whose sums may be reordered, which lets them vectorise."""
    flags = {"fastmath": {"reassoc", "contract", "nsz"}, **_FLAGS}
    return numba.njit(cache=True, _nrt=False, **flags)(_stamped(function))


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a step of a kernel into its callers. It must not allocate or return arrays."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, _nrt=False, **wrappers, **_FLAGS)(function)


def resized(records: np.ndarray, size: int) -> np.ndarray:
    """More room for a kernel that has filled its table."""
    out = np.empty(size, records.dtype)
    out.view(np.uint8)[: records.nbytes] = records.view(np.uint8)  # NumPy copies records slowly
    return out


def totals(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros for a kernel to add to.

    `np.zeros` leaves its pages untouched. One that is read before it is written then faults
    twice, and the second fault interrupts every other thread.
    """
    return np.full(shape, 0, dtype)


def _stamped(function: Callable[..., Any]) -> Callable[..., Any]:
    # Numba watches only the kernel's own file, but names the cache entry after the function.
    function.__qualname__ += "_" + source_digest(_SOURCE_ROOT, function.__module__)
    return function


@cache
def source_digest(root: Path, module: str) -> str:
    """Hash a module's source with that of every Escuta module it names, directly or not."""
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name] = _source(root, name)
            pending += [found.decode() for found in re.findall(rb"escuta(?:\.\w+)+", sources[name])]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:12]


@cache
def _source(root: Path, module: str) -> bytes:
    base = root.joinpath(*module.split("."))
    candidates = (base.with_suffix(".py"), base / "__init__.py")
    return b"".join(path.read_bytes() for path in candidates if path.is_file())


class _CompileNotice(event.Listener):
    """Explains the wait that the first run after an install has."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("escuta."):
            self.given = True
            log.info("Compiling for this processor; later runs start at once.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
