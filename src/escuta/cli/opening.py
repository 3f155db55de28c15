"""The flags with which every command that decodes opens its recogniser."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from escuta.cli import flags
from escuta.cli.console import deliver, protect_inputs
from escuta.errors import log
from escuta.files import read_lines
from escuta.options import DecoderOptions
lazy from escuta.model import Model
lazy from escuta.recognizer import Recognizer

_ENTRIES = "a file with one on each line, or else the entry itself; may be repeated"


def recognizer_flags(
    model: flags.ModelFolder = None,
    language: Annotated[str | None, Option(help="Refuse a model for any other language.")] = None,
    lm: flags.Arpa = None,
    lm_text: Annotated[Path | None, Option(help="Estimate the language model from this.")] = None,
    lexicon: flags.Corrections = None,
    grammar: Annotated[
        Path | None, Option(help="Recognise only this: JSGF, Julius's .grammar, or phrases.")
    ] = None,
    add_words: Annotated[list[str] | None, Option(help=f"Words to add: {_ENTRIES}.")] = None,
    boost: Annotated[list[str] | None, Option(help=f"Phrases to favour: {_ENTRIES}.")] = None,
    guesses: flags.Guesses = None,
    preset: Annotated[
        Literal["fast", "default", "accurate"] | None, Option(help="Trade speed for accuracy.")
    ] = None,
    config: Annotated[Path | None, Option(help="Decoder options: a TOML file or a .jconf.")] = None,
) -> None:
    """Only its signature is used."""


def input_files(settings: dict[str, Any]) -> list[Path | None]:
    lists = [
        Path(v) for name in ("add_words", "boost") for v in settings[name] or () if _is_file(v)
    ]
    return [settings[name] for name in ("lm", "lm_text", "lexicon", "grammar", "config")] + lists


def open_recognizer(settings: dict[str, Any], encoding: str, **more: Any) -> Recognizer:
    names = ["model", "language", "lm", "lm_text", "lexicon", "grammar", "preset", "config"]
    names += [field.name for field in dataclasses.fields(DecoderOptions)]
    protect_inputs([settings["guesses"]], input_files(settings))
    chosen = {name: settings[name] for name in names if settings[name] is not None}
    recognizer = Recognizer(encoding=encoding, **chosen, **more)
    name_language(recognizer.model)
    added, boosted = (_entries(settings[name] or [], encoding) for name in ("add_words", "boost"))
    if added or boosted:
        recognizer.add_words(added, boost=boosted)
    if settings["guesses"]:
        deliver(recognizer.model.guessed.to_text(), settings["guesses"])
    return recognizer


def name_language(model: Model) -> None:
    log.info(f"Language: {'not named in the model' if model.language == 'und' else model.language}")


def _is_file(value: str) -> bool:
    return "/" in value or value.endswith(".txt") or os.path.isfile(value)  # noqa: PTH113


def _entries(values: list[str], encoding: str) -> list[str]:
    entries = []
    for value in values:
        entries += (
            [line for _, line in read_lines(value, encoding)]
            if _is_file(value)
            else value.split(",")
        )
    return entries
