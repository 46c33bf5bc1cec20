"""Times everything besides the update that a user waits for, in an empty folder with empty caches.

python -m benchmarks.waits
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

from benchmarks.timing import hardware, interleaved

ROUNDS = 3


def show(what: str, figure: object) -> None:
    print(f"| {what} | {figure} |", flush=True)


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "closure", *arguments], check=True, capture_output=True)


def train(folder: str, *overrides: str) -> dict[str, Any]:
    """The metrics of a run, with the wall time of its whole process as seconds.wall."""
    from closure.app.run.folder import RunFolder

    started = time.perf_counter()
    command("train", *overrides, f"hydra.run.dir={folder}")
    metrics = RunFolder(folder).metrics()
    metrics["seconds"]["wall"] = time.perf_counter() - started
    return metrics


def seconds_to_first_update(experiment: str, folder: str) -> float:
    """From starting the process to its first checkpoint, which follows the first update."""
    arguments = ["train", f"+experiment={experiment}", "checkpoint_seconds=1e-9", f"hydra.run.dir={folder}"]
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "closure", *arguments], stdout=subprocess.DEVNULL) as process:
        while not Path(folder, "resume.pt").exists():
            if process.poll() is not None:
                raise SystemExit(f"{experiment} ended before its first update.")
            time.sleep(0.02)
        process.kill()
    return time.perf_counter() - started


def commands() -> None:
    show("`closure train --help`", f"{interleaved({'': lambda: command('train', '--help')}, ROUNDS)['']} ms")
    main_job = train("main", "+experiment=ks_dto")
    seconds, vpt = main_job["seconds"], main_job["test"]["vpt"]
    show(f"`ks_dto` with empty caches (test VPT {vpt['value']:.2f} ± {vpt['stderr']:.2f})", f"{seconds['wall']:.0f} s")
    if sys.platform == "linux":
        import resource

        show("… its peak memory", f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.2f} GB")
    show("… of which compiling and preparing the kernels", f"{seconds['compile']:.0f} s")
    show("… of which Kuramoto-Sivashinsky data", f"{seconds['data']:.0f} s")
    for name, experiment in (("Burgers", "burgers_closure"), ("Lorenz-96", "l96_anode")):
        seconds = train(experiment, f"+experiment={experiment}", "training.max_updates=1")["seconds"]
        show(f"{name} data", f"{seconds['data']:.0f} s")
    for experiment in ("ks_dto", "ks_otd", "burgers_closure", "l96_anode"):
        show(
            f"First update of `{experiment}`, warm caches",
            f"{seconds_to_first_update(experiment, f'w{experiment}'):.1f} s",
        )


def parts() -> None:
    """The pieces of the finished main job, called as the run calls them."""
    import closure
    from closure import checkpoints
    from closure.app.build import models
    from closure.app.config import stored
    from closure.reporting.run_figures import Figures
    from closure.training.update import Update

    trained, settings = closure.load("main"), stored.opened(Path("main"), trust_code=False)
    model, folder_state = trained.model, checkpoints.load(Path("main/resume.pt"))
    train_data, validation, test = (
        trained.data(split).to("cpu", models.dtype(settings)) for split in ("train", "validation", "test")
    )
    evaluation, (stage,) = models.evaluation(settings), models.stages(settings)
    trainer = closure.Trainer(model, stage, train_data, validation, evaluation)
    trainer.load_state_dict(folder_state["trainer"])
    past = test.windows(1, 40).snapshots

    def optimiser_steps(name: str) -> Callable[[], object]:
        update = Update(models.model(settings), closure.Stage(updates=1, optimiser=name))
        update(*trainer.batches[0](0))
        return lambda: [update.optimiser.step() for _ in range(40)]

    def figures() -> None:
        drawer = Figures(Path("figures"), "ks_dto", test.dt, evaluation)
        drawer.forecast(reference[0], prediction[0], scores, trained.grid)
        drawer.error_growth({"test": scores})
        drawer.loss(trainer.progress.history)

    with closure.Accelerator(True).active():
        scores, (prediction, reference) = evaluation(model, test), next(evaluation.forecasts(model, test.head(1)))
        actions: dict[str, Callable[[], object]] = {
            "Validation": trainer.validations[0],
            f"Evaluation, {len(test)} forecasts of {evaluation.steps} steps": lambda: evaluation(model, test),
            **{f"40 steps of `{name}`": optimiser_steps(name) for name in ("adam", "soap", "full_soap")},
            "Writing a checkpoint": lambda: checkpoints.save(Path("timed.pt"), folder_state),
            "Three figures": figures,
            "`forecast`, 1 trajectory, 240 steps": lambda: trained.forecast(past[:1], 240),
            "`forecast`, 1,000 trajectories, 240 steps": lambda: trained.forecast(past[:1000], 240),
        }
        for action in actions.values():
            action()
        for name, timing in interleaved(actions, ROUNDS).items():
            show(name, f"{timing} ms")


def main() -> None:
    print(f"{hardware()}\n\n| Wait | Time |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        commands()
        parts()


if __name__ == "__main__":
    main()
