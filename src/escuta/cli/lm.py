"""`escuta lm ...`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, protect_inputs
from escuta.errors import EscutaError
from escuta.files import read_lines, read_text
lazy from escuta import lm
lazy from escuta.lexicon.entries import without_variant
lazy from escuta.lm import NgramModel
lazy from escuta.text import NOISE_MARK, language_tag, words

app = typer.Typer(help="Estimate, measure and edit n-gram language models.", no_args_is_help=True)

Model = Annotated[Path, Argument(help="The language model, ARPA or binary.")]
Output = Annotated[
    Path, Option("--output", "-o", help="The file to write: ARPA, packed if .gz, binary if .bin.")
]
Texts = Annotated[list[Path], Argument(help="Text, one sentence a line; .gz is unpacked.")]


@app.command()
def train(
    text: Texts,
    output: Output,
    order: Annotated[int, Option(help="Length of the longest n-grams.")] = 3,
    smoothing: Annotated[
        Literal["kneser-ney", "witten-bell", "katz"], Option(help="How unseen n-grams get mass.")
    ] = "kneser-ney",
    language: flags.Language = None,
    min_count: Annotated[
        str, Option(help="Cut-offs from the bigrams up, such as 1,2; the last serves the rest.")
    ] = "1",
    max_words: Annotated[int, Option(help="Keep only the commonest words; 0 keeps all.")] = 0,
    vocabulary: Annotated[
        Path | None, Option(help="Keep only the words that begin this file's lines.")
    ] = None,
    memory_mb: Annotated[
        int, Option(min=10, help="Memory for counting; past it, temporary files are used.")
    ] = 1000,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Estimate a model from text."""
    protect_inputs([output], [*text, vocabulary])
    lines = read_lines(vocabulary, encoding) if vocabulary else ()
    model = lm.train(
        lm.read_texts(text, encoding),
        order=order,
        smoothing=smoothing,
        language=language or "und",
        min_counts=_numbers("--min-count", min_count, int),
        max_words=max_words,
        vocabulary=[without_variant(line.split()[0]) for _, line in lines] if vocabulary else None,
        memory_mb=memory_mb,
    )
    _save(model, output, json)


@app.command()
def perplexity(
    arpa: Model,
    text: Texts,
    language: flags.Language = None,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Measure perplexity, leaving unknown words out."""
    model = lm.read_lm(arpa, encoding)
    result = lm.perplexity(model, lm.read_texts(text, encoding), language or "und")
    summary = (
        f"Perplexity {result.perplexity:.2f} over {result.words} words in {result.sentences} "
        f"sentences; {result.oov} unknown words left out\n"
    )
    deliver(as_json(dataclasses.asdict(result)) if json else summary)


@app.command()
def score(
    arpa: Model, text: Texts, language: flags.Language = None, encoding: flags.Encoding = "utf-8"
) -> None:
    """Print each line's log10 probability, its number of unknown words, and its words."""
    model, tag = lm.read_lm(arpa, encoding), language_tag(language)
    for line in "".join(lm.read_texts(text, encoding)).split("\n"):
        if spoken := [word for word in words(line, model.ids, tag) if word != NOISE_MARK]:
            unknown = sum(word not in model.ids for word in spoken)
            deliver(
                f"{model.log10_probabilities(spoken).sum():.4f}\t{unknown}\t{' '.join(spoken)}\n"
            )


@app.command()
def mix(
    models: Annotated[list[Path], Argument(help="The language models.")],
    output: Output,
    held_out: Annotated[Path | None, Option(help="Fit the weights to this text.")] = None,
    weights: Annotated[str | None, Option(help="Or give them, such as 0.7,0.3.")] = None,
    language: flags.Language = None,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Interpolate models into one."""
    if (held_out is None) == (weights is None):
        raise EscutaError("give either --held-out or --weights")
    protect_inputs([output], [*models, held_out])
    parts = [lm.read_lm(path, encoding) for path in models]
    if held_out:
        shares = lm.fit_weights(parts, read_text(held_out, encoding), language_tag(language))
    else:
        shares = _numbers("--weights", weights or "", float)
    _save(lm.mix(parts, shares), output, json, weights=[round(share, 4) for share in shares])


@app.command()
def prune(
    arpa: Model,
    output: Output,
    size: Annotated[int, Option(help="N-grams to keep, of all orders together.")],
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Drop the n-grams that matter least."""
    protect_inputs([output], [arpa])
    _save(lm.prune(lm.read_lm(arpa, encoding), size), output, json)


@app.command()
def convert(arpa: Model, output: Output, encoding: flags.Encoding = "utf-8") -> None:
    """Turn ARPA into the binary form, which loads at once, or back."""
    protect_inputs([output], [arpa])
    _save(lm.read_lm(arpa, encoding), output, json=False)


def _save(model: NgramModel, output: Path, json: bool, **more: list[float]) -> None:
    lm.write_lm(model, output)
    sizes = ", ".join(f"{count} {n}-grams" for n, count in enumerate(model.counts, 1))
    notes = "".join(f"; {name} {values}" for name, values in more.items())
    deliver(as_json({"ngrams": model.counts, **more}) if json else f"{output}: {sizes}{notes}\n")


def _numbers(flag: str, text: str, kind: type) -> list:
    try:
        return [kind(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise EscutaError(f"{flag} {text}: expected numbers with commas between them") from None
