"""HTK's configuration files, and the front end that they describe."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from escuta.errors import EscutaError, log, some
from escuta.features.htk_file import Kind
from escuta.files import read_lines
from escuta.model import Model
from escuta.options import FeatureOptions
from escuta.transcript.htk_names import unquoted

MAX_INCLUDES = 16
HTK_CONFIG = "htk_config"
"""Under this key, an imported model's record of training has its front end in HTK's terms."""

_SETTING = re.compile(r"""(?:(\w+)\s*:\s*)?(\w+)\s*=\s*("[^"]*"|'[^']*'|\S+)\s*(?:#.*)?""")
_INCLUDE = re.compile(r"""#\s*include\s+("[^"]+"|\S+)""")
_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)
DEFAULTS: dict[str, Any] = {
    "SOURCERATE": 0.0,
    "TARGETRATE": 0.0,
    "WINDOWSIZE": 256000.0,
    "ZMEANSOURCE": False,
    "PREEMCOEF": 0.97,
    "USEHAMMING": True,
    "USEPOWER": False,
    "NUMCHANS": 20,
    "LOFREQ": -1.0,
    "HIFREQ": -1.0,
    "NUMCEPS": 12,
    "CEPLIFTER": 22,
    "CEPSCALE": 1.0,
    "RAWENERGY": True,
    "ENORMALISE": True,
    "ESCALE": 0.1,
    "SILFLOOR": 50.0,
    "DELTAWINDOW": 2,
    "ACCWINDOW": 2,
    "THIRDWINDOW": 2,
    "SIMPLEDIFFS": False,
}
"""HTK's own, for all that is reproduced."""

_FIXED = {"WARPFREQ": 1.0, "DOUBLEFFT": False, "V1COMPAT": False, "HIGHDIFF": False}
_REFUSED = ("MATTRANFN", "VARSCALEFN", "VARSCALEDIR", "CMEANDIR", "SIDEXFORMMASK", "VQTABLE")
_NOT_REPRODUCED = ("ADDDITHER", "USESILDET")
_WINDOWS = ("DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW")


class FrontEnd(NamedTuple):
    options: FeatureOptions
    projection: np.ndarray | None  # None for the usual deltas and accelerations
    config: dict[str, Any]  # as HTK names and measures them, with TARGETKIND


def read_config(path: Path, encoding: str = "utf-8") -> dict[str, Any]:
    """The settings of the front end; those for other parts of HTK are passed over."""
    general: dict[str, Any] = {}
    own: dict[str, Any] = {}
    files = [path]

    def read(path: Path) -> None:
        for number, line in read_lines(path, encoding):
            place = f"{path}:{number}"
            if included := _INCLUDE.match(line):
                files.append(path.parent / included[1].strip('"'))
                if len(files) > MAX_INCLUDES + 1 or not files[-1].is_file():
                    raise EscutaError(f"{place}: not a file, or more than {MAX_INCLUDES} #includes")
                read(files[-1])
            elif found := _SETTING.fullmatch(line):
                module, name = (found[1] or "").upper(), found[2].upper()
                if module in ("", "HPARM", "HWAVE"):
                    (own if module else general).update(_setting(name, unquoted(found[3]), place))
            elif not line.startswith("#"):
                raise EscutaError(f"{place}: expected NAME = VALUE, not {line[:40]!r}")

    read(path)
    return general | own


def _setting(name: str, text: str, place: str) -> dict[str, Any]:
    if name in _NOT_REPRODUCED and text.strip("0.") not in ("", "F", "FALSE"):
        log.warning(f"{place}: {name} is ignored")
    if name == "TARGETKIND":
        if not (kind := Kind.parse(text)):
            raise EscutaError(f"{place}: {text[:40]!r} is not a parameter kind")
        return {name: str(kind)}
    if name in _REFUSED or (name in _FIXED and _value(name, text, place) != _FIXED[name]):
        raise EscutaError(f"{place}: {name} = {text[:40]} is not supported")
    return {name: _value(name, text, place)} if name in DEFAULTS else {}


def _value(name: str, text: str, place: str) -> Any:
    kind = type((DEFAULTS | _FIXED)[name])
    try:
        if kind is bool:
            return {"T": True, "TRUE": True, "F": False, "FALSE": False}[text.upper()]
        if abs(value := float(text)) < 1e9 and kind(value) == value:
            return kind(value)
    except KeyError, ValueError:
        pass
    expected = {bool: "T or F", int: "a whole number", float: "a number"}[kind]
    raise EscutaError(f"{place}: {name} is {text[:40]!r}, but must be {expected}")


