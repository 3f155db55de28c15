"""`escuta train`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, progress_bars
from escuta.errors import log
from escuta.options import MEMORY_MB, FeatureOptions, TrainingOptions
lazy from escuta import training
lazy from escuta.cli.heap import keep_freed_memory
lazy from escuta.corpus import read_corpus
lazy from escuta.model import GUESSED, check_destination


@flags.flags_for(TrainingOptions, FeatureOptions)
def train(
    corpus: Annotated[list[Path], Argument(help="Folders of transcribed speech.")],
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.")],
    language: flags.Language = None,
    lexicon: Annotated[
        list[Path] | None, Option(help="Pronunciation dictionary; a later one corrects the first.")
    ] = None,
    lm: flags.Arpa = None,
    lm_text: Annotated[
        Path | None, Option(help="Text for the language model; by default the transcripts.")
    ] = None,
    questions: Annotated[
        Path | None, Option(help="Phone sets for tying; by default found by clustering.")
    ] = None,
    model: Annotated[
        Path | None, Option("--model", "-m", help="A model with which to cut long recordings.")
    ] = None,
    phones: Annotated[bool, Option("--phones", help="TIMIT: recognise phones, not words.")] = False,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    memory_mb: Annotated[
        int, Option(min=0, help="Memory for features, in each process; the rest go to disk.")
    ] = MEMORY_MB,
    json: flags.Json = False,
    **settings: Any,
) -> None:
    """Train a recogniser on transcribed speech. An interrupted run resumes."""
    keep_freed_memory()
    check_destination(output)
    data = read_corpus(corpus, "train", speaker_from=speaker_from, encoding=encoding, phones=phones)
    with progress_bars(name_stages=True) as progress:
        trained = training.train(
            data,
            output=output,
            language=language,
            model=model,
            phones=phones,
            lexicon=lexicon,
            lm=lm,
            lm_text=lm_text,
            questions=questions,
            encoding=encoding,
            channel=channel,
            jobs=jobs,
            cluster=cluster,
            memory_mb=memory_mb,
            progress=progress,
            **flags.given(settings),
        )
    if trained.guessed:
        log.info(f"{output / GUESSED} has the {len(trained.guessed)} guessed pronunciations.")
    made = {**trained.training, "seconds": round(time.process_time(), 1), "failures": data.failures}
    summary = (
        f"{output}: {made['states']} states and {made['gaussians']} Gaussians from "
        f"{made['utterances']} utterances ({60 * made['hours']:.1f} min), "
        f"in {made['seconds']} processor seconds\n"
    )
    deliver(as_json(made) if json else summary)
    finish(data.failures)
