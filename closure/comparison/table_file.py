"""Table files: the runs that a table needs, its layout and the published values. docs/sweeps.md has the format."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml
from pydantic import ConfigDict, PositiveInt, TypeAdapter, ValidationError, with_config

from closure.errors import SetupError
from closure.keys import suggestion

MODES = ("fast", "thesis", "weights")
References = str | list[str]


@dataclass(frozen=True)
class Run:
    """`overrides` always apply, then those of the mode.

    `like` extends a run, `of` evaluates its weights, and `tunes` trains on from them.
    """

    overrides: str = ""
    fast: str = ""
    thesis: str = ""
    weights: str = ""
    like: str | None = None
    of: str | None = None
    tunes: str | None = None
    only: list[Literal["fast", "thesis", "weights"]] | None = None


@dataclass(frozen=True)
class Column:
    label: str
    value: str
    digits: int = 2
    scale: float = 1.0
    scientific: bool = False
    better: Literal["higher", "lower"] | None = None
    compare: bool = True
    tolerance: float = 0.0

    @property
    def counts(self) -> tuple[str, ...]:
        """The kinds of forecast to count beside this figure."""
        return {"vpt": ("diverged", "censored"), "rmse": ("diverged",)}.get(self.value.partition(".")[0], ())


@dataclass(frozen=True)
class Row:
    """Several runs share the columns equally, from left to right."""

    label: str
    run: str | list[str | None]
    published: list[float | None] | None = None
    within: str | None = None
    cause: str | dict[str, str] | None = None


@dataclass(frozen=True)
class Conclusion:
    """That `first` is better than `second` or, with a `margin`, that they differ by less than it."""

    claim: str
    first: References
    second: References
    margin: float | None = None


@dataclass(frozen=True)
class TableFigure:
    kind: str
    caption: str
    runs: References = field(default_factory=list)
    name: str = ""
    columns: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    def labelled_runs(self) -> dict[str, str]:
        return dict(zip(self.labels or listed(self.runs), listed(self.runs), strict=True))


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))
@dataclass(frozen=True)
class Table:
    title: str
    note: str = ""
    metric: Literal["vpt", "rmse", "correlation_time"] = "vpt"
    published_trajectories: int = 10
    seeds: PositiveInt = 1
    cause: str | dict[str, str] | None = None
    include: list[str] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    conclusions: list[Conclusion] = field(default_factory=list)
    figures: list[TableFigure] = field(default_factory=list)
    path: Path = Path()

    @property
    def name(self) -> str:
        return self.path.stem

    def cell_runs(self, row: Row) -> list[str | None]:
        """The run of each column."""
        runs = listed(row.run)
        return [run for run in runs for _ in range(len(self.columns) // len(runs))]

    def references(self) -> list[str]:
        groups: list[Any] = [row.run for row in self.rows] + [figure.runs for figure in self.figures]
        groups += [side for conclusion in self.conclusions for side in (conclusion.first, conclusion.second)]
        return list(dict.fromkeys(reference for group in groups for reference in listed(group) if reference))


class FullRun(NamedTuple):
    """A run with everything that it inherits. `parent` is the run whose weights it takes, by the key `link`."""

    label: str
    overrides: tuple[str, ...]
    parent: FullRun | None
    modes: tuple[str, ...]
    seeds: int = 1
    link: str = "run"


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class Library:
    """Reads each table file once, and follows references between them."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders, self._tables = folders, dict[Path, Table]()
        self.names = sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})

    def table(self, name: str, beside: Table | None = None) -> Table:
        """A shipped table, a path, or a file next to the table that names it."""
        folders = [beside.path.parent, *self.folders] if beside else self.folders
        candidates = [*(folder / f"{name}.yaml" for folder in folders), Path(name).expanduser()]
        path = next((path.resolve() for path in candidates if path.is_file()), None)
        if path is None:
            raise SetupError(
                f"There is no table {name}.{suggestion(name, self.names)} Choose from {', '.join(self.names)}, "
                "or give the path of a table file."
            )
        if path not in self._tables:
            self._tables[path] = _read(path)
        return self._tables[path]

    def with_included(self, names: list[str]) -> list[Table]:
        if not names:
            raise SetupError(f"Say which table: table=NAME, from {', '.join(self.names)}.")
        tables = {table.path: table for table in map(self.table, names)}
        pending = list(tables.values())
        while pending:
            table = pending.pop(0)
            for included in (self.table(name, table) for name in table.include):
                if included.path not in tables:
                    tables[included.path] = included
                    pending.append(included)
        if len({table.name for table in tables.values()}) < len(tables):
            raise SetupError("Two of the table files have one name, and would write into one folder. Rename one.")
        return list(tables.values())

    def full_run(self, table: Table, reference: str, mode: str, seen: tuple[str, ...] = ()) -> FullRun:
        """`reference` is RUN or TABLE/RUN, with or without ".baseline"."""
        owner, _, name = reference.removesuffix(".baseline").rpartition("/")
        table = self.table(owner, table) if owner else table
        if name not in table.runs:
            raise SetupError(f"{table.path} has no run {name}.{suggestion(name, table.runs)}")
        run, label = table.runs[name], f"{table.name}/{name}"
        if label in seen:
            raise SetupError(f"The run {label} is defined in terms of itself.")
        source = run.of or run.tunes or run.like
        base = self.full_run(table, source, mode, (*seen, label)) if source else FullRun("", (), None, MODES)
        # Published weights are evaluated as the thesis protocol defines their model.
        texts = (run.overrides, run.thesis, run.weights) if mode == "weights" else (run.overrides, getattr(run, mode))
        try:
            own = shlex.split(" ".join(texts))
        except ValueError as error:
            raise SetupError(f"The overrides of {label} cannot be read: {error}.") from None
        modes = tuple(mode for mode in base.modes if mode in (run.only or MODES))
        parent, link = (base, "run" if run.of else "init") if run.of or run.tunes else (base.parent, base.link)
        return FullRun(label, (*base.overrides, *own), parent, modes, table.seeds, link)


def _read(path: Path) -> Table:
    try:
        table = replace(TypeAdapter(Table).validate_python(yaml.safe_load(path.read_bytes())), path=path)
        _check(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"{path}: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}.") from None
    except (SetupError, yaml.YAMLError) as error:
        raise SetupError(f"{path}: {error}") from None
    return table


def _check(table: Table) -> None:
    for name, run in table.runs.items():
        if len(given := [key for key in ("like", "of", "tunes") if getattr(run, key)]) > 1:
            raise SetupError(f"the run {name} has both {given[0]} and {given[1]}. Keep one.")
    for row in table.rows:
        runs, count = listed(row.run), len(table.columns)
        if not runs or not count or count % len(runs) or len(row.published or table.columns) != count:
            raise SetupError(
                f"the row {row.label} does not fit {count} columns: it needs one published value for each, "
                "and a number of runs that divides them."
            )
