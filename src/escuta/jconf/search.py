"""Julius's options for its search as our decoder's, and ours as Julius's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from escuta.errors import EscutaError, log, some
from escuta.files import PathLike
from escuta.jconf.syntax import Jconf, Option, quoted, read_jconf
from escuta.options import DecoderOptions
from escuta.settings import read_toml

_STACK = ("-b2", "-sb", "-lookuprange", "-s", "-m")
_SINGLE = {
    "max_active": "-b",
    "beam": "-bs",
    "stack_width": "-b2",
    "stack_beam": "-sb",
    "sentences": "-n",
    "lookup_range": "-lookuprange",
    "stack_size": "-s",
    "max_expansions": "-m",
}
_PAIRED = {"-lmp": ("lm_weight", "word_penalty"), "-lmp2": ("lm_weight2", "word_penalty2")}
_OTHERS = ("top_gaussians", "right_context", "right_context_best")
# Where 0 means no limit to us, what Julius takes for that.
_NO_LIMIT = {
    "beam": -1,
    "stack_width": -1,
    "stack_beam": 1e6,
    "stack_size": 10**6,
    "max_expansions": 10**8,
}


def julius_arguments(settings: Mapping[str, Any]) -> list[list[str]]:
    """Each option as its flag and arguments."""
    known = {*_SINGLE, *_OTHERS, *(name for pair in _PAIRED.values() for name in pair)}
    if unknown := sorted(settings.keys() - known):
        raise EscutaError(f"Julius has no option like {unknown[0]}")
    lines: list[list[Any]] = []
    if "top_gaussians" in settings:  # -tmix does nothing unless Gaussians are pruned
        top = settings["top_gaussians"]
        lines.append(["-gprune", "safe", "-tmix", top] if top else ["-gprune", "none"])
    if settings.keys() & set(_OTHERS[1:]):
        if (mode := settings.get("right_context", "best")) == "exact":
            raise EscutaError("Julius has no exact right context in pass 1")
        lines.append(["-iwcd1", mode, *[settings.get("right_context_best", 3)] * (mode == "best")])
    for flag, pair in _PAIRED.items():
        if given := [settings[name] for name in pair if name in settings]:
            if len(given) == 1:
                raise EscutaError(f"Julius sets {pair[0]} and {pair[1]} together; give both")
            lines.append([flag, *given])
    for name, flag in _SINGLE.items():
        if name in settings:
            lines.append([flag, settings[name] or _NO_LIMIT.get(name, 0)])
    return [[str(item) for item in line] for line in lines]


def jconf_text(base: Path, settings: Mapping[str, Any]) -> str:
    """A jconf that reads `base` and then overrides it."""
    lines = [["-C", quoted(base.as_posix())], *julius_arguments(settings)]
    return "".join(" ".join(line) + "\n" for line in lines)


def decoder_settings(jconf: Jconf, grammar: bool = False) -> dict[str, Any]:
    """Only what the jconf sets. Any option of Julius's second pass selects the stack search."""
    settings: dict[str, Any] = {}

    def take(option: Option, **values: Any) -> None:
        DecoderOptions().updated(values, f"{option.place}: {option.flag}")
        settings.update(values)

    for name, flag in _SINGLE.items():
        if option := jconf.last(flag):
            if option.number < 0 and name == "max_active":  # Julius then chooses, and so do we
                continue
            take(option, **{name: max(option.number, 0)})
    for (flag, pair), own in zip(_PAIRED.items(), ("-penalty1", "-penalty2"), strict=True):
        if grammar and (option := jconf.last(own)):
            take(option, **{pair[1]: option.number})
        elif not grammar and (option := jconf.last(flag)):
            take(option, **dict(zip(pair, option.numbers(2), strict=True)))
    if option := jconf.last("-iwcd1"):
        mode, *count = option.words(1 + (option.arguments[:1] == ("best",)))
        if mode not in ("best", "max", "avg"):
            raise option.fault("takes max, avg or best N")
        take(option, right_context=mode)
        if count:
            take(option, right_context_best=option._replace(arguments=tuple(count)).number)
    if option := jconf.last("-gprune"):
        if option.word not in ("none", "default", "safe", "heuristic", "beam"):
            raise option.fault("takes none, default, safe, heuristic or beam")
        if option.word in ("none", "default"):
            take(option, top_gaussians=0)
        else:
            top = jconf.last("-tmix")
            take(top or option, top_gaussians=top.number if top else 2)
    if grammar and (option := jconf.last("-rejection")):
        take(option, rejection=option.number)
    if jconf.has("-1pass"):
        settings["second_pass"] = "none"
    elif jconf.every(*_STACK):
        settings["second_pass"] = "stack"
    return settings


def read_settings(path: PathLike) -> dict[str, Any]:
    """Decoder options from a TOML file or, if it is named .jconf, from that."""
    if Path(path).suffix.lower() != ".jconf":
        return read_toml(path)
    settings = decoder_settings(jconf := read_jconf(path))
    if unused := jconf.unused():
        log.warning(f"{path}: only the search's options are taken, not {some(unused, 200)}")
    return settings
