"""`escuta transcribe` and `escuta evaluate`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, progress_bars, protect_inputs
from escuta.cli.score import describe
from escuta.errors import log
from escuta.options import DecoderOptions

if TYPE_CHECKING:
    from escuta.recognizer import Recognised


@flags.flags_for(DecoderOptions)
def transcribe(
    audio: Annotated[list[Path], Argument(help="Audio files, or folders of them.")],
    model: flags.ModelFolder = None,
    format: Annotated[Literal["text", "json"], Option(help="Form of the results.")] = "text",
    output: Annotated[Path | None, Option("--output", "-o", help="Write them to a file.")] = None,
    lm: flags.Arpa = None,
    lexicon: flags.LexiconFile = None,
    preset: flags.Preset = "default",
    config: flags.Config = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    json: flags.Json = False,
    **settings: Any,
) -> None:
    """Recognise speech."""
    from escuta.corpus import read_corpus
    from escuta.recognizer import Recognizer

    corpus = read_corpus(audio, "transcribe", speaker_from=speaker_from, encoding=encoding)
    protect_inputs(output, [lm, lexicon, config, *(u.audio for u in corpus.utterances)])
    several = len(audio) > 1 or audio[0] != corpus.utterances[0].audio
    if several:
        log.info(corpus.summary())
    chosen = {"lm": lm, "lexicon": lexicon, "preset": preset, "config": config}
    recognizer = Recognizer(model, encoding=encoding, **flags.given(chosen | settings))
    with progress_bars() as progress:
        results = recognizer.transcribe_corpus(
            corpus, channel=channel, jobs=jobs, progress=progress
        )
    _flag_partial(results)
    if json or format == "json":
        listed = [{"id": r.utterance.id, **r.transcript.to_dict()} for r in results]
        text = as_json(
            {"utterances": listed, "failures": corpus.failures} if several else listed[0]
        )
    else:
        text = _lines(results) if several else results[0].transcript.text + "\n"
    deliver(text, output)
    finish(corpus.failures)


@flags.flags_for(DecoderOptions)
def evaluate(
    corpus: Annotated[list[Path], Argument(help="Folders of transcribed speech.")],
    model: flags.ModelFolder = None,
    report: Annotated[Path | None, Option(help="Write an HTML page of the errors here.")] = None,
    hypotheses: Annotated[Path | None, Option(help="Also write what was recognised here.")] = None,
    lm: flags.Arpa = None,
    lexicon: flags.LexiconFile = None,
    preset: flags.Preset = "default",
    config: flags.Config = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    json: flags.Json = False,
    **settings: Any,
) -> None:
    """Recognise transcribed speech, and report errors and speed."""
    from escuta.corpus import read_corpus
    from escuta.recognizer import Recognizer

    data = read_corpus(corpus, speaker_from=speaker_from, encoding=encoding)
    for output in (hypotheses, report):
        protect_inputs(output, [lm, lexicon, config, *(u.audio for u in data.utterances)])
    log.info(data.summary())
    start = time.process_time()
    chosen = {"lm": lm, "lexicon": lexicon, "preset": preset, "config": config}
    recognizer = Recognizer(model, encoding=encoding, **flags.given(chosen | settings))
    recognizer.warm_up()
    loading = round(time.process_time() - start, 2)
    with progress_bars() as progress:
        result = recognizer.evaluate(data, channel=channel, jobs=jobs, progress=progress)
    _flag_partial(result.results)
    if hypotheses:
        deliver(_lines(result.results), hypotheses)
    if report:
        from escuta.reports import evaluation_report

        deliver(evaluation_report(result), report)
    speed = f"RTF {result.rtf:.4f} over {result.audio_seconds:.0f} s; loading took {loading} s"
    figures = result.to_dict() | {"loading_seconds": loading}
    deliver(as_json(figures) if json else describe(result.score, speed))
    finish(result.failures)


def _lines(results: list["Recognised"]) -> str:
    return "".join(f"{' '.join(r.utterance.id.split())}\t{r.transcript.text}\n" for r in results)


def _flag_partial(results: list["Recognised"]) -> None:
    for result in results:
        if not result.transcript.complete:
            log.warning(
                f"{result.utterance.audio}: the search failed; this is its best partial result"
            )
