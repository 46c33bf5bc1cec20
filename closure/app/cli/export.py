"""`closure export`. Its imports are inside the command, since --help reads this file."""

import closure
from closure.errors import SetupError
from closure.keys import Plain, suggestion

HELP = """usage: closure export RUN_DIR FILE [key=value ...]

The name of FILE chooses the format. Each file is checked against the model, and loads without this package.

  FILE.pt2          a torch.export program, for Python
  FILE.pt           TorchScript, for libtorch and FTorch
  FILE.onnx         for ONNX Runtime
  FILE.nc           plain weights in NetCDF

  part=closure      the learned term alone, which is the default but for .pt2
  part=step         step(state, time) gives the next snapshot; the default for .pt2
  batch=N           fixes the batch size, which is otherwise free
  weights=last      or best; by default those that were tested
  trust_code=true   lets the run import classes from outside this package
  code_dir=DIR      takes those from DIR, in place of the run's own copy"""
OPTIONS = ("part", "batch", "weights", "trust_code", "code_dir")


def export(texts: list[str]) -> bool:
    from closure.app.config.arguments import parse

    if len(texts) < 2:
        raise SetupError(f"Give a run folder and the file to write.\n\n{HELP}")
    (run_dir, file), options = texts[:2], {argument.key: argument.value for argument in parse(texts[2:])}
    for key in options.keys() - OPTIONS:
        raise SetupError(f"export has no option {key}.{suggestion(key, OPTIONS)}\n\n{HELP}")
    trust, code_dir = options.pop("trust_code", False) is True, options.pop("code_dir", None)
    trained = closure.load(run_dir, options.pop("weights", None), trust_code=trust, code_dir=code_dir)
    about = trained.export(file, **options)
    print(f"Exported: {file}")
    for label, text in _summary(about).items():
        print(f"  {label:<10}{text}")
    return True


def _summary(about: Plain) -> dict[str, str]:
    step = f" at a step of {about['solver_step']:g}" if about["solver_step"] else ""
    spacing = " x ".join(f"{x:g}" for x in about["spacing"])
    precision = about["dtype"]
    if about["network_dtype"] != precision:
        precision += f", but {about['network_dtype']} inside the network, as this format needs"
    reads = ", ".join(about["input_channels"])
    if about["part"] == "step":
        reads = ", ".join([f"the state ({reads})", "the time", *about["conditions"]])
    return {
        "Part": f"{about['part']}. {about['use']}",
        "Reads": f"{reads}, in {precision}",
        "Cells": _cells(about),
        "Valid for": f"{about['equation']}, scheme {about['scheme']}, solver {about['solver']}{step}"
        + f", filter {about['filter']}, spacing {spacing}" * bool(spacing),
        "Checked": f"against the model, with a relative error of {about['error']:.1g}",
    }


def _cells(about: Plain) -> str:
    checked = ", ".join(" x ".join(map(str, cells)) for cells in about["checked_cells"])
    if not about["free_cells"]:
        return f"fixed at {checked}" if checked else "none, as the state has no axis of space"
    multiple = about["cells_multiple"]
    return f"any {'number' if multiple == 1 else f'multiple of {multiple}'} (checked at {checked})"
