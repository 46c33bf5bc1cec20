"""The `closure` command: chooses what to do, and turns errors into messages."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import closure
from closure.app.help import USAGE, command_help
from closure.errors import SetupError

# Each command imports what it needs when it runs: --help and mistakes in the arguments do not wait for torch.


def _under_hydra(name: str, arguments: list[str]) -> bool:
    from closure.app import commands
    from closure.app.launch import launch

    return launch(getattr(commands, name), arguments)


def _reproduce(arguments: list[str]) -> bool:
    from closure.app.reproduce.request import read

    request = read(arguments)

    from closure.app.reproduce.command import reproduce

    return reproduce(request)


def _report(arguments: list[str]) -> bool:
    if len(arguments) != 1:
        raise SetupError("Give the folder of a sweep or of reproduce: closure report DIR")
    folder = Path(arguments[0]).expanduser()

    from closure.app.reproduce.output import table_folders, write_report
    from closure.app.sweep_summary import summarise

    if table_folders(folder):
        write_report(folder)
    else:
        summarise(folder)
    return True


COMMANDS: dict[str, Callable[[list[str]], bool]] = {
    **{name: partial(_under_hydra, name) for name in ("train", "evaluate", "generate")},
    "reproduce": _reproduce,
    "report": _report,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 1 if a job of a sweep or table failed, with 2 on bad input, and with 130 when interrupted."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if name in ("-h", "--help", "--version"):
            print(closure.__version__ if name == "--version" else USAGE, flush=True)
        elif name in COMMANDS and {"-h", "--help"} & set(rest):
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

    from closure.app.arguments import USER_ERRORS, explain
    from closure.app.settings import suggestion

    try:
        if name not in COMMANDS:
            raise SetupError(f"There is no command {name!r}.{suggestion(name, COMMANDS)}\n\n{USAGE}")
        return 0 if COMMANDS[name](arguments) else 1
    except USER_ERRORS as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        return 2
