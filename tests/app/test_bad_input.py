"""A mistake gets one message that names it, before any long work."""

from pathlib import Path

import pytest
import torch
from app_support import composed

import closure
from closure.app.config.schema import Config
from closure.app.config.section import described
from closure.app.run.experiment import Experiment
from closure.errors import SetupError
from closure.keys import changed, leaves

MISTAKES = {
    "trian": "Did you mean train?",
    "train experiment=ks_dto": "+experiment=NAME",
    "train +experiment=ks_dt": "Did you mean ks_dto?",
    "train ks_dto": "key=value",
    "train training.unrol=3": "Did you mean training.unroll?",
    "train +training.unrol=3": "Did you mean training.unroll?",
    "train +network.widht=3": "Did you mean network.width?",
    "train ~training.unroll": "training.unroll is missing",
    "train training.unroll=0": "training.unroll must be",
    "train training.unroll=500": "longer than",
    "train evaluation.steps=5000": "evaluation.steps",
    "train network.difference=flase": "true or false",
    "train run=nowhere training.updates=100": "resume=RUN_DIR",
    "train seed=0,1": "-m",
    "train device=cuda:99": "device=cpu",
    "train training.batch_size=10000000000": "GB of memory",
    "train data.test.trajectories=10000000000": "GB free",
    "train network.hidden=[1000000,1000000]": "GB of memory",
    "train pde.cells=2000": "pde.cells",
    "train pde.cels=64": "Did you mean pde.cells? If its class takes that argument",
    "train solver=euler": "solver",
    "train +experiment=kdv_energy pde.cells=45": "equal blocks",
    "train +experiment=kdv_energy pde.subgrid=true": "singular_vector",
    "train +experiment=kdv_energy training.mirror=true": "training.mirror=false",
    "train +experiment=kdv_energy evaluation.cells=60": "evaluation.cells",
    "train +experiment=burgers_energy model=hybrid training=trajectory": "continuous model",
    "train +experiment=burgers_energy pde.boundary=periodic": "pde.boundary=inflow",
    "train +experiment=burgers_energy data.shifts=2": "periodic",
    "train +experiment=l96_memoryless training.mirror=true": "training.mirror=false",
    "train +experiment=l96_memoryless network=gru": "model=recurrent",
    "train +experiment=l96_delay network=smagorinsky": "present state",
    "train +experiment=l96_best protocol=thesis": "Leave out protocol=thesis",
    "train +experiment=ks_best dtype=float32": "dtype=float64",
    "train +experiment=ks_best training.clip=1": "gauss_newton",
    "train model=hybrid training=derivative": "Derivative fitting",
    "train data.cache_dir=file/below": "data.cache_dir=DIR",
    "train hydra.run.dir=file/below": "file/below",
    "train name=a(1)=b": "quotes",
    "train data.filter=box": "block_average",
    "train data.path=file": "+experiment=own_data",
    "train +experiment=own_data": "data.path=",
    "train +experiment=own_data data.path=file": "is empty",
    "train +experiment=own_data data.path=file protocol=thesis": "no recipe",
    "train +experiment=kdv_energy data.filter=gaussian": "data.filter=block_average",
    "train pde=custom pde.subgrid=energy_fit": "+pde.subgrid=VALUE",
    "train pde=navier_stokes pde.filter_rate=20": "+pde.filter_rate=VALUE",
    "train +experiment=kolmogorov pde.filter_cutoff=0.3": "pde.filter_rate above 0",
    "train +experiment=qg_eddy +evaluation.climate_baseline.cells=16": "cannot change pde.cells",
    "train pde=custom pde.linear=[0,0,1] pde.boundary=dirichlet training.loss_waves=2": "loss_waves needs a periodic",
    "train pde=none": "data.path=FILE",
    "train pde=custom": "no terms",
    "train pde=custom pde.linear=[0,0,-1]": "order 2",
    "train pde=custom pde.linear=[0,0,1] pde.cells=100000000": "GB of memory",
    "train pde=custom pde.linear=[0,0,1] training.unroll=0": "training.unroll must be",
    "train pde=own pde._target_=nowhere.Mine": "code_dir=DIR",
    "train --config-dir nowhere": "not a folder",
    "train solver.step=1e-9": "solver.step=1e-09 takes 500,000,000 steps",
    "train data.solver.step=1e-9": "data.solver.step=1e-09 takes",
    "train training.updates=true": "a whole number of at least 1 or null",
    "train model.kind=other": "continuous, discrete, direct",
    "train data=3": "There is no data called 3",
    "train solver.step=auto pde.cells=auto": "pde.cells",
    "train data.shifts=auto": "cannot be auto",
    "train -m training.unroll=4,0": "training.unroll must be",
    "train -m seed=0,1 hydra.sweep.subdir=x": "the same folder",
    "train --info": "no option --info",
    "train code_dir=nowhere": "not a folder",
    "train pde=burgers": "data=NAME",
    "train training=two_stage +training.stages.derivatives.unrol=2": "stages.derivatives.unroll?",
    "inspect": "closure inspect FILE",
    "inspect nowhere.h5": "does not exist",
    "init file/below": "file/below",
    "export nowhere model.pt2": "not a run folder",
    "export nowhere": ".pt2",
    "train -m seed=0,1 hydra.sweep.dir=file/below": "file/below",
    "train resume=nowhere": "not a run folder",
    "train resume=nowhere seed=1": "leave out seed",
    "evaluate": "run=RUN_DIR",
    "evaluate +experiment=ks_dto weights=nowhere": "does not exist",
    "evaluate +experiment=ks_dto training.unroll=3 weights=nowhere": "published no weights",
    "reproduce": "table=NAME",
    "reproduce table=t5_77": "Did you mean t5_7?",
    "reproduce table=t5_7 seeds=0": "seeds must be",
    "reproduce table=t5_7 seed=0,1": "seeds=N",
    "reproduce table=t5_7 protocol=slow": "fast, thesis",
    "reproduce table=t5_7 training.unrol=1": "Did you mean training.unroll?",
    "reproduce table=t5_7 evaluation.steps=5000": "t5_7/reference",
    "reproduce table=t5_7 weights=nowhere": "does not exist",
    "reproduce table=t5_7 output=file/below": "output=DIR",
    "report": "closure report DIR",
    "report nowhere": "holds no sweep",
}


