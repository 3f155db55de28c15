"""Flags that several commands share, and flags made from the fields of options."""

import dataclasses
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from escuta.settings import Settings

Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, help="Threads; by default all cores.")]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on a Dask cluster: its scheduler's address or file."),
]
Encoding = Annotated[str, Option(help="Encoding of the text files.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Channel = Annotated[int | None, Option(min=1, help="Use only this audio channel, counted from 1.")]
SpeakerFrom = Annotated[
    Literal["folder", "prefix", "file"] | None,
    Option(help="What tells speakers apart, in place of the corpus's own rule."),
]
ModelFolder = Annotated[
    Path | None, Option("--model", "-m", help="Model folder; by default the bundled English one.")
]
Arpa = Annotated[Path | None, Option("--lm", help="Language model, ARPA or binary.")]
LexiconFile = Annotated[Path | None, Option("--lexicon", help="Pronunciation dictionary.")]
Corrections = Annotated[
    Path | None, Option("--lexicon", help="Pronunciations that correct or extend the model's.")
]
Guesses = Annotated[Path | None, Option(help="Write guessed pronunciations here, as a lexicon.")]
Language = Annotated[str | None, Option(help="Language of the text, such as en or pt-BR.")]

Command = Callable[..., None]


def flags_for(*groups: type[Settings] | Command) -> Callable[[Command], Command]:
    """Give a command a flag for each field or parameter; they arrive in its `**settings`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [parameter for group in groups for parameter in _parameters(group)]
        command.__signature__ = signature.replace(parameters=named + added)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in named + added}
        return command

    return decorate


def _parameters(group: type[Settings] | Command) -> list[inspect.Parameter]:
    if isinstance(group, type):
        return [_parameter(field) for field in dataclasses.fields(group)]
    return [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(group).parameters.values()]


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    julius = f" (Julius: -{field.metadata['julius']})" if "julius" in field.metadata else ""
    flag = Option(help=f"{field.metadata['doc']}{julius}.  [default: {field.default}]")
    annotation = Annotated[field.type | None, flag]  # type: ignore[name-defined]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def given(settings: dict[str, Any], kind: type[Settings] | None = None) -> dict[str, Any]:
    """The flags that were set; with `kind`, only those that are its fields."""
    names = [field.name for field in dataclasses.fields(kind)] if kind else settings
    return {name: settings[name] for name in names if settings[name] not in (None, [])}
