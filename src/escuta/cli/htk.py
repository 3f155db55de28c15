"""`escuta import` and `escuta export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, finish, protect_inputs
from escuta.errors import EscutaError
lazy from escuta import interop
lazy from escuta.corpus import read_corpus
lazy from escuta.interop import feature_files
lazy from escuta.interop.exporting import JCONF
lazy from escuta.model import Model, check_destination
lazy from escuta.text import NO_LANGUAGE

importing = Typer(no_args_is_help=True, help="Make a model from another toolkit's.")
exporting = Typer(no_args_is_help=True, help="Write a model or features for another toolkit.")

Folder = Annotated[Path, Option("--output", "-o", help="The folder to write.")]


@importing.command("htk")
def import_htk(
    folder: Annotated[Path, Argument(help="Holds hmmdefs, and what the flags below do not name.")],
    output: Folder,
    lexicon: flags.LexiconFile = None,
    lm: flags.Arpa = None,
    hmmdefs: Annotated[
        list[Path] | None, Option(help="A text model file; repeat it, with macros first.")
    ] = None,
    hmm_list: Annotated[Path | None, Option(help="The tied list of logical models.")] = None,
    trees: Annotated[Path | None, Option(help="HHEd's trees, for unlisted triphones.")] = None,
    config: Annotated[Path | None, Option(help="HCopy's configuration.")] = None,
    silence: Annotated[str | None, Option(help="The pause's model; by default sil.")] = None,
    short_pause: Annotated[str | None, Option(help="The short pause's; by default sp.")] = None,
    contexts: Annotated[
        Literal["cross-word", "word-internal"] | None,
        Option(help="Whether triphones span words; by default as the list suggests."),
    ] = None,
    language: flags.Language = None,
    g2p: Annotated[bool, Option(help="Learn from the dictionary to say new words.")] = True,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Import HTK's text model files, to run on audio."""
    check_destination(output)
    named = [folder, lexicon, lm, hmm_list, trees, config, *(hmmdefs or ())]
    protect_inputs([output, *output.glob("*")], named)
    model = interop.import_htk(
        folder,
        lexicon=lexicon,
        lm=lm,
        hmmdefs=hmmdefs or (),
        hmm_list=hmm_list,
        trees=trees,
        config=config,
        silence=silence,
        short_pause=short_pause,
        contexts=contexts,
        language=language or NO_LANGUAGE,
        g2p=g2p,
        encoding=encoding,
    )
    model.save(output)
    mixtures = model.acoustic.mixtures
    sizes = {
        "phones": len(model.acoustic.phones),
        "states": mixtures.states,
        "gaussians": len(mixtures.weights),
        "words": len(model.lexicon),
    }
    summary = ", ".join(f"{count} {name}" for name, count in sizes.items())
    deliver(as_json(sizes) if json else f"{output}: {summary}\n")


@exporting.command("htk")
def export_htk(
    model: Annotated[Path, Argument(help="A mono, triphone or imported model.")], output: Folder
) -> None:
    """Write a model that HTK and Julius load."""
    interop.export_htk(model, output)
    deliver(f"{output}: try `julius -C {output / JCONF}`\n")


@exporting.command("features")
def export_features(
    audio: Annotated[list[Path], Argument(help="Audio files, or folders of them.")],
    output: Folder,
    model: flags.ModelFolder = None,
    speaker_from: flags.SpeakerFrom = None,
    channel: flags.Channel = None,
    encoding: flags.Encoding = "utf-8",
    jobs: flags.Jobs = None,
) -> None:
    """Write a model's features as HTK's .mfc files, and print their names."""
    corpus = read_corpus(audio, "transcribe", speaker_from=speaker_from, encoding=encoding)
    targets = feature_files.feature_paths(output, corpus)
    protect_inputs(targets.values(), corpus.files)
    paths = [*feature_files.export_features(Model.load(model), corpus, targets, channel, jobs)]
    if not paths:
        raise EscutaError("no audio could be read")
    deliver(f"{path}\n" for path in paths)
    finish(corpus.failures)
