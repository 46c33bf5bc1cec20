"""Every setting, with its type, bounds, default and meaning. The checks, --help and docs/keys.md come from here.

The type parameter `Auto` is "auto" in a Config, and nothing in a Resolved.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr

from closure.app.config.section import Section, key
from closure.keys import Plain, changed, lookup
from closure.user_code import UserCode

if TYPE_CHECKING:
    from typing import Never

    from closure.basis import Basis
else:
    Never = type("Never", (), {})  # pydantic needs a class, and this one has no instances

AUTO = "auto"
SPLITS = ("train", "validation", "test")
OF_A_CLASS = ("pde.", "network.", "data.fine.", "data.initial_condition.")  # their keys are a class's arguments
WALL_KEYS = {"boundary", "wall_values"}
Count = Annotated[int, Field(strict=True, ge=1)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Precision = Literal["float32", "float64"]
Axis = Literal["trajectory", "time", "x", "y", "z"]
Names = str | tuple[str, ...]
Boundary = Literal["periodic", "inflow", "dirichlet", "neumann"]


class Call(Section, extra="allow"):
    target: str | None = Field(None, alias="_target_", description="The class. Any other key is an argument of it.")

    @property
    def arguments(self) -> Plain:
        return dict(self.model_extra or {})

    @property
    def is_own(self) -> bool:
        return not (self.target or "closure.").startswith("closure.")


class LossTerm(Call):
    weight: NonNegative = 1.0


Drawn = dict[str, Number | tuple[Number, Number] | Call | tuple[Axis, ...]]


class Pde[Auto](Call):
    cells: Count | tuple[Count, ...] | Auto = key(AUTO, "The number of cells, or one for each axis: [] for an ODE.")
    domain_extent: Positive | tuple[Positive, ...] | Auto = key(AUTO, "The length of the domain.")
    origin: Number | tuple[Number, ...] = key(0.0, "Where the first cell begins. It is filled in.")
    boundary: Boundary | tuple[Any, ...] = key("periodic", "What happens at the ends. Unlike walls are [LEFT,RIGHT].")
    wall_values: Number | str | tuple[Any, ...] = key(0.0, "u at a Dirichlet wall, or du/dx at a Neumann one.")
    subgrid: Literal["singular_vector", "energy_fit"] | None = key(None, "Adds a variable for the unresolved energy.")

    @property
    def has_walls(self) -> bool:
        return self.boundary not in ("periodic", "inflow")


class Reduction(Section):
    modes: Count | None = key(None, "Reduces the equation to the coefficients of so many POD modes.")
    digest: str | None = key(None, "Is filled in from the basis.")


class Scaling[Auto](Section):
    input_shift: Number | Auto = key(0.0, "Is taken from the network's input.")
    input_scale: Positive | Auto = key(1.0, "Then divides that input.")
    output_scale: Number | Auto = key(1.0, "Multiplies the network's output.")
    rate_scale: Positive | Auto = key(1.0, "Divides the coarse right-hand side, where the network reads that.")
    last_layer_gain: Number = key(1.0, "Multiplies the last layer's initial weights.")


class FieldUnits[Auto](Section):
    shift: tuple[Number, ...] | Auto | None = key(None, "The mean of each field.")
    scale: tuple[Positive, ...] | Auto | None = key(None, "Its standard deviation. With null there are no units.")
    term: tuple[Positive, ...] | Auto | None = key(None, "The size of what the coarse equation misses in it.")
    network: bool | Auto = key(False, "Whether the network reads and gives standard units.")
    of_network: dict[str, tuple[Number, ...]] | None = key(None, "Is filled in if the network's three are others.")
    conditions: dict[str, tuple[Number, Positive]] | Auto = key({}, "The mean and deviation of each that it reads.")


class TimeStepper[Auto](Section):
    method: str | None = key(..., "The name of the scheme, which the solver group sets.")
    step: Positive | Auto | None = key(None, "The longest step. With null it is the snapshot interval.")
    adaptive: bool = key(False, "Controls the error of each step.")
    rtol: NonNegative = key(1e-3, "The relative tolerance of that control.")
    atol: NonNegative = key(1e-6, "The absolute tolerance.")
    max_steps: Count = key(1000, "Attempts per snapshot, after which an adaptive solve has diverged.")

    @property
    def has_tolerances(self) -> bool:
        return self.adaptive or str(self.method).startswith(("dopri", "bosh", "fehlberg", "adaptive_", "kencarp47_"))


class Split[Auto](Section):
    trajectories: Count | Auto = key(..., "The number of trajectories.")
    snapshots: Count | Auto = key(..., "The stored snapshots of each.")
    conditions: Drawn | None = key(None, "How some of data.conditions are drawn in this split.")

    @property
    def sizes(self) -> Plain:
        return {"trajectories": self.trajectories, "snapshots": self.snapshots}


class Data[Auto](Section):
    cache_dir: str = key("data", "The folder of the data cache.")
    seed: Whole = key(0, "Seeds the initial states.")
    fine: Pde[Auto] = key(..., "The equation of the fine simulation.")
    tolerance: Positive | None = key(0.005, "The error in space up to which data.fine.cells=auto refines.")
    initial_condition: Call = key(..., "The random start of the fine simulation.")
    conditions: Drawn | tuple[str, ...] | None = key(None, "A file's conditions, or how each is drawn, by its name.")
    condition_axes: dict[str, tuple[str, ...]] = key({}, "Is filled in with the axes along which each varies.")
    solver: TimeStepper[Auto] = key(..., "The solver of the fine simulation.")
    dtype: Precision | Auto = key("float64", "The precision of the fine simulation and of the stored data.")
    dt: Positive | Auto = key(..., "The time between stored snapshots.")
    spin_up: Whole = key(0, "Snapshots that are dropped from the start.")
    early_spin_up: Whole = key(0, "Snapshots before those, on half the fine cells along each axis, at twice the step.")
    device: str = key("cpu", "Where the fine simulation runs: cpu, cuda or cuda:N.")
    shifts: Count | Auto = key(1, "Training trajectories from each fine one, at offsets within a coarse cell.")
    filter: str = key("block_average", "Or gaussian, spectral_cutoff, spectral_centred, subsample or face_average.")
    filter_width: Positive = key(1.0, "The width of the Gaussian filter, in coarse cells.")
    locate: bool = key(True, "Puts the coarse grid where the filter gives its values. With false it begins at 0.")
    stride: Count = key(1, "The model sees every so-manyth snapshot.")
    train: Split[Auto] = key(..., "The data that the weights are fitted to.")
    validation: Split[Auto] = key(..., "The data that chooses the best weights.")
    test: Split[Auto] = key(..., "The data that gives the scores.")
    digest: str | None = key(None, "Is filled in from the file, or from the code of the fine simulation.")
    path: str | None = key(None, "A file to read in place of a simulation, with +experiment=own_data.")
    variable: Names | None = key(None, "The file's field, or a list of fields. Here and below, null is inferred.")
    derivative: Names | bool | None = key(None, "Its time derivative. With false that is ignored.")
    axes: tuple[str, ...] | None = key(None, "The role of each axis, such as [trajectory,time,x].")
    t: str | bool | None = key(None, "The variable that holds the times. With false they are ignored.")
    x: Names | bool | None = key(None, "The same for the points.")
    trajectories: tuple[Any, ...] | None = key(None, "Reads only those from FIRST to before STOP: [FIRST,STOP].")
    times: tuple[Any, ...] | None = key(None, "The same for the snapshots.")
    endpoint: bool | Whole | None = key(None, "If the last point repeats the first or is on a wall; or a ghost count.")
    periodic: Literal[True] | None = key(None, "Joins ends that do not meet.")
    imaginary: Literal["drop", "channel"] | None = key(None, "What becomes of an imaginary part.")
    time_unit: str | None = key(None, "The unit of time of the equation, such as seconds or days.")
    split: tuple[Number, ...] = key((0.6, 0.2, 0.2), "The file's shares for training, validation and test.")
    gap: Whole | None = key(None, "Snapshots that are left out between parts in time.")
    max_residual: Positive | None = key(0.25, "A file that fits the equation worse than this is refused.")

    def drawn_in(self, split: str) -> Drawn:
        return (self.conditions if isinstance(self.conditions, dict) else {}) | (getattr(self, split).conditions or {})

    @property
    def samplers(self) -> list[Call]:
        return [spec for split in SPLITS for spec in self.drawn_in(split).values() if isinstance(spec, Call)]


class ModelForm[Auto](Section):
    kind: Literal["continuous", "discrete", "direct"] = key("continuous", "Where the network enters.")
    physics: bool = key(True, "Whether the coarse equation is part of the model.")
    memory: Whole = key(0, "The past states that a discrete model reads, or a continuous one's latent channels.")
    defects: bool = key(False, "A discrete model also reads what the solver missed on its past steps.")
    prediction: bool = key(False, "A discrete model also reads the result of the solver's present step.")
    latent: Whole = key(0, "The channels that a discrete model's recurrent network keeps.")
    decay: NonNegative | Auto = key(3.0, "The decay rate of a continuous model's latent channels.")
    warmup: Count = key(40, "The snapshots that initialise latent channels.")
    conditions: tuple[str, ...] | Auto = key((), "The conditions that the network reads, as further channels.")


class Gradient(Section):
    method: str = key(..., "How the solver is differentiated, which the gradient group sets.")
    checkpoint: bool = key(False, "Recomputes each interval in the backward pass, to save memory.")
    truncate: Count | None = key(None, "Cuts the gradient every so many snapshots.")


class Training[Auto](Section):
    objective: Literal["trajectory", "derivative"] = key("trajectory", "Fits forecasts, or time derivatives.")
    unroll: Count | Auto = key(8, "The predicted snapshots in each window.")
    ramp: Annotated[NonNegative, Field(le=1)] | bool = key(False, "The share of the updates in which the unroll grows.")
    context: Count | None = key(None, "The given snapshots in each window, if more than the model needs.")
    snapshots: Count | None = key(None, "Uses only the first so many of each training trajectory.")
    labels: Literal["stored", "finite_difference"] = key("stored", "Where the derivatives come from.")
    loss_decay: NonNegative = key(0.0, "Weights the squared error at time t by exp(-2 loss_decay t).")
    geometric: bool = key(False, "Takes the geometric mean of the squared error over windows and steps.")
    loss_waves: Positive | None = key(None, "Errors in waves shorter than so many on the longest side count less.")
    loss_order: Positive = key(1.0, "The power of the wavenumber by which `loss_waves` divides them.")
    teacher_forcing: Positive | None = key(None, "The updates or epochs on whose scale teacher forcing fades.")
    input_noise: NonNegative = key(0.0, "The standard deviation of noise on the given snapshots.")
    mirror: bool = key(False, "Also trains on the mirror images and rotations that solve the equation.")
    penalty: str | None = key(None, "l2, spectral_radius, spectral_abscissa, eigenvalue_squares or unstable_squares.")
    penalty_weight: NonNegative = key(1e-6, "Multiplies that penalty.")
    loss_terms: dict[str, LossTerm] = key({}, "Your own terms of the loss by name, each a _target_ with a weight.")
    updates: Count | None = key(2000, "The length of training, in batches of random windows.")
    epochs: Count | None = key(None, "The length in passes over tiled windows, in place of updates.")
    max_updates: Whole | None = key(None, "Stops any run early, and leaves its schedules as they are.")
    starts: Count = key(1, "Shares the length among so many initial weights, and keeps what validates best.")
    batch_size: Count = key(32, "The windows in each update.")
    optimiser: Literal["adam", "soap", "full_soap", "gauss_newton", "nelder_mead"] | Auto = key(
        "soap", "The optimiser."
    )
    learning_rate: Positive = key(1e-2, "The peak rate.")
    schedule: Literal["constant", "linear"] = key("linear", "A linear rate rises shortly, and then falls to 0.")
    clip: Positive | None = key(None, "The largest norm of the gradient.")
    validate_every: Count = key(200, "The updates or epochs between validations.")
    validation_metric: Literal["loss", "rmse", "vpt", "correlation_time"] = key("loss", "What validation measures.")
    validation_steps: Count | None = key(None, "The length of its forecasts. With null it is evaluation.steps.")
    validation_trajectories: Count | None = key(None, "Validates on only the first so many.")
    validation_snapshots: Count | None = key(None, "Uses only the first so many of each.")
    patience: Count | None = key(None, "Ends a stage after so many updates or epochs with no better validation.")
    keep: Literal["best", "last"] = key("best", "The weights that are tested.")
    stages: dict[str, Plain] | None = key({}, "Named stages in order, each with the training keys that it changes.")


class Scoring[Auto](Section):
    steps: Count | Auto = key(..., "The predicted snapshots of each test forecast.")
    context: Count | Auto = key(1, "Its given snapshots.")
    window_stride: Count | Auto | None = key(None, "Snapshots between a trajectory's forecasts. With null it has one.")
    lyapunov_time: Positive | None = key(None, "The unit of the valid prediction time (VPT). With null there is none.")
    threshold: Positive = key(0.4, "The relative error that ends the VPT.")
    correlation: Annotated[Positive, Field(le=1)] | None = key(None, "The level that ends the correlation time.")
    channels: Count | None = key(None, "Scores read only the first so many channels.")
    cells: Count | None = key(None, "Scores read the fields averaged to so many cells along each axis.")
    domain_factor: Count = key(1, "Tests on a domain so many times as long, with cells of the same size.")
    diagnostics: tuple[str | Call, ...] = key((), "Further measurements, such as [long_run,{_target_:my.function}].")
    long_run_steps: Count = key(4000, "The length of the lyapunov, long_run and climate forecasts.")
    climate_runs: Count = key(6, "The runs in each ensemble of the climate diagnostic.")
    climate_baseline: Plain = key({}, "The keys under pde that have other values in its runs with no network.")

    @property
    def shipped_diagnostics(self) -> list[str]:
        return [x for x in self.diagnostics if isinstance(x, str)]

    @property
    def own_diagnostics(self) -> list[Call]:
        return [x for x in self.diagnostics if isinstance(x, Call)]


class Published(Section):
    metric: Literal["vpt", "rmse"] | None = key(None, "The score that was published.")
    value: NonNegative | None = key(None, "Its value.")
    source: str | None = key(None, "Where it stands in the thesis.")


@dataclass(frozen=True, eq=False)
class Context:
    """What goes with the settings and is not one of them."""

    code: UserCode = field(default_factory=UserCode)
    sources: dict[str, str] = field(default_factory=dict)  # the file or override that set each key
    interpolated: frozenset[str] = frozenset()  # the keys that other values refer to
    earlier_cache: Path | None = None  # a stored run's, which is read and never written
    basis: Basis | None = None  # of a reduced model, once it is fitted


class Settings[Auto](Section):
    name: str = key("custom", "Labels the outputs and names their folder.")
    protocol: Literal["fast", "thesis"] = key(..., "Whether training follows the thesis or our faster recipe.")
    seed: Whole = key(0, "Seeds the initial weights and the batches.")
    device: str = key(AUTO, "cpu, cuda or cuda:N. auto takes the one that should be faster for this work.")
    dtype: Precision | Auto = key("float32", "The precision of the model.")
    accelerate: bool | Literal["auto"] = key(AUTO, "Uses the fast kernels. With auto, only for work that repays them.")
    figures: bool = key(True, "Draws the run's figures.")
    forecasts: Whole = key(4, "The number of test forecasts in forecasts.h5.")
    tensorboard: bool = key(False, "Also logs the history for TensorBoard, which must be installed.")
    checkpoint_seconds: Positive = key(30.0, "The time between checkpoints.")
    resume: str | None = key(None, "A run folder to continue.")
    run: str | None = key(None, "A run folder to evaluate.")
    init: str | None = key(None, "A run folder whose weights training starts from.")
    weights: str | None = key(None, "A folder of the thesis author's .jld2 files, to evaluate in place of training.")
    trust_code: bool = key(False, "Lets resume=, run= and init= execute the code of that run's own classes.")
    code_dir: str | None = key(None, "The folder of your own modules. With null it is the working folder.")
    code_digest: str | None = key(None, "Is filled in from the code of your equation and network.")
    behaviour_digest: str | None = key(None, "Is filled in from what the equation and the network compute.")
    weights_digest: str | None = key(None, "Is filled in from the weights of run= or init=.")
    request_digest: str | None = key(None, "Is filled in from the settings before anything was measured.")
    measured: tuple[str, ...] = key((), "Is filled in with the keys that were auto.")
    pde: Pde[Auto] = key(..., "The coarse equation.")
    reduction: Reduction = key({}, "The Galerkin projection of that equation, if any.")
    network: Call = key(..., "The learned term.")
    layers: Plain = key({}, "The hidden layers of network=lorenz96, for each kind of model and memory.")
    scaling: Scaling[Auto] = key({}, "Fixed scales, for whichever network takes them.")
    units: FieldUnits[Auto] = key({}, "The size of each field. The thesis's experiments have none.")
    data: Data[Auto] = key(..., "The fine simulation or the file, and its splits.")
    model: ModelForm[Auto] = key({}, "How the equation and the network make a model.")
    solver: TimeStepper[Auto] = key(..., "The solver of the coarse model.")
    gradient: Gradient = key(..., "The gradient of a forecast.")
    training: Training[Auto] = key({}, "How the weights are fitted.")
    evaluation: Scoring[Auto] = key(..., "The test forecasts.")
    published: Published = key({}, "The figure that the closing summary shows beside ours.")
    _context: Context = PrivateAttr(default_factory=Context)

    @classmethod
    def of(cls, values: Plain, context: Context) -> Self:
        settings = cls.checked(values)
        settings._context = context
        return settings

    def replacing(self, changes: Plain) -> Self:
        """A copy with other values at these dotted keys."""
        return self.of(changed(self.plain(exclude_unset=True), changes), self._context)

    @property
    def context(self) -> Context:
        return self._context

    @property
    def has_space(self) -> bool:
        """Whether the model's state has an axis of space."""
        return self.pde.cells != () and not self.reduction.modes

    @property
    def will_train(self) -> bool:
        return not (self.weights or self.run)

    @property
    def splits(self) -> tuple[str, ...]:
        """Those that the run reads. Nothing is chosen for published weights, so they need no validation."""
        is_validated = not self.weights or "ensemble" in self.evaluation.diagnostics
        return (*["train"] * self.will_train, *["validation"] * is_validated, "test")

    @property
    def source(self) -> Path | None:
        """The run that gives the weights."""
        return Path(folder).expanduser() if (folder := self.run or self.init) else None

    @property
    def model_calls(self) -> list[Call]:
        """Those that do not make the data."""
        return [self.pde, self.network, *self.training.loss_terms.values(), *self.evaluation.own_diagnostics]

    @property
    def own_calls(self) -> list[Call]:
        calls = *self.model_calls, self.data.fine, self.data.initial_condition, *self.data.samplers
        return [call for call in calls if call.is_own]


class Config(Settings[Literal["auto"]]):
    """What was asked for. A value may be "auto", which only the equation or the data can decide."""


class Resolved(Settings[Never]):
    """What runs. Only this can be built or fingerprinted."""

    @property
    def interval(self) -> float:
        """The time between the snapshots that the model sees."""
        return self.data.dt * self.data.stride

    def on_test_domain(self) -> Resolved:
        """With both grids `evaluation.domain_factor` times as long."""
        factor, values = self.evaluation.domain_factor, self.plain()
        keys = [f"{grid}.{size}" for grid in ("pde", "data.fine") for size in ("cells", "domain_extent")]
        sizes = {key: size for key in (*keys, "evaluation.cells") if (size := lookup(values, key))}
        longer = {key: [factor * n for n in x] if isinstance(x, list) else factor * x for key, x in sizes.items()}
        if self.data.initial_condition.target == "closure.RandomWaves":  # which then keep their wavelengths
            longer["data.initial_condition.repeats"] = factor * self.data.initial_condition.arguments.get("repeats", 1)
        return self.replacing(longer | {"evaluation.domain_factor": 1}) if factor > 1 else self
