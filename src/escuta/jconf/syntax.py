"""Julius's options, from a command line and the jconf files that it includes."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from escuta.errors import EscutaError
from escuta.files import PathLike, read_text

MAX_FILES, MAX_BYTES = 64, 1 << 20

# All that Julius 4.6 takes, so that a slip of the pen is told from an option that we lack.
_NAMES = """
1pass 48 AM AM_GMM C GLOBAL LM NA SR accwin active adddict addentry adport b b2 booknum bs bw
callbackdebug ceplif charconv check chunksize cmalpha cmnload cmnmapweight cmnnoupdate cmnsave
cmnstatic cmnupdate cmthres cmthres2 confnet cutsilence cvn cvnstatic d debug delwin demo dfa
discount dnnconf enormal escale fallback1pass fbank filelist force_ccd force_realtime forcedict
fshift fsize fvad fvad_param gmm gmmdown gmmmargin gmmnum gmmreject gmmup gprune gram gramlist
graphboundloop graphcut graphout graphrange graphsearchdelay gshmm gsnum h headmargin hgs hifreq
hipass hlist htkconf inactive input iwcache iwcd1 iwsp iwspentry iwsppenalty iwspword kanji lattice
lmp lmp2 lofreq logfile looktrellis lookuprange lopass lv lvscale m mapunk mbr mbr_weight mbr_wwer
module multigramout multipath n nlimit nlr no_ccd nocharconv noconfnet nocutsilence nocvn noenormal
nogram nographsearchdelay nolattice nolog nombr nomultigramout nopausesegment norawe norealtime
nosectioncheck nostrip notypecheck nousepower novtln noxmlescape nozmean nozmeanframe nrl oldtree
outcode outfile outprobout output palign pausemodels pausesegment penalty1 penalty2 plugindir
powerthres preemph proginterval progout quiet rawe realtime record rejectlong rejectshort reorder s
salign sb sectioncheck separatescore sepnum setting silfloor silhead siltail smpFreq smpPeriod sp
spdelay spdur spmargin spmodel spsegment ssalpha sscalc sscalclen ssfloor ssload tailmargin tmix
transp usepower userlm v version vtln w walign wb wed wlist wsil zc zmean zmeanframe
"""
_OWN = "rejection"
FLAGS = frozenset(f"-{name}" for name in (*_NAMES.split(), _OWN))

_ESCAPE = "(?!)" if os.name == "nt" else r"\\"  # on Windows it separates folders
_PIECE = re.compile(rf"""(\s+|#.*)|{_ESCAPE}(.?)|"([^"]*)"?|'([^']*)'?|(.)""")
_VARIABLE = re.compile(r"\$(?:\{([^{}$]*)\}|\(([^()$]*)\)|(\w+))", re.A)


class Option(NamedTuple):
    flag: str
    arguments: tuple[str, ...]
    place: str  # file and line
    folder: Path  # against which its paths are resolved

    def fault(self, message: str) -> EscutaError:
        return EscutaError(f"{self.place}: {self.flag} {message}")

    def words(self, count: int) -> tuple[str, ...]:
        if len(self.arguments) != count:
            raise self.fault(f"takes {count} argument(s), and has {len(self.arguments)}")
        return self.arguments

    def numbers(self, count: int) -> list[float]:
        try:
            if all(math.isfinite(float(word)) for word in self.words(count)):
                return [float(word) for word in self.arguments]
        except ValueError:
            pass
        raise self.fault(f"takes numbers, not {' '.join(self.arguments)[:40]!r}")

    def whole(self, low: int, high: int) -> int:
        if not (self.number.is_integer() and low <= self.number <= high):
            raise self.fault(f"takes a whole number from {low} to {high}")
        return int(self.number)

    @property
    def word(self) -> str:
        return self.words(1)[0]

    @property
    def number(self) -> float:
        return self.numbers(1)[0]

    @property
    def path(self) -> Path:
        return self.folder / self.word


@dataclass
class Jconf:
    """Options in order. It notes which were asked for, so that the others can be named."""

    options: list[Option] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    _asked: set[str] = field(default_factory=set)

    def every(self, *flags: str) -> list[Option]:
        self._asked.update(flags)
        return [option for option in self.options if option.flag in flags]

    def last(self, *flags: str) -> Option | None:
        return next(reversed(self.every(*flags)), None)

    def has(self, flag: str) -> bool:
        return bool([option.words(0) for option in self.every(flag)])

    def unused(self) -> list[str]:
        return list(dict.fromkeys(o.flag for o in self.options if o.flag not in self._asked))


def parse_arguments(arguments: Sequence[str]) -> Jconf:
    jconf = Jconf()
    _add(jconf, (("the command line", word) for word in arguments), Path())
    return jconf


def read_jconf(path: PathLike) -> Jconf:
    jconf = Jconf()
    _include(jconf, Path(path))
    return jconf


def quoted(text: str) -> str:
    """As one argument. Julius takes a backslash only outside quotes."""
    return '"' + text.replace('"', '"\\""') + '"'


def _include(jconf: Jconf, path: Path) -> None:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise EscutaError(f"{path}: a jconf file is limited to 1 MiB")
    jconf.files.append(path)
    _add(jconf, _words(path), path.parent)


def _words(path: Path) -> Iterator[tuple[str, str]]:
    # Comments are often in a Japanese encoding, and paths are only bytes.
    text = os.fsdecode(read_text(path, "latin-1").encode("latin-1")).removeprefix("\ufeff")
    number = 1
    for line in re.split(r"(?<!\\)\n", text):
        place, word = f"{path}:{number}", list[str]()
        for found in _PIECE.finditer(line.replace("\\\n", "")):
            if found[1] is None:
                word.append(found[found.lastindex or 0])
            elif any(word):
                yield place, _expanded("".join(word), place)
                word = []
        if any(word):
            yield place, _expanded("".join(word), place)
        number += 1 + line.count("\n")


def _expanded(word: str, place: str) -> str:
    def value(found: re.Match[str]) -> str:
        if (name := found[found.lastindex or 0]) not in os.environ:
            raise EscutaError(f"{place}: the environment has no variable {name[:40]!r}")
        return os.environ[name]

    return _VARIABLE.sub(value, word)


def _add(jconf: Jconf, words: Iterable[tuple[str, str]], folder: Path) -> None:
    groups: list[tuple[str, str, list[str]]] = []
    for place, word in words:
        if word in FLAGS:
            groups.append((place, word, []))
        elif groups and not re.match(r"--?[a-zA-Z]", word):
            groups[-1][2].append(word)
        else:
            near = "".join(f"; try {n}" for n in difflib.get_close_matches(word[:40], FLAGS, 1))
            raise EscutaError(f"{place}: {word[:40]!r} is not an option of Julius{near}")
    for place, flag, arguments in groups:
        option = Option(flag, tuple(arguments), place, folder)
        if flag != "-C":
            jconf.options.append(option)
        elif len(jconf.files) >= MAX_FILES:
            raise option.fault(f"would read over {MAX_FILES} files; does one include itself?")
        elif not os.path.exists(option.path):  # noqa: PTH110
            raise option.fault(f"{option.path}: no such file")
        else:
            _include(jconf, option.path)
