"""What the benchmarks share: the corpora, and tables printed as Markdown."""

import logging
import os
from pathlib import Path

CORPORA = Path(os.environ["ESCUTA_CORPORA"])
LIBRI = CORPORA / "libri"

logging.getLogger("escuta").setLevel(logging.ERROR)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
