"""`escuta check`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.align import describe_fit
from escuta.cli.console import as_json, deliver, progress_bars
from escuta.cli.opening import name_language
from escuta.errors import some
lazy from escuta import checking, customising
lazy from escuta.checking import Findings
lazy from escuta.corpus import read_corpus
lazy from escuta.lexicon import read_lexicon
lazy from escuta.model import Model
lazy from escuta.text import language_tag


def check(
    corpus: Annotated[list[Path], Argument(help="Folders of transcribed speech.")],
    lexicon: flags.LexiconFile = None,
    language: flags.Language = None,
    model: Annotated[
        Path | None, Option("--model", "-m", help="Also rank how well transcripts fit the audio.")
    ] = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    json: flags.Json = False,
) -> None:
    """List every problem of a corpus. The exit status is 1 if there is any."""
    data = read_corpus(corpus, "train", speaker_from=speaker_from, encoding=encoding)
    if chosen := Model.load(model) if model else None:
        name_language(chosen)
        chosen.require_language(language)
        chosen = customising.with_lexicon(chosen, lexicon, encoding) if lexicon else chosen
    path = lexicon or data.lexicon
    words = chosen.lexicon if chosen else read_lexicon(path, encoding=encoding) if path else None
    with progress_bars() as progress:
        tag = chosen.language if chosen else language_tag(language)
        found = checking.check(data, tag, words, chosen, channel, jobs, progress)
    deliver(as_json(vars(found)) if json else _describe(found, data.summary()))
    raise typer.Exit(int(bool(found.problems)))


def _describe(found: Findings, summary: str) -> str:
    rates = ", ".join(f"{count} at {rate} Hz" for rate, count in found.rates.most_common())
    lines = [summary, f"{found.hours:.2f} hours; {rates}", f"{len(found.problems)} problem(s)"]
    lines += [f"  {problem}" for problem in found.problems]
    for title, counts in (
        ("Words not in the lexicon", found.unknown_words),
        ("Rare phones", found.rare_phones),
    ):
        if counts:
            lines.append(f"{title}: {some([f'{name} ({n})' for name, n in counts.items()], 50)}")
    if found.worst_fits:
        lines += ["Worst fits:", *(line for fit in found.worst_fits for line in describe_fit(fit))]
    return "\n".join(lines) + "\n"
