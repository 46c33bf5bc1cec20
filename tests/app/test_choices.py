"""What the user types takes effect, or is refused."""

import json

import pytest
from app_support import composed, options
from omegaconf import OmegaConf

from closure.app import CONFIG_DIR
from closure.app.build import models
from closure.app.resolve.pending import provisional
from closure.keys import leaves

GROUPS = ("pde", "data", "model", "network", "solver", "gradient", "training", "evaluation")
# Some data takes these from any equation.
BORROWED = {
    "pde.drag": 1,
    "pde.forcing_wavenumber": 1,
    "pde.viscosity": 1,
    "pde.forcing": 1,
    "pde.boundary": "periodic",
} | dict.fromkeys(("pde.beta", "pde.depth_ratio", "pde.deformation_radius", "pde.shear"), 1)
ONE_OF_EACH_KIND = ("burgers_best", "kdv_energy", "kolmogorov", "own_data")
# What an option leaves to the user.
NEEDS = {"data=file": ["data.path=mine.h5"]} | {f"pde={x}": ["pde._target_=mine.Mine"] for x in ("own", "ode")}


def promised(group, option):
    """The values in the option's own section, read from its files without Hydra. Interpolations are left out."""
    path = CONFIG_DIR / group / f"{option}.yaml"
    content, values = OmegaConf.to_container(OmegaConf.load(path)), {}
    for base in content.pop("defaults", []):
        if isinstance(base, str) and base != "_self_":
            values |= promised(group, base.partition("@")[0])
    values |= leaves(content.get(group, {}) if path.read_text().startswith("# @package _global_") else content, group)
    return {key: value for key, value in values.items() if value != "???" and "${" not in str(value)}


@pytest.mark.parametrize(
    "experiment",
    [pytest.param(x, marks=() if x in ONE_OF_EACH_KIND else pytest.mark.slow) for x in options("experiment")],
)
def test_every_option_of_every_group_takes_effect(experiment):
    """Each command chooses in every group at once, and the protocols take turns."""
    recipe = (CONFIG_DIR / "experiment" / f"{experiment}.yaml").read_text().split("/recipe: ")[1].partition("/")[0]
    for turn in range(max(len(options(group)) for group in GROUPS)):
        chosen = {group: options(group)[turn % len(options(group))] for group in GROUPS}
        typed = [f"{group}={option}" for group, option in chosen.items()]
        protocol = (
            "fast"
            if chosen["pde"] in ("own", "ode", "custom", "navier_stokes")
            else options(f"recipe/{recipe}")[-(turn % 2)]
        )
        extra = [x for choice in typed for x in NEEDS.get(choice, [])] + [f"++{key}={x}" for key, x in BORROWED.items()]
        found = leaves(composed([f"+experiment={experiment}", f"protocol={protocol}", *typed, *extra]).plain())
        for group, option in chosen.items():
            for key, value in promised(group, option).items():
                is_from_the_file = experiment == "own_data" and key in ("pde.cells", "pde.domain_extent")
                if key not in BORROWED:
                    assert found[key] == ("auto" if is_from_the_file else value), (group, option, key)
        stages = {key.split(".")[2] for key in promised("training", chosen["training"]) if ".stages." in key}
        assert {key.split(".")[2] for key in found if ".stages." in key} == stages


def stages(*overrides):
    return models.stages(provisional(composed(overrides)))


def test_a_typed_option_wins_over_the_recipe():
    assert composed(["+experiment=burgers_best", "network=small"]).network.arguments["hidden"] == [2]
    thesis = ["+experiment=burgers_closure", "protocol=thesis"]
    assert composed(thesis).gradient.method == "interpolating_adjoint"
    assert composed([*thesis, "gradient=backprop"]).gradient.method == "backprop"


def test_a_typed_value_wins_over_every_stage_and_a_typed_stage_over_that():
    assert [stage.unroll for stage in stages("training=single_step")] == [1]
    assert [stage.unroll for stage in stages("training=single_step", "training.unroll=8")] == [8]
    assert [stage.batch_size for stage in stages("+experiment=kdv_energy", "training={batch_size:5}")] == [5, 5]
    both = ["training.stages.derivatives.updates=3", "training.updates=7"]
    assert [stage.updates for stage in stages("+experiment=kdv_energy", *both)] == [3, 7]
    in_epochs = stages("training=two_stage", "+training.stages.derivatives.epochs=2")
    assert [(stage.updates, stage.epochs) for stage in in_epochs] == [(None, 2), (2000, None)]
    in_updates = stages("+experiment=kdv_energy", "protocol=thesis", "training.updates=7")
    assert [(stage.updates, stage.epochs) for stage in in_updates] == [(7, None)] * 2


@pytest.fixture
def mine(tmp_path):
    files = {
        "experiment/mine": "# @package _global_\nnetwork: {hidden: [3], activation: relu}\nsolver: {method: rk4}",
        "network/small": "defaults: [convolutional, _self_]\nhidden: [7]",
        "pde/few": "defaults: [custom, _self_]\ncells: 12",
    }
    for name, text in files.items():
        (tmp_path / "configs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "configs" / f"{name}.yaml").write_text(text)
    return ["train", "--config-dir", "configs", "--sources"]


def sources(printed):
    return {" ".join(line.partition("#")[0].split()): line.partition("# ")[2] for line in printed.splitlines()}


def test_each_value_names_what_set_it(cli, mine):
    found = sources(cli(*mine, "+experiment=mine", "network=small", "seed=3", "++training={unroll:2}").out)
    assert found["training.unroll: 2"] == "++training={unroll:2}"
    assert found["network.hidden: [7]"] == "network/small.yaml"
    assert found["solver.method: rk4"] == "experiment/mine.yaml"
    assert (found["seed: 3"], found["training.clip: null"]) == ("seed=3", "default")


def test_the_grid_of_the_users_own_option_is_not_replaced_by_a_files(cli, mine):
    found = sources(cli(*mine, "+experiment=own_data", "data.path=u.h5", "pde=few").out)
    assert {"pde.cells: 12", "pde.domain_extent: auto"} <= set(found)


def test_a_run_records_what_set_its_values(finished):
    found = json.loads((finished / "provenance.json").read_bytes())["sources"]
    assert (found["training.updates"], found["pde.forcing"]) == ("training.updates=3", "pde/lorenz96.yaml")


@pytest.mark.parametrize(
    ("command", "need"),
    [
        ("train +experiment=ks_derivative gradient=quadrature_adjoint", "training=trajectory"),
        ("train +experiment=ks_derivative -m training.unroll=4,8", "training=trajectory"),
        ("train +experiment=ks_derivative -m gradient=backprop,quadrature_adjoint", "training=trajectory"),
        ("train solver.rtol=1e-8", "solver.adaptive=true"),
        ("train training.penalty_weight=0.1", "training.penalty"),
        ("train model.decay=1", "model=anode"),
        ("train network=smagorinsky scaling.output_scale=2", "a network that takes it"),
        ("train +experiment=burgers_closure evaluation.threshold=0.1", "lyapunov_time"),
        ("train data.tolerance=0.1", "data.fine.cells=auto"),
        ("train gradient.truncate=50", "a longer training.unroll"),
        ("train data.variable=u", "data.path"),
        ("train +experiment=own_data data.path=u.h5 data.spin_up=4", "generated data"),
        ("reproduce table=t5_11 model.decay=1", "model=anode"),
    ],
)
def test_a_choice_that_would_change_nothing_is_refused(command, need, cli):
    outcome = cli(*command.split())
    assert outcome.code == 2 and "no effect" in outcome.err and need in outcome.err