@pytest.mark.parametrize("command", MISTAKES)
def test_mistake_gets_one_message_and_leaves_nothing(command, cli, tmp_path):
    (tmp_path / "file").touch()
    outcome = cli(*command.split())
    assert outcome.code == 2
    assert outcome.err.startswith("error: ") and MISTAKES[command] in outcome.err
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["file"]


@pytest.mark.parametrize("value", ["text", -1.5, None])
def test_any_value_of_any_setting_is_accepted_or_explained(value, small, cli):
    valid, unexplained = composed(small).plain(), {}
    for key in {*described(Config), *leaves(valid)}:
        try:
            Experiment(Config.checked(changed(valid, {key: value})))
        except SetupError:
            pass
        except Exception as error:
            unexplained[key] = repr(error)
    assert unexplained == {}


def test_an_instance_in_place_of_a_class_is_refused():
    with pytest.raises(SetupError, match="Give the class Conv1d itself"):
        closure.train({"network": torch.nn.Conv1d(1, 1, 1)})


def test_an_experiment_without_its_package_line_is_told_which_line(cli, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text("defaults:\n  - override /network: small\nname: mine\n")
    outcome = cli("train", "--config-dir", ".", "+experiment=mine")
    assert outcome.code == 2 and "mine.yaml" in outcome.err and "# @package _global_" in outcome.err


@pytest.mark.parametrize("where", ["environment", "memory.max", "memory/memory.limit_in_bytes"])
def test_the_memory_limit_of_a_slurm_job_is_honoured(where, cli, tmp_path, monkeypatch):
    if where == "environment":
        monkeypatch.setenv("SLURM_MEM_PER_NODE", "95")
    else:
        limit = tmp_path / Path(where).parent / "slurm/job_7" / Path(where).name
        limit.parent.mkdir(parents=True)
        limit.write_text("100000000\n")
        (tmp_path / "cgroup").write_text("0::/slurm/job_7/step_0\n")
        monkeypatch.setattr("closure.resources.CGROUPS", tmp_path)
        monkeypatch.setattr("closure.resources.OWN_CGROUPS", tmp_path / "cgroup")
    assert "and there is 0.1 GB" in cli("train", "+experiment=ks_dto", "training.batch_size=2000").err
