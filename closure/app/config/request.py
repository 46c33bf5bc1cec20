"""The config that a command asks for: a new one, or that of a stored run under resume= or run=."""

from dataclasses import replace
from pathlib import Path

from closure.app.config import stored
from closure.app.config.arguments import INCIDENTAL_KEYS, Argument
from closure.app.config.composition import Composed, Composer
from closure.app.config.schema import AUTO, Config, Resolved
from closure.errors import SetupError
from closure.keys import Plain, changed

FIXED_GROUPS = ("experiment", "pde", "data", "model", "network", "evaluation")
# What suits one equation, and is measured again when a run is evaluated on another.
OF_ONE_EQUATION = ("solver.step", "data.solver.step")


def requested(composer: Composer, arguments: list[Argument]) -> Composed:
    typed = {argument.key: argument.value for argument in arguments}
    if not (folder := typed.get("resume") or typed.get("run")):
        return composer(arguments)
    if typed.get("resume") and (extra := set(typed) - {*INCIDENTAL_KEYS, "data.path"}):
        raise SetupError(f"resume= continues a run with its own settings, so leave out {', '.join(sorted(extra))}.")
    if untrained := [key for key in typed if key.startswith("training") and key != "training.keep"]:
        raise SetupError(
            f"run= evaluates a run and trains nothing, so leave out {', '.join(untrained)}. To continue a run that was "
            "stopped, use resume=RUN_DIR."
        )
    if groups := [key for key in typed if key in FIXED_GROUPS and not isinstance(typed[key], dict)]:
        raise SetupError(f"run= brings its own settings, so leave out {groups[0]}=. Its keys can be set singly.")
    run = stored.opened(Path(str(folder)).expanduser(), typed.get("trust_code") is True, typed.get("code_dir"))
    values = (
        run.plain()
        if typed.get("resume")
        else _following_the_equation(run, {x for x in typed if x.startswith("pde.") or ".conditions" in x})
    )
    config, whole = composer(arguments, values)
    kept = run.context
    context = replace(config.context, code=kept.code, earlier_cache=kept.earlier_cache, basis=kept.basis)
    return Composed(Config.of(config.plain(), context), whole)


def _following_the_equation(run: Resolved, changes: set[str]) -> Plain:
    """What the run took from its equation follows that again, as it did when the run was composed."""
    links: Plain = {key: AUTO for key in OF_ONE_EQUATION if changes and key in run.measured}
    if not run.data.path:
        pde, fine = run.pde.plain(), run.data.fine.plain()
        # The reference stands for the exact solution, whatever the coarse scheme and grid.
        shared = [
            key for key in fine if fine[key] == pde.get(key) and key not in ("_target_", "scheme", "origin", "subgrid")
        ]
        links |= {f"data.fine.{key}": f"${{pde.{key}}}" for key in shared}
        if "cells" not in shared:
            sizes = f"{fine['cells']},{fine['domain_extent']},${{pde.domain_extent}},${{pde.cells}}"
            links["data.fine.cells"] = f"${{same_spacing:{sizes}}}"
        if "data.fine.cells" in run.measured and changes - {"pde.cells", "pde.domain_extent"}:
            links["data.fine.cells"] = AUTO
    return changed(run.plain(), links)
