"""The config that a command asks for: a new one, or that of a stored run under resume=, run= or init=."""

from dataclasses import replace
from pathlib import Path

from closure.app.config import stored
from closure.app.config.arguments import INCIDENTAL_KEYS, Argument
from closure.app.config.composition import Composed, Composer
from closure.app.config.schema import AUTO, Config, Published, Resolved
from closure.errors import SetupError
from closure.keys import Plain, changed, is_within, leaves

FIXED_GROUPS = ("experiment", "pde", "data", "model", "network", "evaluation")
# What suits one equation, and is measured again when a run is evaluated on another.
OF_ONE_EQUATION = ("solver.step", "data.solver.step")

# The reference stands for the exact solution, whatever the coarse scheme and grid.
OF_THE_COARSE_GRID = {"_target_", "scheme", "origin", "subgrid"}
SHIPPED_NUMERICS = {"dealiasing", "filter_rate", "filter_cutoff"}


def requested(composer: Composer, arguments: list[Argument]) -> Composed:
    typed = {argument.key: argument.value for argument in arguments}
    if typed.get("init") and (others := [key for key in ("run", "weights") if typed.get(key)]):
        raise SetupError(f"init= trains further, and {others[0]}= only evaluates. Leave out one of them.")
    groups = [key for key in typed if key in (*FIXED_GROUPS, "training") and not isinstance(typed[key], dict)]
    way = next((key for key in ("resume", "run", "init") if typed.get(key)), None)
    if not way or (way == "init" and {"experiment", "pde"} & {*groups}):  # which describes a whole problem
        return composer(arguments)
    if way == "resume" and (extra := set(typed) - {*INCIDENTAL_KEYS, "data.path"}):
        raise SetupError(f"resume= continues a run with its own settings, so leave out {', '.join(sorted(extra))}.")
    if way == "run" and (untrained := [x for x in typed if x.startswith("training") and x != "training.keep"]):
        raise SetupError(
            f"run= evaluates a run and trains nothing, so leave out {', '.join(untrained)}. To train further, use "
            "init=RUN_DIR, and to continue a run that was stopped, resume=RUN_DIR."
        )
    if groups:
        whole_problem = " Or give the whole problem, with +experiment= or pde=." * (way == "init")
        raise SetupError(
            f"{way}= brings its own settings, so leave out {groups[0]}=. Its keys can be set singly.{whole_problem}"
        )
    run = stored.opened(Path(str(typed[way])).expanduser(), typed.get("trust_code") is True, typed.get("code_dir"))
    keys = {key for name, value in typed.items() for key in leaves(value, name)}
    values = run.plain() if way == "resume" else _following_the_equation(run, keys)
    if way == "init":
        values = changed(values, _for_further_training(run, typed))
    config, whole = composer(arguments, values)
    kept = run.context
    context = replace(config.context, code=kept.code, earlier_cache=kept.earlier_cache, basis=kept.basis)
    return Composed(Config.of(config.plain(), context), whole)


def _for_further_training(run: Resolved, typed: Plain) -> Plain:
    """Another file is measured afresh, and what cut the earlier training short no longer holds."""
    of_the_file = ["data", "pde.domain_extent", "solver.step", "evaluation", "training.unroll"] * ("data.path" in typed)
    fresh = {
        key: AUTO for key in run.measured if is_within(key, [*of_the_file, "units.shift", "units.scale", "units.term"])
    }
    return fresh | {"run": None, "weights": None, "training.max_updates": None, "published": Published().plain()}


def _following_the_equation(run: Resolved, typed: set[str]) -> Plain:
    """What the run took from its equation follows that again, as it did when the run was composed."""
    changes = {key for key in typed if key.startswith("pde.") or ".conditions" in key}
    links: Plain = {key: AUTO for key in OF_ONE_EQUATION if changes and key in run.measured}
    if not run.data.path:
        pde, fine = run.pde.plain(), run.data.fine.plain()
        shared = {key for key in fine if fine[key] == pde.get(key)}
        if "_target_" in shared:  # both then had the default of an argument that is added now
            added = {key.split(".")[1] for key in changes if key.startswith("pde.")} - {*pde, *fine}
            shared |= {name for name in added if not any(is_within(key, [f"data.fine.{name}"]) for key in typed)}
        shared -= OF_THE_COARSE_GRID | (set() if run.pde.is_own else SHIPPED_NUMERICS)
        links |= {f"data.fine.{key}": f"${{pde.{key}}}" for key in sorted(shared)}
        if "cells" not in shared:
            sizes = f"{fine['cells']},{fine['domain_extent']},${{pde.domain_extent}},${{pde.cells}}"
            links["data.fine.cells"] = f"${{same_spacing:{sizes}}}"
        if "data.fine.cells" in run.measured and changes - {"pde.cells", "pde.domain_extent"}:
            links["data.fine.cells"] = AUTO
    return changed(run.plain(), links)
