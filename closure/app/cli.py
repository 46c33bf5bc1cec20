"""The `closure` command: chooses what to do, and turns errors into messages."""

import io
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import closure
from closure.app.help import USAGE, command_help
from closure.errors import SetupError

TEMPLATE_DIR = Path(__file__).with_name("template")
EXPORT_OPTIONS = ("part", "batch", "weights", "trust_code")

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


def _inspect(arguments: list[str]) -> bool:
    from closure.app.composing import composed, config_folder, quoted

    _, rest = config_folder(arguments)
    files = [argument for argument in rest if "=" not in argument or Path(argument).exists()]
    if len(files) != 1:
        raise SetupError("Give one file, and any settings as key=value: closure inspect FILE [pde=NAME ...]")
    given = [argument for argument in arguments if argument != files[0]]
    experiment = [] if any(argument.startswith("+experiment=") for argument in given) else ["+experiment=own_data"]
    settings = composed([*experiment, *given, f"data.path={quoted(files[0])}"])

    from closure.app.inspection import inspection

    for line in inspection(settings):
        print(line, flush=True)
    return True


def _init(arguments: list[str]) -> bool:
    if len(arguments) != 1:
        raise SetupError("Give the folder to write the example into: closure init DIR")
    folder = Path(arguments[0]).expanduser()
    names = [path.relative_to(TEMPLATE_DIR) for path in TEMPLATE_DIR.rglob("*") if path.suffix in (".py", ".yaml")]
    if taken := [name for name in names if (folder / name).exists()]:
        raise SetupError(f"{folder / taken[0]} exists, and is never overwritten. Choose another folder.")
    for name in sorted(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        print(shutil.copyfile(TEMPLATE_DIR / name, folder / name))
    print(f"\nTo train it:\n  cd {shlex.quote(str(folder))}\n  closure train --config-dir configs +experiment=mine")
    return True


def _export(arguments: list[str]) -> bool:
    from closure.app.arguments import parse

    options = {argument.key: argument.value for argument in parse(arguments[2:])}
    if len(arguments) < 2 or not arguments[1].endswith(".pt2") or not set(options) <= set(EXPORT_OPTIONS):
        raise SetupError(f"Give a run folder and a file whose name ends in .pt2.\n\n{command_help('export')}")
    trained = closure.load(arguments[0], options.pop("weights", None), trust_code=options.pop("trust_code", 0) is True)
    trained.export(arguments[1], **options)
    print(f"Exported: {arguments[1]}")
    return True


COMMANDS: dict[str, Callable[[list[str]], bool]] = {
    **{name: partial(_under_hydra, name) for name in ("train", "evaluate", "generate")},
    "reproduce": _reproduce,
    "report": _report,
    "inspect": _inspect,
    "init": _init,
    "export": _export,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 1 if a job of a sweep or table failed, with 2 on bad input, and with 130 when interrupted."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a path's letters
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
