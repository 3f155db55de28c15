"""`escuta g2p`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import deliver, finish, protect_inputs
from escuta.errors import EscutaError, log
lazy from escuta import text
lazy from escuta.lexicon import Guesser, JointSequence, Lexicon, read_lexicon
lazy from escuta.model import Model


def g2p(
    words: Annotated[
        list[str] | None, Argument(help="Words; by default standard input. Or: train LEXICON.")
    ] = None,
    language: flags.Language = None,
    model: Annotated[
        Path | None, Option("--model", "-m", help="A model folder, or a file from `g2p train`.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
    syllables: Annotated[bool, Option("--syllables", help="Mark syllables and stress.")] = False,
    encoding: flags.Encoding = "utf-8",
) -> None:
    """Print pronunciations; or learn them with `escuta g2p train LEXICON -o FILE`."""
    if words and words[0] == "train" and not (language or model):
        if len(words) != 2 or output is None:
            raise EscutaError("usage: escuta g2p train LEXICON -o FILE")
        protect_inputs([output], [Path(words[1])])
        JointSequence.train(lexicon := read_lexicon(words[1], encoding=encoding)).save(output)
        deliver(f"{output}: learnt from {len(lexicon)} words\n")
        return

    lexicon, guesser, tag = _source(language, model)
    if syllables and not (guesser and guesser.method == "pt-BR rules"):
        raise EscutaError("--syllables needs the built-in Portuguese G2P")
    protect_inputs([output], [model])
    lines, failures = [], []
    for word in text.words(" ".join(words) if words else _standard_input(encoding), lexicon, tag):
        variants = [
            " ".join(phones) for phones in lexicon.get(word) or [guesser(word) if guesser else ()]
        ]
        if syllables and guesser:
            variants = [
                " . ".join("ˈ " * s.stressed + " ".join(s.phones) for s in guesser.syllables(word))
            ]
        if not variants[0] and word != text.NOISE_MARK:
            log.warning(f"{word}: no pronunciation")
            failures.append(word)
        lines += [f"{word}\t{variant}\n" for variant in variants if variant]
    deliver(lines, output)
    finish(failures)


def _standard_input(encoding: str) -> str:
    try:
        return sys.stdin.buffer.read().decode(encoding)
    except UnicodeError, LookupError:
        raise EscutaError(f"standard input is not {encoding} text; name its --encoding") from None


def _source(language: str | None, path: Path | None) -> tuple[Lexicon, Guesser | None, str]:
    tag = text.language_tag(language)
    if path and path.is_file():
        return Lexicon(), Guesser("joint-sequence", JointSequence.load(path)), tag
    if path or text.base_language(tag) == "en":
        (model := Model.load(path)).require_language(language)
        return model.lexicon, model.guesser, model.language
    if language is None:
        raise EscutaError("name a --language or a --model")
    if text.base_language(tag) == "pt":
        return Lexicon(), Guesser("pt-BR rules"), tag
    log.info(f"There is no G2P for {tag}, so letters stand for phones.")
    return Lexicon(), Guesser("letters"), tag
