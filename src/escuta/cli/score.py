"""`escuta score`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from escuta.cli import flags
from escuta.cli.console import as_json, deliver
from escuta.errors import EscutaError, log, some
lazy from escuta import scoring
lazy from escuta.scoring import Score
lazy from escuta.text import language_tag
lazy from escuta.text.timit import TIMIT_PHONES


def score(
    reference: Annotated[Path, Argument(help='What was said: "id word ..." lines, trn or MLF.')],
    hypothesis: Annotated[Path, Argument(help="What was recognised, in any of those forms.")],
    against: Annotated[
        Path | None,
        Option(help="Another recogniser's output, for a paired test of the difference."),
    ] = None,
    language: flags.Language = None,
    timit: Annotated[bool, Option("--timit", help="Fold TIMIT's 61 phones to 39.")] = False,
    encoding: flags.Encoding = "utf-8",
    json: flags.Json = False,
) -> None:
    """Count word errors. An id up to its first - or _ names the speaker."""
    tag = TIMIT_PHONES if timit else language_tag(language)
    said, heard = (scoring.read_transcripts(path, encoding) for path in (reference, hypothesis))
    if not said:
        raise EscutaError(f"{reference}: there are no transcripts in it")
    missing = [name for name in said if name not in heard]
    extra = [name for name in heard if name not in said]
    if missing:
        log.warning(f"Not in {hypothesis}, and so counted as deletions: {some(missing)}")
    if extra:
        log.warning(f"Not in {reference}, and so counted as insertions: {some(extra)}")
    speakers = {name: found[1] for name in said | heard if (found := re.match("(.+?)[-_]", name))}
    result = scoring.score(said, heard, speakers, tag)
    unmatched = {"missing_hypotheses": missing, "missing_references": extra}
    figures, more = result.to_dict() | unmatched, []
    if against:
        other = scoring.score(said, scoring.read_transcripts(against, encoding), None, tag)
        test = scoring.compare(result, other)
        figures["against"] = {"wer": round(other.wer, 3), **test._asdict()}
        more.append(
            f"Against {against} (WER {other.wer:.2f}%): {test.difference:+.2f} points, "
            f"95% interval {test.interval[0]:+.2f} to {test.interval[1]:+.2f}, "
            f"p = {test.p_value:.2g}"
        )
    deliver(as_json(figures) if json else describe(result, *more))


def describe(result: Score, *more: str) -> str:
    total, (low, high) = result.counts, result.interval()
    lines = [
        f"WER {total.wer:.2f}% (95% interval {low:.1f} to {high:.1f})",
        f"{total.words} words: {total.substitutions} substitutions, {total.deletions} deletions, "
        f"{total.insertions} insertions",
        f"Words correct {total.correct:.2f}%, AWR {total.awr:.2f}%, "
        f"sentences correct {total.sentence_accuracy:.2f}% of {total.sentences}",
        *more,
    ]
    if len(speakers := result.by_speaker()) > 1:
        width = max(map(len, ["Speaker", *speakers]))
        lines += ["", f"{'Speaker':{width}}  {'Words':>6}  {'WER %':>6}"]
        lines += [f"{name:{width}}  {c.words:6}  {c.wer:6.2f}" for name, c in speakers.items()]
    if confusions := result.confusions():
        lines += ["", "Commonest confusions"]
        lines += [f"{count:5}  {said} -> {heard}" for (said, heard), count in confusions]
    return "\n".join(lines) + "\n"