def config_text(config: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        return "FT"[value] if isinstance(value, bool) else str(value)

    return "".join(f"{name} = {shown(value)}\n" for name, value in config.items())


def front_end(given: Mapping[str, Any], kind: Kind, size: int, source: object) -> FrontEnd:
    """The model files give the kind and the size of a vector; `source` is named in errors."""
    try:
        return _front_end(given, kind, size)
    except EscutaError as error:
        raise EscutaError(f"{source}: {error}") from None


def _front_end(given: Mapping[str, Any], kind: Kind, size: int) -> FrontEnd:
    has_term = kind.has("E") or kind.has("0")
    _check_kind(kind, Kind.parse(given.get("TARGETKIND", "")))
    static, rest = divmod(size + kind.has("N"), kind.blocks)
    if rest or given.get("NUMCEPS", static - has_term) != static - has_term:
        raise EscutaError(f"the model's {size} values are not {kind} with this NUMCEPS")
    c = {**DEFAULTS, **given, "TARGETKIND": str(kind), "NUMCEPS": static - has_term}
    if not c["SOURCERATE"]:
        log.warning("No SOURCERATE is given, so the model is taken to be for 16 kHz audio.")
    period = c["SOURCERATE"] = c["SOURCERATE"] or 625.0
    if period < 1 or c["TARGETRATE"] <= 0:
        raise EscutaError("SOURCERATE and TARGETRATE must be periods, in units of 100 ns")
    # Users round the period, as to 227 for 44.1 kHz.
    rate = next((r for r in _RATES if abs(1e7 / r - period) < 1), round(1e7 / period))
    options = FeatureOptions(
        sample_rate=rate,
        window_ms=1000 * int(c["WINDOWSIZE"] / period) / max(rate, 1),
        shift_ms=1000 * int(c["TARGETRATE"] / period) / max(rate, 1),
        filters=c["NUMCHANS"],
        low_hz=max(c["LOFREQ"], 0),
        high_hz=c["HIFREQ"] if c["HIFREQ"] > 0 else rate / 2,
        cepstra=c["NUMCEPS"],
        energy="c0" if not kind.has("E") else "log" if c["RAWENERGY"] else "windowed",
        mean_by="utterance" if kind.has("Z") else "none",
        mean_of="all",
        spectrum="power" if c["USEPOWER"] else "magnitude",
        preemphasis=c["PREEMCOEF"],
        lifter=c["CEPLIFTER"],
        hamming=c["USEHAMMING"],
        remove_dc=c["ZMEANSOURCE"],
        peak_scale=c["ESCALE"] if kind.has("E") and c["ENORMALISE"] else 0,
        peak_range_db=c["SILFLOOR"],
        like_htk=True,
    )
    return FrontEnd(options, projection(c, kind), c)


def _check_kind(kind: Kind, configured: Kind | None) -> None:
    has_term = kind.has("E") or kind.has("0")
    if kind.base != "MFCC" or kind.has("V"):
        raise EscutaError(f"the model's features, {kind}, are not supported; only MFCC is")
    if kind.has("E") and kind.has("0"):
        raise EscutaError(f"{kind}, with both _E and _0, is not supported")
    orders = [kind.has(letter) for letter in "DAT"]
    if orders != sorted(orders, reverse=True) or (kind.has("N") and not (has_term and orders[0])):
        raise EscutaError(f"{kind} is not a kind that HTK can compute")
    # HTK adds the rest as it loads a file, so a config for HCopy may lack it.
    if configured and (
        configured.base != kind.base
        or (has_term and not kind.qualifiers & configured.qualifiers & {"E", "0"})
    ):
        raise EscutaError(f"TARGETKIND is {configured}, but the model is for {kind}")


def projection(config: Mapping[str, Any], kind: Kind) -> np.ndarray | None:
    """The matrix that takes spliced cepstra to vectors of `kind`."""
    windows = [config[name] for name in _WINDOWS[: kind.blocks - 1]]
    if bad := [name for name, w in zip(_WINDOWS, windows, strict=False) if not 1 <= w <= 10]:
        raise EscutaError(f"{some(bad)} must be from 1 to 10")
    static = np.diag(
        [config["CEPSCALE"]] * config["NUMCEPS"] + [1 if kind.has("E") else config["CEPSCALE"]]
    )
    if not (kind.has("E") or kind.has("0")):
        static = static[:-1]
    plain = np.array_equal(static, np.eye(config["NUMCEPS"] + 1)) and not kind.has("N")
    if plain and windows == [2, 2] and not config["SIMPLEDIFFS"]:
        return None
    taps = [np.ones(1)]
    for window in windows:
        slope = np.arange(-window, window + 1.0)
        if config["SIMPLEDIFFS"]:
            slope[1:-1] = 0
        taps.append(np.convolve(taps[-1], slope / (slope @ slope)))
    blocks = [np.kron(np.pad(own, sum(windows) - len(own) // 2), static) for own in taps]
    blocks[0] = blocks[0][:-1] if kind.has("N") else blocks[0]
    return np.concatenate(blocks, dtype=np.float32)


def htk_settings(model: Model) -> dict[str, Any] | None:
    """A model's front end in HTK's terms; None if HTK has none like it."""
    stored = model.training.get(HTK_CONFIG)
    if stored is None:
        return config_for(model.features) if model.projection is None else None
    place = f"the model's {HTK_CONFIG}"
    if not isinstance(stored, dict) or stored.keys() != {"TARGETKIND", *DEFAULTS}:
        raise EscutaError(f"{place} is damaged")
    return {name: _setting(name, str(value), place)[name] for name, value in stored.items()}


def config_for(options: FeatureOptions) -> dict[str, Any]:
    """What comes closest in HTK to one of our front ends, with the usual dynamics."""
    period = 1e7 / options.sample_rate
    letters = "DA" + "0E"[options.energy != "c0"] + "Z" * (options.mean_by != "none")
    return {"TARGETKIND": str(Kind("MFCC", frozenset(letters))), **DEFAULTS} | {
        "SOURCERATE": period,
        "TARGETRATE": float(math.ceil(options.shift * period)),
        "WINDOWSIZE": float(math.ceil(options.window * period)),
        "ZMEANSOURCE": options.remove_dc,
        "PREEMCOEF": options.preemphasis,
        "USEHAMMING": options.hamming,
        "USEPOWER": options.spectrum == "power",
        "NUMCHANS": options.filters,
        "LOFREQ": options.low_hz,
        "HIFREQ": options.top_hz,
        "NUMCEPS": options.cepstra,
        "CEPLIFTER": options.lifter,
        "RAWENERGY": options.energy != "windowed",
        "ENORMALISE": bool(options.peak_scale),
        "ESCALE": options.peak_scale or DEFAULTS["ESCALE"],
        "SILFLOOR": options.peak_range_db,
    }
