"""What each command does with one composed config."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from closure.app.settings import resolve
from closure.errors import SetupError

# The heavy imports are inside the commands: --help and mistakes in the arguments do not wait for them.


def train(config: DictConfig) -> None:
    """Also evaluates, which is a run whose weights are given."""
    hydra = HydraConfig.get()
    settings, path = resolve(config), Path(hydra.runtime.output_dir)

    from closure.app.jobs import run_job, try_job
    from closure.app.summary import print_summary

    if hydra.mode == RunMode.MULTIRUN:
        metrics = try_job(settings, path)
    elif resume := settings["resume"]:
        path = Path(str(resume))
        metrics = run_job(settings | {"resume": None}, path, reuse=True)
    else:
        metrics = run_job(settings, path)
    if metrics["status"] != "failed":
        print_summary(metrics, path)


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

    checks.check_data(settings)
    for split in datasets.SPLITS:
        data = datasets.load(settings, split)
        print(f"{split}: {len(data)} trajectories of {data.length} snapshots in {datasets.path(settings, split)}")
