"""`escuta tune`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, progress_bars
from escuta.cli.opening import open_recognizer, recognizer_flags
from escuta.errors import EscutaError
from escuta.options import DecoderOptions, TuningOptions
lazy from escuta import tuning
lazy from escuta.model import store_settings
lazy from escuta.reports.tuning import tuning_report
lazy from escuta.tuning import Tuning


@flags.flags_for(TuningOptions, recognizer_flags, DecoderOptions)
def tune(
    corpus: Annotated[list[Path], Argument(help="Folders of transcribed speech.")],
    output: Annotated[Path, Option("--output", "-o", help="Folder for the run; it resumes there.")],
    held_out: Annotated[
        Path | None, Option(help="Speech to judge on; by default 30% of the speakers.")
    ] = None,
    space: Annotated[
        str, Option(help="What to search: default, paper or a TOML file.")
    ] = "default",
    alpha: Annotated[
        str | None, Option(help="Points of AWR that an RTF of 1 costs, or auto. [default: auto]")
    ] = None,
    apply: Annotated[bool, Option("--apply", help="Store the result in the model.")] = False,
    calibration: Annotated[
        Path | None, Option(help="Another run's calibration.json, to repeat its search.")
    ] = None,
    engine: Annotated[Literal["escuta", "julius"], Option(help="The decoder to tune.")] = "escuta",
    jconf: Annotated[Path | None, Option(help="Julius's configuration, with its models.")] = None,
    julius: Annotated[str, Option(help="The Julius executable.")] = "julius",
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    json: flags.Json = False,
    **settings: Any,
) -> None:
    """Find the decoder's settings. Decoder options given here are the starting settings."""
    search = flags.given(settings, TuningOptions)
    model, rest = settings["model"], flags.given(settings).keys() - search.keys()
    if (engine == "julius") != (jconf is not None):
        raise EscutaError("--engine julius and --jconf go together")
    if jconf and (rest or apply):
        raise EscutaError("Julius takes its models and starting settings from the jconf alone")
    if apply and (model is None or rest & {"lm", "lm_text", "lexicon", "add_words", "boost"}):
        raise EscutaError("--apply needs --model, tuned with its own lexicon and language model")
    recognizer = None if jconf else open_recognizer(settings, encoding)
    with progress_bars(name_stages=True) as progress:
        result = tuning.tune(
            recognizer,
            corpus,
            output=output,
            held_out=held_out,
            space=space,
            alpha=_number_or_word(alpha),
            calibration=calibration,
            jconf=jconf,
            julius=julius,
            speaker_from=speaker_from,
            encoding=encoding,
            channel=channel,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
            **search,
        )
    deliver(tuning_report(result), output / "report.html")
    if apply and model:
        store_settings(model, result.best, {n: result.presets[n] for n in ("fast", "accurate")})
    best = output / ("best.jconf" if jconf else "best.toml")
    deliver(as_json(result.to_dict()) if json else _describe(result, best))
    finish(result.failures)


def _number_or_word(text: str | None) -> Any:
    try:
        return text and float(text)
    except ValueError:
        return text


def _describe(result: Tuning, best: Path) -> str:
    choice, (low, high) = result.choice, result.choice.gain_interval
    lines = [
        f"{len(result.trials) - 1} candidates, α = {result.objective.alpha:.4g}",
        f"{'Held out':10}  {'AWR %':>6}  {'RTF':>7}",
        *(
            f"{name:10}  {finalist.score.counts.awr:6.2f}  {finalist.rtf:7.4f}"
            for name, finalist in vars(choice).items()
            if name != "improved"
        ),
        f"Gain {choice.gain:+.2f} points (95% interval {low:+.2f} to {high:+.2f})",
        f"{best}: the tuned settings"
        if choice.improved
        else f"{best}: the starting settings, since nothing beat them",
    ]
    return "\n".join(lines) + "\n"
