"""Reading HTK's text model files, with their macros."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from escuta.errors import EscutaError
from escuta.features.htk_file import Kind
from escuta.files import read_text
from escuta.transcript.htk_names import unquoted

MAX_STATES = 64  # emitting, of one model
MAX_DIMENSIONS = 260
MAX_VALUES = 80_000_000  # means of all states' Gaussians, with shared ones counted each time

_LEAST_WEIGHT = 1e-5  # HTK skips a lighter Gaussian
_TOKEN = re.compile(r"\s*(<[^<>\s]{1,64}>|~[a-zA-Z]|[^\s<]{1,64}|<|\Z)")
_MACRO_NAME = re.compile(r"""\s*("(?:[^"\\\n]|\\.){1,1024}"|[^\s<"]\S{0,1023})""")
_NUMBERS = re.compile(r"[^<~]*")
_BINARY = re.compile(rb"\AJBINHMM|:[\x00-\x08\x0e-\x1f]")
_REFUSED = {
    name: what
    for what, names in {
        "full covariances": "<FULLC> <LLTC> <XFORMC> <INVCOVAR> <LLTCOVAR> <XFORM> ~i ~c ~x",
        "inverse variances": "<INVDIAGC>",
        "tied-mixture pools": "<TMIX>",
        "discrete distributions": "<DPROB>",
        "duration models": "<POISSOND> <GAMMAD> <RELD> <GEND> <DURATION> ~d",
        "transforms": "<INPUTXFORM> <PARENTXFORM> <PROJSIZE> ~a ~j ~f ~g ~y",
        "regression classes": "~r ~b",
        "multi-space distributions": "<MSDINFO>",
        "neural networks": "~l ~n",
    }.items()
    for name in names.split()
}


class Gaussian(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


State = list[tuple[float, Gaussian]]


class Hmm(NamedTuple):
    states: tuple[int, ...]  # in `Definitions.states`
    transitions: np.ndarray
    place: str  # file and line


@dataclass
class Definitions:
    kind: Kind | None = None
    size: int = 0
    states: list[State] = field(default_factory=list)
    macros: dict[str, dict[str, Any]] = field(default_factory=dict)  # by "~h" and the like
    values: int = 0

    @property
    def hmms(self) -> dict[str, Hmm]:
        return self.macros.get("~h", {})


def read_definitions(paths: Sequence[Path], encoding: str = "utf-8") -> Definitions:
    """A macro must come before its use, in the same file or an earlier one."""
    found = Definitions()
    for path in paths:
        _Parser(path, _text(path, encoding), found, encoding).read()
    if not found.hmms:
        raise EscutaError(f"{paths[-1]}: it defines no HMM")
    if found.kind is None:
        raise EscutaError(
            f"{paths[0]}: no parameter kind such as <MFCC_0_D_A>; is `macros` missing?"
        )
    return found


def _text(path: Path, encoding: str) -> str:
    try:
        return read_text(path, encoding)
    except EscutaError:
        if path.is_file() and path.suffix != ".gz":
            with path.open("rb") as stream:
                if _BINARY.search(head := stream.read(4096)) and b"<\0" not in head:
                    raise EscutaError(
                        f"{path}: a binary model; give the text form, which HHEd writes without "
                        "-B, and from which mkbinhmm makes Julius's"
                    ) from None
        raise


class _Parser:
    """Recursive descent over the grammar of the HTK Book; `token` is the next one to take."""

    def __init__(self, path: Path, text: str, found: Definitions, encoding: str) -> None:
        self._path, self._text, self._found, self._encoding = path, text, found, encoding
        self._counted, self._line = 0, 1
        self._move(0)

    def read(self) -> None:
        bodies: dict[str, Callable[[], Any]] = {
            "~h": self._hmm,
            "~s": self._state,
            "~m": self._gaussian,
            "~u": self._mean,
            "~v": self._variance,
            "~t": self._transitions,
            "~w": self._stream_weight,
        }
        while self.token:
            if self._take("~o"):
                self._options()
                continue
            place, sort = self._place(), self.token
            if sort == "<BEGINHMM>":  # a file of one model, named for it
                sort, name = "~h", self._path.name
            elif sort in bodies:
                name = self._name()
            else:
                raise self._expected("a macro such as ~h")
            if name in (known := self._found.macros.setdefault(sort, {})):
                raise EscutaError(f"{place}: {sort} {name!r} is defined twice")
            known[name] = bodies[sort]()

    def _move(self, at: int) -> None:
        found = _TOKEN.match(self._text, at)
        assert found is not None
        self._start, self._end = found.span(1)
        self.token = found[1].lower() if found[1][:1] == "~" else found[1].upper()

    def _place(self) -> str:
        self._line += self._text.count("\n", self._counted, self._start)
        self._counted = self._start
        return f"{self._path}:{self._line}"

    def _fault(self, message: str) -> EscutaError:
        return EscutaError(f"{self._place()}: {message}")

    def _expected(self, what: str) -> EscutaError:
        if self.token in _REFUSED:
            return self._fault(f"{_REFUSED[self.token]} ({self.token}) are not supported")
        seen = self._text[self._start : self._end]
        return self._fault(
            f"expected {what}, " + (f"not {seen!r}" if seen else "but the file ends")
        )

    def _take(self, token: str) -> bool:
        if found := self.token == token:
            self._move(self._end)
        return found

    def _require(self, token: str) -> None:
        if not self._take(token):
            raise self._expected(token)

    def _name(self) -> str:
        """The name that follows the present token."""
        if not (found := _MACRO_NAME.match(self._text, self._end)):
            raise self._fault(f"{self.token} needs a name")
        self._move(found.end())
        return unquoted(found[1], self._encoding)

    def _shared(self, sort: str) -> Any:
        """What the macro that comes next stands for; None if no such macro comes."""
        if self.token != sort:
            return None
        place, name = self._place(), self._name()
        if name not in (known := self._found.macros.get(sort, {})):
            raise EscutaError(f"{place}: {sort} {name!r} is used before it is defined")
        return known[name]

    def _whole(self, what: str, low: int, high: int) -> int:
        if not (self.token.isdecimal() and low <= (value := int(self.token)) <= high):
            raise self._expected(
                f"{what} " + (f"from {low} to {high}" if low < high else f"of {low}")
            )
        self._move(self._end)
        return value

    def _numbers(self, count: int, what: str, low: float = -1e10) -> np.ndarray:
        found = _NUMBERS.match(self._text, self._start)
        assert found is not None
        if len(fields := found[0].split(maxsplit=count)) != count:
            seen = "more" if len(fields) > count else len(fields)
            raise self._fault(f"expected {count} number(s) for {what}, and found {seen}")
        try:
            values = np.array(fields, float)
        except ValueError as error:
            raise self._fault(f"in {what}: {str(error)[:80]}") from None
        if not low <= values.min() <= values.max() <= 1e10:
            raise self._fault(f"{what} must lie between {low:g} and 1e10")
        self._move(found.end())
        return values

    def _size(self) -> None:
        known = self._found.size
        self._found.size = self._whole("a vector size", known or 1, known or MAX_DIMENSIONS)

    def _options(self) -> int:
        """Returns any <NUMSTATES> that is among them."""
        states = 0
        while True:
            if self._take("<VECSIZE>"):
                self._size()
            elif self._take("<STREAMINFO>"):
                if self.token.isdecimal() and int(self.token) > 1:
                    raise self._fault("several streams (<STREAMINFO>) are not supported")
                self._whole("a number of streams", 1, 1)
                self._size()
            elif self._take("<NUMSTATES>"):
                states = self._whole("a number of states", 3, MAX_STATES + 2)
            elif self.token == "<HMMSETID>":
                self._name()
            elif self.token[:1] == "<" and (kind := Kind.parse(self.token[1:-1])):
                if self._found.kind not in (None, kind := kind.without("CK")):
                    raise self._fault(f"the kind is {kind} here, and {self._found.kind} before")
                self._found.kind = kind
                self._move(self._end)
            elif not (self._take("<NULLD>") or self._take("<DIAGC>")):
                return states

    def _hmm(self) -> Hmm:
        place = self._place()
        self._require("<BEGINHMM>")
        if not (size := self._options()):
            raise self._expected("<NUMSTATES>")
        states: dict[int, int] = {}
        while len(states) < size - 2:
            self._require("<STATE>")
            if (number := self._whole("a state's number", 2, size - 1)) in states:
                raise self._fault(f"state {number} is defined twice")
            states[number] = self._state()
        if len(transitions := self._transitions()) != size:
            raise EscutaError(f"{place}: {size} states, with transitions for {len(transitions)}")
        self._require("<ENDHMM>")
        return Hmm(tuple(states[number] for number in sorted(states)), transitions, place)

    def _state(self) -> int:
        if (shared := self._shared("~s")) is not None:
            return shared
        most = self._whole("a number of Gaussians", 1, 32767) if self._take("<NUMMIXES>") else 1
        if self.token in ("<SWEIGHTS>", "~w"):
            self._stream_weight()
        if self._take("<STREAM>"):
            self._whole("a stream's number", 1, 1)
        mixture = {} if self.token == "<MIXTURE>" else {1: (1.0, self._gaussian())}
        while self._take("<MIXTURE>"):
            if (number := self._whole("a Gaussian's number", 1, most)) in mixture:
                raise self._fault(f"Gaussian {number} is defined twice")
            mixture[number] = float(self._numbers(1, "a weight", 0)[0]), self._gaussian()
        state = [(weight, g) for weight, g in mixture.values() if weight >= _LEAST_WEIGHT]
        if not state:
            raise self._fault("the state that ends here has no Gaussian with any weight")
        self._found.values += len(state) * self._found.size
        if self._found.values > MAX_VALUES:
            raise self._fault(f"the limit is {MAX_VALUES // self._found.size} Gaussians")
        self._found.states.append(state)
        return len(self._found.states) - 1

    def _stream_weight(self) -> bool:
        if self._shared("~w") is None:
            self._require("<SWEIGHTS>")
            self._whole("a number of streams", 1, 1)
            place = self._place()
            if self._numbers(1, "a stream's weight")[0] != 1:
                raise EscutaError(f"{place}: stream weights (<SWEIGHTS>) are not supported")
        return True

    def _gaussian(self) -> Gaussian:
        if self._take("<RCLASS>"):
            self._whole("a class", 0, 32767)
        if (shared := self._shared("~m")) is not None:
            return shared
        gaussian = Gaussian(self._mean(), self._variance())
        if self._take("<GCONST>"):  # it follows from the variances
            self._numbers(1, "<GCONST>")
        return gaussian

    def _mean(self) -> np.ndarray:
        return self._vector("~u", "<MEAN>", -1e10)

    def _variance(self) -> np.ndarray:
        return self._vector("~v", "<VARIANCE>", 1e-20)

    def _vector(self, sort: str, keyword: str, low: float) -> np.ndarray:
        if (shared := self._shared(sort)) is not None:
            return shared
        self._require(keyword)
        self._size()
        return self._numbers(self._found.size, keyword, low).astype(np.float32)

    def _transitions(self) -> np.ndarray:
        if (shared := self._shared("~t")) is not None:
            return shared
        place = self._place()
        self._require("<TRANSP>")
        size = self._whole("a number of states", 3, MAX_STATES + 2)
        matrix = self._numbers(size * size, "<TRANSP>", 0).reshape(size, size)
        matrix[-1] = 0
        for row in np.flatnonzero(np.abs(matrix[:-1].sum(axis=1) - 1) > 0.01):
            raise EscutaError(f"{place}: row {row + 1} of the transitions does not sum to 1")
        return matrix.clip(max=1)
