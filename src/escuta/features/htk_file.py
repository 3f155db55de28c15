"""HTK's parameter kinds and feature files."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from escuta.errors import EscutaError
from escuta.features.mfcc import Cepstra, decibels_a_nat
from escuta.files import PathLike, replacing
from escuta.options import LN_10, FeatureOptions

SUFFIXES = (".mfc", ".mfcc")

_BASES = (
    *("WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC"),
    *("MFCC", "FBANK", "MELSPEC", "USER", "DISCRETE", "PLP"),
)
_QUALIFIERS = "ENDACZK0VT"  # in the order of their bits, from 64 up
_HEADER = struct.Struct(">iihH")  # frames, period in 100 ns, bytes a frame, kind
_CHECKSUM_MODULUS = 36897
_LOUDEST_DB = 90.0


class Kind(NamedTuple):
    """Such as MFCC_0_D_A_Z."""

    base: str
    qualifiers: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> Kind | None:
        base, *qualifiers = text.upper().split("_")
        known = base in _BASES and set(qualifiers) <= set(_QUALIFIERS)
        return cls(base, frozenset(qualifiers)) if known else None

    def has(self, letter: str) -> bool:
        return letter in self.qualifiers

    def without(self, letters: str) -> Kind:
        return Kind(self.base, self.qualifiers - set(letters))

    @property
    def blocks(self) -> int:
        """The static values, and each order of their differences."""
        return 1 + sum(map(self.has, "DAT"))

    def __str__(self) -> str:
        return "_".join([self.base, *filter(self.has, "E0DATNZVCK")])


class Parameters(NamedTuple):
    values: np.ndarray  # (frames, size)
    kind: Kind
    period: int  # in units of 100 ns


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_parameters(path: PathLike) -> Parameters:
    """Plain or compressed, in HTK's usual big-endian order. Any checksum is verified."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise EscutaError(f"{path}: {error.strerror}") from None
    frames, period, width, code = _HEADER.unpack_from(data.ljust(_HEADER.size, b"\0"))
    qualifiers = frozenset(q for bit, q in enumerate(_QUALIFIERS) if code & 64 << bit)
    step = 2 if "C" in qualifiers else 4
    if min(frames, period, width) <= 0 or code % 64 >= len(_BASES):
        raise EscutaError(f"{path}: not an HTK feature file in big-endian order")
    kind, end = Kind(_BASES[code % 64], qualifiers), _HEADER.size + frames * width
    if kind.base in ("WAVEFORM", "IREFC", "DISCRETE") or kind.has("V") or width % step:
        raise EscutaError(f"{path}: {kind} in frames of {width} bytes is not supported")
    if len(data) != end + 2 * kind.has("K") or (kind.has("C") and frames <= 4):
        raise EscutaError(
            f"{path}: truncated or damaged: its header lists {frames} frames of {width} bytes, "
            f"and it has {len(data)} bytes"
        )
    body = data[_HEADER.size : end]
    if kind.has("K") and int.from_bytes(body) % _CHECKSUM_MODULUS != int.from_bytes(data[end:]):
        raise EscutaError(f"{path}: damaged: its checksum is wrong")
    with np.errstate(all="ignore"):
        if kind.has("C"):  # the room of four frames holds each column's scale and offset
            scale, offset = np.frombuffer(body, ">f4", width).reshape(2, -1)
            values = (
                np.frombuffer(body[4 * width :], ">i2").reshape(frames - 4, -1) + offset
            ) / scale
        else:
            values = np.frombuffer(body, ">f4").reshape(frames, -1)
        if not np.abs(values).max() < 1e11:
            raise EscutaError(f"{path}: some values are NaN or infinite")
    return Parameters(values.astype(np.float32), kind.without("CK"), period)


def write_parameters(path: PathLike, parameters: Parameters) -> None:
    values, kind, period = parameters
    code = _BASES.index(kind.base) + sum(64 << _QUALIFIERS.index(q) for q in kind.qualifiers)
    with replacing(path) as stream:
        stream.write(_HEADER.pack(len(values), period, 4 * values.shape[1], code))
        stream.write(values.astype(">f4").tobytes())


def frame_period(options: FeatureOptions) -> int:
    return round(1e7 * options.shift / options.sample_rate)


def read_cepstra(path: PathLike, options: FeatureOptions) -> Cepstra:
    """The static part of a file, in place of what `options` would compute from its audio."""
    values, kind, period = read_parameters(path)
    term, size = "0" if options.energy == "c0" else "E", options.cepstra + 1
    wanted = Kind("MFCC", frozenset(term))
    statics = kind.without("DAT" if options.mean_by == "none" else "DATZ")
    if statics != wanted or values.shape[1] != size * kind.blocks:
        raise EscutaError(
            f"{path}: it has {values.shape[1]} values of {kind}, and the model needs the {size} "
            f"of {wanted}, with or without their differences"
        )
    if abs(period / frame_period(options) - 1) > 0.01:
        raise EscutaError(
            f"{path}: its frames are {period / 1e4:g} ms apart, and the model's "
            f"{options.shift_ms:g} ms"
        )
    values = values[:, :size].copy()
    if options.peak_scale and values[:, -1].max() < 1.01:  # scaled already; it will be again
        values[:, -1] /= options.peak_scale
    # c0 is √(2 / filters) times the sum of the filters' logs.
    unit = decibels_a_nat(options) / (2 * options.filters) ** 0.5 if term == "0" else 10 / LN_10
    level = _LOUDEST_DB + unit * (values[:, -1] - values[:, -1].max())
    # For digital silence HTK writes a log energy of -1e10, or cepstra that are all alike.
    silent = (level < -1000) | ~values.any(axis=1)
    return Cepstra(values, np.where(silent, np.float32(-np.inf), level))
