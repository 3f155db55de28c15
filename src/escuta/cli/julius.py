"""`escuta julius`."""

from typer import Context

from escuta.cli.console import finish

# Julius's flags have one dash, and -h names its acoustic model.
CONTEXT = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def julius(context: Context) -> None:
    """Recognise as Julius does: escuta julius -C file.jconf [Julius's flags].

    It reads HTK's text models and ARPA files or grammars, and prints Julius's result lines.
    Options that are not supported are named on standard error.
    """
    from escuta.interop import run_julius

    finish(run_julius(context.args, lambda text: print(text, end="", flush=True)))
