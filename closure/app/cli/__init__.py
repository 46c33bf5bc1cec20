"""The `closure` command: chooses what to do, and turns errors into messages."""

import io
import os
import sys
from collections.abc import Sequence

import closure
from closure.app.cli.help import COMMAND_NAMES, USAGE, command_help
from closure.errors import SetupError


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 1 if a job of a sweep or table failed, with 2 on bad input, and with 130 when interrupted."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a path's letters
    try:
        if name in ("-h", "--help", "--version"):
            print(closure.__version__ if name == "--version" else USAGE, flush=True)
        elif name in COMMAND_NAMES and {"-h", "--help", "--hydra-help"} & set(rest):
            print(command_help(name), flush=True)
        elif code := _run(name, rest):
            sys.exit(code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as under `| head`; Python would otherwise complain when it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(name: str, arguments: list[str]) -> int:
    # Idle threads otherwise spin for milliseconds, which slows jobs that share cores tenfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

    from closure.app.cli.commands import COMMANDS
    from closure.app.config.messages import explaining
    from closure.keys import suggestion
    from closure.reporting.progress import printing_log

    try:
        if name not in COMMANDS:
            raise SetupError(f"There is no command {name!r}.{suggestion(name, COMMANDS)}\n\n{USAGE}")
        with explaining(), printing_log():
            return 0 if COMMANDS[name](arguments) else 1
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
