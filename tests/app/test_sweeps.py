import csv
import shutil

import pytest
import yaml
from app_support import assert_same_run, metrics

FAILING_NETWORK = """
import sys
import torch

class Failing(torch.nn.Conv1d):
    def __init__(self, inputs, outputs, width, **unused):
        super().__init__(inputs, outputs, 1)
        self.width = width

    def forward(self, u):
        if self.training and self.width == 3:
            sys.exit("gave up")
        if self.training and self.width == 5:
            raise RuntimeError("broke <b>")
        return super().forward(u)
"""


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_failing_jobs_are_recorded_and_the_rest_finish(cli, small, tmp_path):
    (tmp_path / "own_failing.py").write_text(FAILING_NETWORK)
    sweep, network = tmp_path / "sweep", "network._target_=own_failing.Failing"
    outcome = cli("train", *small, "-m", network, "network.width=3,5,7", "hydra.sweep.dir=sweep")
    assert outcome.code == 1 and "gave up" in outcome.out and "broke" in outcome.out
    found = [(row["network.width"], row["status"]) for row in summary(sweep)]
    assert found == [("3", "failed"), ("5", "failed"), ("7", "finished")]
    assert "RuntimeError" in (sweep / "1/traceback.txt").read_text()
    assert "broke &lt;b&gt;" in (sweep / "report.html").read_text()

    written = {path: path.read_bytes() for path in (*sweep.glob("summary.*"), sweep / "report.html")}
    for path in written:
        path.unlink()
    assert cli("report", sweep).code == 0
    assert len(written) == 4 and all(path.read_bytes() == content for path, content in written.items())


@pytest.mark.slow
def test_four_parallel_jobs_share_an_empty_cache_and_match_a_serial_sweep(spawn, cli, small, tmp_path):
    sweep = ["train", *small, "-m", "seed=0,1", "training.unroll=2,3"]
    parallel = ["hydra/launcher=parallel", "hydra.launcher.n_jobs=4", "hydra.sweep.dir=parallel"]
    process = spawn(*sweep, *parallel, "data.cache_dir=empty")
    printed = process.communicate()[0]
    assert process.returncode == 0, printed
    assert printed.count("Generating") == len(list(tmp_path.glob("empty/*.h5"))) == 3
    assert cli(*sweep, "hydra.sweep.dir=serial").code == 0
    for job in "0123":
        assert_same_run(tmp_path / "parallel" / job, tmp_path / "serial" / job)
    assert summary(tmp_path / "parallel") == summary(tmp_path / "serial")


def test_changed_config_is_never_reused(cli, small, tmp_path):
    sweep, folder = ["train", *small, "-m", "hydra.sweep.dir=sweep"], tmp_path / "sweep"
    cli(*sweep, "seed=0,1")
    before = metrics(folder / "0")
    assert cli(*sweep, "seed=0", "training.learning_rate=0.1").code == 0
    assert metrics(folder / "0")["test"] != before["test"]
    assert [metrics(path) for path in folder.glob("0.superseded-*")] == [before]
    assert [row["job"] for row in summary(folder)] == ["0"]
    assert cli(*sweep, "seed=0", "training.unroll=999").code == 1
    assert summary(folder)[0]["status"] == "failed" and metrics(folder / "0")["status"] == "finished"


def test_submitit_runs_a_job(cli, small, finished, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    if not shutil.which("srun"):
        assert "launcher stopped" in cli("train", *small, "-m", "hydra/launcher=slurm").err
    local = ["hydra/launcher=submitit_local", "hydra.launcher.cpus_per_task=1", "hydra.sweep.dir=sweep"]
    assert cli("train", *small, "-m", *local).code == 0
    assert_same_run(tmp_path / "sweep/0", finished)


def test_a_received_sweep_folder_cannot_run_code(cli, small, tmp_path):
    sweep = ["train", *small, "-m", "hydra.sweep.dir=sweep"]
    assert cli(*sweep).code == 0
    config = tmp_path / "sweep/0/config.yaml"
    config.write_text(
        yaml.safe_dump(yaml.safe_load(config.read_bytes()) | {"network": {"_target_": "os.mkdir", "path": "marker"}})
    )
    assert cli(*sweep).code == 0 and not (tmp_path / "marker").exists()
