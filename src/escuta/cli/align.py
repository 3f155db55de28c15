"""`escuta align`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, progress_bars, protect_inputs
from escuta.cli.opening import name_language
from escuta.errors import EscutaError, log, some
lazy from escuta import customising, training
lazy from escuta.aligning import ForcedAligner
lazy from escuta.annotating import annotations, doubt, worst_first
lazy from escuta.batches import ledger_for
lazy from escuta.corpus import Corpus, read_corpus
lazy from escuta.corpus.folders import is_audio, transcribed
lazy from escuta.model import Model, check_destination
lazy from escuta.reports.alignment import alignment_report
lazy from escuta.transcript.tiers import SUFFIXES

_FLAGS_SHOWN = 5  # for each file
_FILES_SHOWN = 10


def align(
    inputs: Annotated[
        list[Path], Argument(help="Corpora; or one audio file, then its text or a file of it.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder; for one recording, also a file.")
    ] = None,
    format: Annotated[
        Literal["textgrid", "json", "ctm", "csv", "htk"] | None,
        Option(help="Form of the results; by default from -o's suffix, or textgrid."),
    ] = None,
    model: flags.ModelFolder = None,
    language: flags.Language = None,
    lexicon: flags.Corrections = None,
    train: Annotated[bool, Option("--train", help="Train a model on the corpus first.")] = False,
    save_model: Annotated[Path | None, Option(help="Keep the model that --train makes.")] = None,
    adapt: Annotated[bool, Option(help="Adapt to each speaker.")] = True,
    ipa: Annotated[bool, Option("--ipa", help="Show ARPAbet phones in IPA.")] = False,
    syllables: Annotated[bool, Option("--syllables", help="Add syllables with stress.")] = False,
    guesses: flags.Guesses = None,
    report: Annotated[
        Path | None, Option(help="Write an HTML page for the recording, or the most doubtful.")
    ] = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    json: flags.Json = False,
) -> None:
    """Find when each word and phone of a transcript is spoken. What is done is skipped."""
    if save_model and not train:
        raise EscutaError("--save-model needs --train")
    if save_model:
        check_destination(save_model)
    corpus, single = _read(inputs, speaker_from, encoding)
    named = {suffix.lower(): name for name, suffix in SUFFIXES.items()}.get(
        output.suffix.lower() if output else ""
    )
    to_file = single and (output is None or (named is not None and not output.is_dir()))
    form: Any = format or (named if output else "json" if json else None) or "textgrid"
    if output is None and not single:
        raise EscutaError("name a folder for the results with -o")
    targets = {
        u.audio: output if to_file or output is None else output / f"{u.place}{SUFFIXES[form]}"
        for u in corpus.utterances
    }
    protect_inputs([*targets.values(), report, guesses], [lexicon, *corpus.files])

    doubts, shown = [], None
    with (
        ledger_for(None if single else output, folder=True) as ledger,
        progress_bars(name_stages=train) as progress,
    ):
        if train:
            copy = replace(corpus, failures=[])  # what training leaves out is still aligned
            reading: dict[str, Any] = {"encoding": encoding, "channel": channel, "jobs": jobs}
            reading |= {"output": save_model, "cluster": cluster}
            chosen = training.train(
                copy, language=language, lexicon=lexicon, model=model, progress=progress, **reading
            )
        else:
            log.info(corpus.summary())
            name_language(chosen := Model.load(model))
            chosen.require_language(language)
            chosen = customising.with_lexicon(chosen, lexicon, encoding) if lexicon else chosen
        aligner = ForcedAligner(chosen, adapt=adapt, ipa=ipa, syllables=syllables)
        for utterance, annotation in annotations(
            corpus, aligner.corpus(corpus, channel, jobs, progress, cluster, ledger)
        ):
            deliver(annotation.lines(form), targets[utterance.audio], touch=single)
            doubts.append(doubt(annotation))
            if report and (shown is None or worst_first([shown[0], doubts[-1]])[0] is doubts[-1]):
                shown = doubts[-1], utterance.audio, annotation
    if not doubts:
        raise EscutaError("no audio could be read")
    if shown:
        deliver(alignment_report(*shown[1:], channel), report)
    if aligner.guessed:
        listed = some(
            [f"{word} ({count})" for word, count in aligner.guess_counts.most_common()], 20
        )
        log.info(f"Not in the lexicon, and so guessed: {listed}")
    if guesses:
        deliver(chosen.guessed.overridden(aligner.guessed).to_text(), guesses)
    ranked = worst_first(doubts)
    if output is None:
        log.info(_describe(ranked).rstrip())
    else:
        deliver(
            as_json({"files": ranked, "failures": corpus.failures}) if json else _describe(ranked)
        )
    finish(corpus.failures)


def _read(inputs: list[Path], speaker_from: Any, encoding: str) -> tuple[Corpus, bool]:
    """The corpus, and whether it was given as one recording."""
    if len(inputs) != 2 or inputs[0].is_dir() or is_audio(inputs[1]) or not is_audio(inputs[0]):
        corpus = read_corpus(inputs, speaker_from=speaker_from, encoding=encoding)
        return corpus, len(inputs) == 1 and is_audio(inputs[0])
    corpus, text = read_corpus(inputs[0], "transcribe"), inputs[1]
    if os.path.exists(text) or text.suffix.lower() in (".txt", ".lab", ".textgrid"):  # noqa: PTH110
        corpus.utterances = transcribed(corpus.utterances[0], text, encoding)
    else:
        corpus.utterances = [corpus.utterances[0]._replace(text=str(text))]
    if not corpus.utterances:
        raise EscutaError(f"{text}: no interval has any text")
    return corpus, True


def describe_fit(fit: dict[str, Any]) -> list[str]:
    lines = [f"{fit['id']}: score {fit['score']}, {len(fit['flags'])} flag(s)"]
    for flag in fit["flags"][:_FLAGS_SHOWN]:
        text = f": {flag['text'][:70]}" if flag["text"] else ""
        lines.append(f"  {flag['start']:.2f} to {flag['end']:.2f} s, {flag['kind']}{text}")
    return lines


def _describe(ranked: list[dict[str, Any]]) -> str:
    flagged = [fit for fit in ranked if fit["flags"]]
    lines = [
        f"Aligned {len(ranked)} file(s); {len(flagged)} doubtful{', worst first:' * bool(flagged)}"
    ]
    return (
        "\n".join(lines + [line for fit in flagged[:_FILES_SHOWN] for line in describe_fit(fit)])
        + "\n"
    )
