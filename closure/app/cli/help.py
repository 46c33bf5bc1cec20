"""The text of --help and of docs/keys.md, from the schema and the config files. Hydra would take seconds."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from closure.app import CONFIG_DIR
from closure.app.cli import export

USAGE = """usage: closure COMMAND [key=value ...]

  train      train a closure and evaluate it:    closure train +experiment=ks_dto
  evaluate   evaluate a run again:               closure evaluate run=RUN_DIR solver=etdrk2
  generate   only generate the data:             closure generate +experiment=ks_dto
  reproduce  regenerate tables of the thesis:    closure reproduce table=all
  report     rebuild a sweep's or tables' page:  closure report DIR
  compare    compare runs over their seeds:     closure compare DIR ... output=DIR
  inspect    show how a data file is read:       closure inspect FILE
  init       write an example of your own code:  closure init DIR
  export     save a model for another program:   closure export RUN_DIR model.onnx

closure COMMAND --help lists its options."""
COMMAND_NAMES = re.findall(r"^  (\w+)", USAGE, re.MULTILINE)
RUN_USAGE = """[+experiment=NAME] [group=OPTION ...] [key=value ...]

  -m                 sweeps over comma-separated values: -m seed=0,1 training.unroll=4,8
                     or, with hydra/sweeper=optuna, searches them and ranges such as 'KEY=interval(0,1)'
  --config-dir DIR   adds your own folder of configs
  --cfg job          prints the composed config and stops
  --sources          prints each value with the file or override that set it, and stops"""
KEYS_PAGE = """# Keys

This page lists every setting, with its default before any [group or experiment](configuration.md) changes it. A value
of `auto` is [measured before the run](own-equation.md#what-is-chosen-for-you). The keys of `data.fine` are those of
`pde`, the keys of `data.solver` are those of `solver`, and all three splits have the keys of `data.train`.

| Key | Default | Values | Meaning |
|---|---|---|---|
"""
REPEATED = ("data.fine.", "data.solver.", "data.validation.", "data.test.")
NOT_FOR_RUNS = ("recipe", "table")
SHORT_HELP = {
    "report": """usage: closure report DIR

Rebuilds the summary of a sweep, or the page of a reproduce folder.""",
    "compare": """usage: closure compare DIR [DIR ...] [key=value ...]

Compares the runs in run folders, sweeps, or folders of those. Runs that differ only in their seed are one model.

  output=DIR         the folder for the report, the CSV and LaTeX tables and the PDF figures
  against=MODEL      takes the paired differences from this model; by default from the one that validates best
  label.MODEL=TEXT   renames a model, as in label.fno=FNO""",
    "init": """usage: closure init DIR [dimensions=2]

Writes an equation of several fields and its configs, to train and then to edit. In one dimension it adds a network.""",
    "export": export.HELP,
    "inspect": """usage: closure inspect FILE [pde=NAME ...] [key=value ...] [--config-dir DIR]

Prints what is inferred from an HDF5, .npy, .npz, MATLAB or NetCDF file and, given an equation, how well the data
satisfies it. It takes the settings of: closure train +experiment=own_data data.path=FILE

  closure inspect ks.mat pde=custom 'pde.linear=[0,0,-1,0,-1]' pde.convection=1
  closure inspect runs.h5 data.variable=u 'data.axes=[trajectory,time,x]'""",
}


def command_help(name: str) -> str:
    if name in SHORT_HELP:
        return SHORT_HELP[name]

    from closure.app.config.schema import Config
    from closure.app.tables.options import Options

    if name == "reproduce":
        usage = "table=NAME [key=value ...] [hydra/launcher=NAME] [--config-dir DIR]"
        others = "Any other override, such as device=cpu or training.max_updates=10, goes to every run."
        return f"usage: closure reproduce {usage}\n\n{_group('table')}\n\n{_listing(Options)}\n\n{others}"
    folders = {path.parent.relative_to(CONFIG_DIR).as_posix() for path in CONFIG_DIR.glob("*/**/*.yaml")}
    groups = "\n".join(_group(folder) for folder in sorted(folders) if not folder.startswith(NOT_FOR_RUNS))
    return (
        f"usage: closure {name} {RUN_USAGE}\n\n== Groups and their options ==\n\n{groups}\n\n"
        f"== Settings, before the groups change them ==\n\n{_listing(Config)}"
    )


def keys_page() -> str:
    from closure.app.config.schema import Config

    return KEYS_PAGE + "".join(f"| `{key}` | {x and f'`{x}`'} | {a} | {b} |\n" for key, x, a, b in _keys(Config))


def _keys(kind: Any) -> Iterator[tuple[str, str, str, str]]:
    """Each key, with its default, its values and its meaning."""
    from closure.app.config.section import allowed, described

    for key, node in described(kind).items():
        default = json.dumps(node["default"]).replace('"', "") if "default" in node and "properties" not in node else ""
        if not key.startswith(REPEATED):
            yield key, default, allowed(node), node["description"]


def _listing(kind: Any) -> str:
    return "\n".join(f"{f'{key}: {default}':<40}{meaning}" for key, default, _, meaning in _keys(kind))


def _group(name: str) -> str:
    options = ", ".join(sorted(path.stem for path in (CONFIG_DIR / name).glob("*.yaml")))
    return textwrap.fill(f"{name}: {options}", 100, subsequent_indent="    ")
