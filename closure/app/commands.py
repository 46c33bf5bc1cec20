"""What each command does with one composed config."""

from contextlib import chdir
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from closure.app import sweeps
from closure.app.settings import resolve
from closure.errors import SetupError

# The heavy imports are inside the commands: mistakes in the arguments do not wait for them.


def train(config: DictConfig) -> None:
    """Also evaluates, which is a run whose weights are given."""
    hydra = HydraConfig.get()
    # Relative paths mean what they meant where the command was typed, even with hydra.job.chdir=true.
    with chdir(hydra.runtime.cwd):
        if hydra.mode == RunMode.MULTIRUN:
            sweeps.run_job(config, hydra)
            return
        settings = resolve(config)

        from closure.app.jobs import run_job
        from closure.app.summary import print_summary

        path = Path(str(settings["resume"] or hydra.runtime.output_dir)).expanduser()
        print_summary(run_job(settings | {"resume": None}, path, reuse=bool(settings["resume"])), path)


def evaluate(config: DictConfig) -> None:
    if not (config.run or config.weights):
        raise SetupError(
            "Say what to evaluate: run=RUN_DIR for a trained run, or +experiment=NAME weights=DIR for the "
            "author's published weights."
        )
    train(config)


def generate(config: DictConfig) -> None:
    settings = resolve(config)

    from closure.app import checks, datasets
    from closure.app.settle import settled_data

    with chdir(HydraConfig.get().runtime.cwd):
        settings, notes = settled_data(settings)
        for note in notes:
            print(note)
        checks.check_data(settings)
        for split in datasets.SPLITS:
            count, length = datasets.load(settings, split).snapshots.shape[:2]
            print(f"{split}: {count} trajectories of {length} snapshots in {datasets.path(settings, split)}")
