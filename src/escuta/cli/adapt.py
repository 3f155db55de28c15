"""`escuta adapt`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, progress_bars, protect_inputs
lazy from escuta import training
lazy from escuta.model import Model, check_destination


def adapt(
    corpus: Annotated[list[Path], Argument(help="A few minutes of transcribed speech.")],
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.")],
    model: flags.ModelFolder = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    json: flags.Json = False,
) -> None:
    """Adapt a model to a new speaker or microphone."""
    check_destination(output)
    protect_inputs([output], [model])
    original = Model.load(model)
    data = original.read_corpus(corpus, "train", speaker_from=speaker_from, encoding=encoding)
    with progress_bars(name_stages=True) as progress:
        adapted = training.adapt(original, data, channel=channel, jobs=jobs, progress=progress)
    adapted.save(output)
    seconds = adapted.training["adapted_seconds"]
    summary = f"{output}: adapted on {seconds:.0f} s of speech\n"
    deliver(as_json({"adapted_seconds": seconds, "failures": data.failures}) if json else summary)
    finish(data.failures)
