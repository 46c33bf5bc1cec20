"""The text of --help, straight from the config files: Hydra takes seconds to list its groups."""

import re
import textwrap

from closure.app import CONFIG_DIR

USAGE = """usage: closure COMMAND [key=value ...]

  train      train a closure and evaluate it:    closure train +experiment=ks_dto
  evaluate   evaluate a run again:               closure evaluate run=RUN_DIR solver=etdrk2
  generate   only generate the data:             closure generate +experiment=ks_dto
  reproduce  regenerate tables of the thesis:    closure reproduce table=all
  report     rebuild a sweep's or tables' page:  closure report DIR
  inspect    show how a data file is read:       closure inspect FILE
  init       write an example of your own code:  closure init DIR
  export     save a model for plain PyTorch:     closure export RUN_DIR model.pt2

closure COMMAND --help lists its options."""
HYDRA_USAGE = """[+experiment=NAME] [group=OPTION ...] [key=value ...]

  -m                 sweeps over comma-separated values: -m seed=0,1 training.unroll=4,8
  --cfg job          prints the composed config and stops
  --config-dir DIR   adds your own folder of configs
  --hydra-help       lists Hydra's other flags"""
NOT_FOR_RUNS = ("recipe", "table")
SHORT_HELP = {
    "report": """usage: closure report DIR

Rebuilds the summary of a sweep, or the page of a reproduce folder.""",
    "init": """usage: closure init DIR

Writes a two-field equation, a network and their configs, to train and then to edit.""",
    "export": """usage: closure export RUN_DIR FILE.pt2 [key=value ...]

  part=step         step(state, time) gives the next snapshot; part=closure is the network alone
  batch=N           fixes the batch size, which is otherwise free
  weights=last      or best; by default those that were tested
  trust_code=true   lets the run import classes from outside this package""",
    "inspect": """usage: closure inspect FILE [pde=NAME ...] [key=value ...] [--config-dir DIR]

Prints what is inferred from an HDF5, .npy, .npz, MATLAB or NetCDF file and, given an equation, how well the data
satisfies it. It takes the settings of: closure train +experiment=own_data data.path=FILE

  closure inspect ks.mat pde=custom 'pde.linear=[0,0,-1,0,-1]' pde.convection=1
  closure inspect runs.h5 data.variable=u 'data.axes=[trajectory,time,x]'""",
}


def command_help(name: str) -> str:
    if name in SHORT_HELP:
        return SHORT_HELP[name]
    if name == "reproduce":
        options = (CONFIG_DIR / "reproduce.yaml").read_text("utf-8").rstrip()
        return f"usage: closure reproduce table=NAME [key=value ...]\n\n{_group('table')}\n\n{options}"
    folders = {path.parent.relative_to(CONFIG_DIR).as_posix() for path in CONFIG_DIR.glob("*/**/*.yaml")}
    groups = "\n".join(_group(folder) for folder in sorted(folders) if not folder.startswith(NOT_FOR_RUNS))
    # The settings follow the defaults list, which is the file's first paragraph.
    settings = re.split(r"\n\s*\n", (CONFIG_DIR / "config.yaml").read_text("utf-8"), maxsplit=1)[1].rstrip()
    return (
        f"usage: closure {name} {HYDRA_USAGE}\n\n== Groups and their options ==\n\n{groups}\n\n"
        f"== Settings, before the groups change them ==\n\n{settings}"
    )


def _group(name: str) -> str:
    options = ", ".join(sorted(path.stem for path in (CONFIG_DIR / name).glob("*.yaml")))
    return textwrap.fill(f"{name}: {options}", 100, subsequent_indent="    ")
