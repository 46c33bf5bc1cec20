"""What each command does with its arguments. Each returns whether all its runs ended.

The imports of torch are inside the commands, so that mistakes in the arguments do not wait for them.
"""

import secrets
import shlex
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import yaml
from hydra.types import RunMode

from closure.app.cli.export import export
from closure.app.cli.help import command_help
from closure.app.config.arguments import Argument, config_folder, parse, quoted
from closure.app.config.choices import require_effect
from closure.app.config.composition import Composer
from closure.app.config.request import requested
from closure.app.config.schema import AUTO, SPLITS, Config
from closure.errors import SetupError
from closure.files import digest, plain_name
from closure.keys import leaves

EXAMPLES = {f"dimensions={n}": Path(__file__).with_name("template") / x for n, x in ((1, "line"), (2, "plane"))}
SWEEP_FLAGS, SHOW_FLAGS = {"-m", "--multirun"}, {"--cfg", "-c", "--cfg=job", "job", "--resolve", "--sources"}


def new_folder(config: Config) -> Path:
    return Path("outputs", plain_name(config.name), f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}")


def _read(texts: list[str]) -> tuple[Composer, list[Argument], set[str]]:
    folder, texts = config_folder(texts)
    flags = {text for text in texts if text in SWEEP_FLAGS | SHOW_FLAGS}
    if unknown := [text for text in texts if text.startswith("-") and text not in flags]:
        raise SetupError(f"There is no option {unknown[0]}. --help lists the options.")
    return Composer(folder), parse(text for text in texts if text not in flags), flags


def train(texts: list[str], must_evaluate: bool = False) -> bool:
    """Also evaluates, which is a run whose weights are given."""
    composer, arguments, flags = _read(texts)
    if must_evaluate and not flags & SHOW_FLAGS and not any(x.key in ("run", "weights") and x.value for x in arguments):
        raise SetupError(
            "Say what to evaluate: run=RUN_DIR for a trained run, or +experiment=NAME weights=DIR for the "
            "author's published weights."
        )
    if flags & SHOW_FLAGS or not flags & SWEEP_FLAGS:
        config, whole = requested(composer, arguments)
        if flags & SHOW_FLAGS:
            return _show(config, "--sources" in flags)
    if flags & SWEEP_FLAGS or whole.hydra.mode == RunMode.MULTIRUN:
        from closure.app.batch.sweep import sweep

        return sweep(composer, arguments)
    require_effect(arguments, [config])

    from closure.app.run.job import run_job
    from closure.reporting.run_summary import print_summary

    given = config.resume or whole.hydra.run.dir
    path = new_folder(config) if given == AUTO else Path(given).expanduser()
    print_summary(run_job(config, path, reuse=bool(config.resume)), path.absolute())
    return True


def _show(config: Config, with_sources: bool) -> bool:
    if not with_sources:
        print(yaml.safe_dump(config.plain(), sort_keys=False, allow_unicode=True), end="")
    for key, value in leaves(config.plain()).items() if with_sources else ():
        text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1000).strip()[1:-1]
        print(f"{f'{key}: {text}':<56}  # {config.context.sources.get(key, 'default')}")
    return True


def generate(texts: list[str]) -> bool:
    composer, arguments, flags = _read(texts)
    if flags & SHOW_FLAGS:
        return train(texts)

    from closure.app.batch.sweep import combinations
    from closure.app.build import checks, datasets
    from closure.app.resolve import outline, with_data
    from closure.app.resolve.pending import provisional

    for chosen in combinations(composer, arguments) if flags & SWEEP_FLAGS else [arguments]:
        notes: list[str] = []
        checks.check_data(settings := provisional(with_data(outline(requested(composer, chosen).config, notes), notes)))
        print(*notes, sep="\n", end="\n" * bool(notes))
        for split in SPLITS:
            count, length = datasets.load(settings, split).snapshots.shape[:2]
            print(f"{split}: {count} trajectories of {length} snapshots in {datasets.path(settings, split)}")
    return True


def reproduce(texts: list[str]) -> bool:
    folder, texts = config_folder(texts)
    arguments = parse(texts)

    from closure.app.tables import command

    return command.reproduce(arguments, folder)


def report(texts: list[str]) -> bool:
    if len(texts) != 1:
        raise SetupError("Give the folder of a sweep or of reproduce: closure report DIR")

    from closure.comparison.output import table_folders, write_report
    from closure.comparison.sweep_summary import summarise

    folder = Path(texts[0]).expanduser()
    (write_report if table_folders(folder) else summarise)(folder)
    return True


def compare(texts: list[str]) -> bool:
    """The values are plain text, so that a label can hold any character."""
    folders = [text for text in texts if "=" not in text or Path(text).exists()]
    options = dict(text.split("=", 1) for text in texts if text not in folders)
    labels = {key.removeprefix("label."): text for key, text in options.items() if key.startswith("label.")}
    unknown = [key for key in options if key not in ("output", "against") and not key.startswith("label.")]
    if unknown or not folders:
        cause = f"There is no option {unknown[0]}." if unknown else "Give the folders of runs or sweeps."
        raise SetupError(f"{cause}\n\n{command_help('compare')}")

    from closure.app.batch.comparison import read_runs
    from closure.comparison import compare

    runs, notes = read_runs([Path(folder).expanduser() for folder in folders])
    output = Path(options.get("output") or f"outputs/comparison_{digest(folders)}").expanduser()
    compare.compare(runs, output, labels, options.get("against"), notes)
    return True


def inspect(texts: list[str]) -> bool:
    folder, texts = config_folder(texts)
    files = [text for text in texts if "=" not in text or Path(text).exists()]
    if len(files) != 1:
        raise SetupError("Give one file, and any settings as key=value: closure inspect FILE [pde=NAME ...]")
    given = [text for text in texts if text != files[0]]
    experiment = [] if any(text.startswith("+experiment=") for text in given) else ["+experiment=own_data"]
    config = Composer(folder)(parse([*experiment, *given, f"data.path={quoted(files[0])}"])).config

    from closure.app.resolve.file import inspection

    for line in inspection(config):
        print(line, flush=True)
    return True


def init(texts: list[str]) -> bool:
    options, texts = [x for x in texts if x in EXAMPLES], [x for x in texts if x not in EXAMPLES]
    if len(texts) != 1 or len(options) > 1 or texts[0].startswith("dimensions="):
        raise SetupError("Give the folder to write the example into: closure init DIR [dimensions=2]")
    example = EXAMPLES[next(iter(options), "dimensions=1")]
    folder = Path(texts[0]).expanduser()
    names = [path.relative_to(example) for path in example.rglob("*") if path.suffix in (".py", ".yaml")]
    if taken := [name for name in names if (folder / name).exists()]:
        raise SetupError(f"{folder / taken[0]} exists, and is never overwritten. Choose another folder.")
    for name in sorted(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        print(shutil.copyfile(example / name, folder / name))
    print(f"\nTo train it:\n  cd {shlex.quote(str(folder))}\n  closure train --config-dir configs +experiment=mine")
    return True


COMMANDS: dict[str, Callable[[list[str]], bool]] = {
    command.__name__: command for command in (train, generate, reproduce, report, compare, inspect, init, export)
} | {"evaluate": lambda texts: train(texts, must_evaluate=True)}
