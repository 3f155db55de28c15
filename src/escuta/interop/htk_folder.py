"""Finding the parts of an HTK model in a folder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from escuta.errors import EscutaError, some
from escuta.files import PathLike

_HEAD_BYTES = 1 << 14
_DEFINITIONS = re.compile(rb"\s*(~[a-zA-Z]\s|~o<|<BEGINHMM>)", re.I)
_LIST_NAME = re.compile(r"tied.*|.*list|.*\.lst|logicaltri.*|(mono|tri)phones?\d*")
_DICTIONARY_NAME = re.compile(r"(dict|lexicon)[^.]*(\.txt)?|.*\.(dic|dict|htkdic|lex)")


@dataclass(frozen=True)
class HtkFiles:
    hmmdefs: Sequence[Path]
    hmm_list: Path | None = None
    trees: Path | None = None
    config: Path | None = None
    lexicon: Path | None = None
    lm: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [*self.hmmdefs, *filter(None, (getattr(self, f.name) for f in fields(self)[1:]))]


def find_files(
    folder: PathLike, hmmdefs: Sequence[PathLike] = (), **named: PathLike | None
) -> HtkFiles:
    """What is not `named` is known by its usual name, or else by its content or a likely name."""
    if not (folder := Path(folder)).is_dir():
        raise EscutaError(f"{folder}: not a folder; give the one that holds hmmdefs")
    heads = {p: _head(p) for p in sorted(folder.iterdir()) if p.is_file() and p.name[0] != "."}
    searches: dict[str, tuple[str, Callable[[str, bytes], object]]] = {
        "hmm_list": ("tiedlist", lambda name, _: _LIST_NAME.fullmatch(name)),
        "trees": ("trees", lambda name, head: head.startswith(b"QS ") and name[-4:] != ".hed"),
        "config": ("config", lambda _, head: re.search(rb"(?i)TARGETRATE\s*=", head)),
        "lexicon": ("dict", lambda name, _: _DICTIONARY_NAME.fullmatch(name)),
        "lm": ("lm.arpa", lambda name, head: name.endswith(".arpa.gz") or b"\\data\\" in head),
    }
    found: dict[str, Path | None] = {}
    for part, (usual, suits) in searches.items():
        likely = [path for path, head in heads.items() if suits(path.name.lower(), head)]
        likely = [folder / usual] if folder / usual in heads else likely
        if not (given := named.get(part)) and len(likely) > 1:
            raise EscutaError(
                f"{folder}: choose one of {some([path.name for path in likely])} with "
                f"--{part.replace('_', '-')}"
            )
        found[part] = Path(given) if given else next(iter(likely), None)
    return HtkFiles([*map(Path, hmmdefs)] or _definitions(folder, heads), **found)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")


def _definitions(folder: Path, heads: dict[Path, bytes]) -> list[Path]:
    usual = [folder / name for name in ("macros", "hmmdefs", "hmmdefs.gz")]
    if any(path in heads for path in usual[1:]):
        return [path for path in usual if path in heads][:2]
    if not (paths := [path for path, head in heads.items() if _DEFINITIONS.match(head)]):
        raise EscutaError(f"{folder}: no HTK model file is here; name yours with --hmmdefs")
    # Files with macros alone come before the models that use them.
    return sorted(paths, key=lambda path: b"<BEGINHMM>" in heads[path].upper())
