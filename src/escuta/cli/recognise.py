"""`escuta transcribe` and `escuta evaluate`."""

import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, progress_bars, protect_inputs
from escuta.cli.opening import input_files, open_recognizer, recognizer_flags
from escuta.cli.score import describe
from escuta.errors import EscutaError, log
from escuta.options import DecoderOptions
lazy from escuta.batches import ledger_for
lazy from escuta.corpus import Corpus, read_corpus
lazy from escuta.recognizer import Recognised
lazy from escuta.reports.evaluation import evaluation_report
lazy from escuta.transcript import formats

Format = Literal["text", "json", "srt", "vtt", "ctm", "mlf", "slf"]
_ONE_A_FILE = ("srt", "vtt", "slf")


@flags.flags_for(recognizer_flags, DecoderOptions)
def transcribe(
    audio: Annotated[list[Path], Argument(help="Audio files, or folders of them.")],
    format: Annotated[
        Format | None, Option(help="Form of the results; by default from -o's suffix, or text.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file, or a folder for one file each.")
    ] = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    json: flags.Json = False,
    **settings: Any,
) -> None:
    """Recognise speech. With -o, what an earlier run has done is skipped."""
    suffix = output.suffix[1:].lower() if output else ""
    form = (
        "json"
        if json
        else format or (suffix if suffix in ("json", "ctm", "mlf", *_ONE_A_FILE) else "text")
    )
    corpus = read_corpus(audio, "transcribe", speaker_from=speaker_from, encoding=encoding)
    several = len(audio) > 1 or audio[0] != corpus.utterances[0].audio
    apart = output is not None and (output.is_dir() or (several and form in _ONE_A_FILE))
    if several and form in _ONE_A_FILE and output is None:
        raise EscutaError(f"--format {form} makes a file for each recording; name a folder with -o")
    targets = _targets(corpus, output, form) if output and apart else {}
    protect_inputs([output, *targets.values()], [*input_files(settings), *corpus.files])
    # A text file beside a recording is its transcript, whether or not it was read as one.
    protect_inputs([*targets.values()], [u.audio.with_suffix(".txt") for u in corpus.utterances])
    if several:
        log.info(corpus.summary())

    def write_apart(result: Recognised) -> None:
        if apart:
            deliver(_single(result, form), targets[result.utterance.id], touch=not several)

    with ledger_for(output if several else None, folder=apart) as ledger:
        recognizer = open_recognizer(settings, encoding, lattices=form == "slf")
        with progress_bars() as progress:
            results = recognizer.transcribe_corpus(
                corpus,
                channel=channel,
                jobs=jobs,
                cluster=cluster,
                ledger=ledger,
                each=write_apart,
                progress=progress,
            )
        _flag_partial(results)
        if not apart:
            text = _together(results, form, corpus) if several else _single(results[0], form)
            deliver(text, output)
    finish(corpus.failures)


@flags.flags_for(recognizer_flags, DecoderOptions)
def evaluate(
    corpus: Annotated[list[Path], Argument(help="Folders of transcribed speech.")],
    report: Annotated[Path | None, Option(help="Write an HTML page of the errors here.")] = None,
    hypotheses: Annotated[Path | None, Option(help="Also write what was recognised here.")] = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    json: flags.Json = False,
    **settings: Any,
) -> None:
    """Recognise transcribed speech, and report errors and speed."""
    start = time.process_time()
    recognizer = open_recognizer(settings, encoding)
    data = recognizer.model.read_corpus(corpus, speaker_from=speaker_from, encoding=encoding)
    protect_inputs([hypotheses, report], [*input_files(settings), *data.files])
    log.info(data.summary())
    recognizer.warm_up()
    loading = round(time.process_time() - start, 2)
    with progress_bars() as progress:
        result = recognizer.evaluate(
            data, channel=channel, jobs=jobs, cluster=cluster, progress=progress
        )
    _flag_partial(result.results)
    if hypotheses:
        deliver(_lines(result.results), hypotheses)
    if report:
        deliver(evaluation_report(result), report)
    speed = f"RTF {result.rtf:.4f} over {result.audio_seconds:.0f} s; loading took {loading} s"
    figures = result.to_dict() | {"loading_seconds": loading}
    deliver(as_json(figures) if json else describe(result.score, speed))
    finish(result.failures)


def _targets(corpus: Corpus, folder: Path, form: str) -> dict[str, Path]:
    names = {
        u.id: f"{u.place}-{u.span[0]:.2f}-{k}" if u.span else u.place
        for k, u in enumerate(corpus.utterances)
    }
    return {
        key: folder / f"{name}.{'txt' if form == 'text' else form}" for key, name in names.items()
    }


def _single(result: Recognised, form: str) -> Iterable[str]:
    name, transcript = result.utterance.id, result.transcript
    if form == "ctm":
        return formats.ctm(name, transcript.words)
    if form == "mlf":
        return formats.mlf([(name, transcript)])
    if form in _ONE_A_FILE:
        return (
            formats.slf(transcript)
            if form == "slf"
            else formats.subtitles(transcript, vtt=form == "vtt")
        )
    return [
        as_json({"id": name, **transcript.to_dict()}) if form == "json" else transcript.text + "\n"
    ]


def _together(results: list[Recognised], form: str, corpus: Corpus) -> Iterable[str]:
    if form == "mlf":
        return formats.mlf((r.utterance.id, r.transcript) for r in results)
    if form == "json":
        listed = [{"id": r.utterance.id, **r.transcript.to_dict()} for r in results]
        return [as_json({"utterances": listed, "failures": corpus.failures})]
    return [_lines(results)] if form == "text" else chain(*(_single(r, form) for r in results))


def _lines(results: list[Recognised]) -> str:
    return "".join(f"{' '.join(r.utterance.id.split())}\t{r.transcript.text}\n" for r in results)


def _flag_partial(results: list[Recognised]) -> None:
    for result in results:
        if result.transcript.rejected:
            log.info(f"{result.utterance.name}: rejected; it is no sentence of the grammar")
        elif not result.transcript.complete:
            log.warning(
                f"{result.utterance.name}: the search did not reach the end of a sentence; "
                "this is its best partial result"
            )
