"""Options as frozen dataclasses whose fields state their meaning and limits once.

The command line, config files, the tables in the docs and the tuner all read these fields.
"""

import dataclasses
import difflib
import math
import tomllib
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from escuta.errors import EscutaError
from escuta.files import PathLike, read_text


def option(default: Any, doc: str, low: float = 0, high: float = math.inf, **notes: str) -> Any:
    return dataclasses.field(
        default=default, metadata={"doc": doc, "low": low, "high": high, **notes}
    )


def choices(field: dataclasses.Field[Any]) -> tuple[str, ...]:
    return typing.get_args(field.type) if typing.get_origin(field.type) is Literal else ()


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    def updated(self, values: Mapping[str, Any], source: PathLike | None = None) -> Self:
        """A copy with `values` set. Errors name `source`, where the values came from."""
        names = [field.name for field in dataclasses.fields(self)]
        values = {name.replace("-", "_"): value for name, value in values.items()}
        try:
            for name in values.keys() - set(names):
                near = difflib.get_close_matches(name, names, 1) or names
                raise EscutaError(f"there is no option {name!r}; try {', '.join(near)}")
            return dataclasses.replace(self, **values)
        except EscutaError as error:
            raise EscutaError(f"{source}: {error}" if source else str(error)) from None


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    if allowed := choices(field):
        if value in allowed:
            return value
        expected = "one of " + ", ".join(allowed)
    elif field.type is bool:
        if isinstance(value, bool):
            return value
        expected = "true or false"
    else:
        low, high = field.metadata["low"], field.metadata["high"]
        number = hasattr(value, "__float__") and not isinstance(value, bool)
        if number and low <= value <= high and (field.type is float or value % 1 == 0):
            return float(value) if field.type is float else int(value)
        kind = "a number" if field.type is float else "a whole number"
        expected = f"{kind} from {low:g}" + (f" to {high:g}" if high < math.inf else " up")
    raise EscutaError(f"{field.name} is {value!r}, but must be {expected}")


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EscutaError(f"{path}: not valid TOML: {error}") from None
