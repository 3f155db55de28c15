"""`escuta lm ...`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver, protect_inputs
from escuta.errors import EscutaError
from escuta.files import read_lines, read_text

app = typer.Typer(help="Estimate and measure n-gram language models.", no_args_is_help=True)

Texts = Annotated[list[Path], Argument(help="Text, one sentence a line; .gz is unpacked.")]


@app.command()
def train(
    text: Texts,
    output: Annotated[Path, Option("--output", "-o", help="ARPA file to write; .gz is packed.")],
    order: Annotated[int, Option(help="Length of the longest n-grams.")] = 3,
    min_count: Annotated[
        str, Option(help="Cut-offs from the bigrams up, such as 1,2; the last serves the rest.")
    ] = "1",
    max_words: Annotated[int, Option(help="Keep only the commonest words; 0 keeps all.")] = 0,
    vocabulary: Annotated[
        Path | None, Option(help="Keep only the words that begin this file's lines.")
    ] = None,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Estimate an interpolated modified Kneser-Ney model."""
    from escuta import lm
    from escuta.lexicon.entries import without_variant

    protect_inputs(output, [*text, vocabulary])
    cutoffs = min_count.replace(",", " ").split()
    if not all(map(str.isdecimal, cutoffs)):
        raise EscutaError(f"--min-count {min_count}: expected whole numbers, such as 1,2")
    lines = read_lines(vocabulary, encoding) if vocabulary else ()
    model = lm.train(
        _joined(text, encoding),
        order=order,
        min_counts=[int(count) for count in cutoffs],
        max_words=max_words,
        vocabulary=[without_variant(line.split()[0]) for _, line in lines] if vocabulary else None,
    )
    lm.write_arpa(model, output)
    sizes = ", ".join(f"{count} {n}-grams" for n, count in enumerate(model.counts, 1))
    deliver(as_json({"ngrams": model.counts}) if json else f"{output}: {sizes}\n")


@app.command()
def perplexity(
    arpa: Annotated[Path, Argument(help="The language model.")],
    text: Texts,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Measure perplexity, leaving unknown words out."""
    from escuta import lm

    result = lm.perplexity(lm.read_arpa(arpa, encoding), _joined(text, encoding))
    summary = (
        f"Perplexity {result.perplexity:.2f} over {result.words} words in {result.sentences} "
        f"sentences; {result.oov} unknown words left out\n"
    )
    deliver(as_json(dataclasses.asdict(result)) if json else summary)


def _joined(paths: list[Path], encoding: str) -> str:
    return "\n".join(read_text(path, encoding) for path in paths)
