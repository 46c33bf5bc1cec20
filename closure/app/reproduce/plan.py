"""The jobs behind some tables. Equal settings give one job, stored under their digest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hydra import compose, initialize_config_dir

from closure.app import CONFIG_DIR, author_weights
from closure.app.arguments import USER_ERRORS, explain
from closure.app.identity import digest, identity
from closure.app.reproduce.request import Request
from closure.app.reproduce.tables import Library, Recipe, Table, listed
from closure.app.run_folder import RunFolder
from closure.app.settings import Settings, resolve
from closure.errors import SetupError

NO_WEIGHTS = "no published weights"


@dataclass(eq=False)
class Job:
    label: str
    settings: Settings
    path: Path
    parent: "Job | None"  # whose weights it evaluates
    seconds: float = 0.0  # an estimate
    error: str | None = None

    @property
    def has_ended(self) -> bool:
        return RunFolder(self.path).is_complete(self.settings["figures"])


class Plan:
    def __init__(self, request: Request) -> None:
        self.request, self._library = request, Library()
        self.tables = self._library.with_included(request.tables)
        self._by_path: dict[Path, Job] = {}
        self._by_label: dict[str, list[Job] | str] = {}
        with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
            for table in self.tables:
                for reference in table.references():
                    self.jobs_of(table, reference)
        for table in self.tables:
            drawn = (run for figure in table.figures if figure.kind == "run" for run in listed(figure.runs))
            for jobs in (self.jobs_of(table, run) for run in drawn):
                if not isinstance(jobs, str):
                    jobs[0].settings["figures"] = True

    @property
    def jobs(self) -> list[Job]:
        return list(self._by_path.values())

    def jobs_of(self, table: Table, reference: str) -> list[Job] | str:
        """One job for each seed, or the reason that there are none."""
        return self._jobs(self._library.recipe(table, reference, self.request.mode))

    def _jobs(self, recipe: Recipe) -> list[Job] | str:
        if recipe.label not in self._by_label:
            self._by_label[recipe.label] = self._new_jobs(recipe)
        return self._by_label[recipe.label]

    def _new_jobs(self, recipe: Recipe) -> list[Job] | str:
        request = self.request
        if request.mode not in recipe.modes:
            others = (f"protocol={mode}" if mode != "weights" else "weights=DIR" for mode in recipe.modes)
            return NO_WEIGHTS if request.weights else f"only under {' or '.join(others)}"
        if request.weights:
            settings = self._compose(recipe, 0) | {"weights": str(request.weights)}
            return [self._job(recipe.label, settings, None)] if author_weights.exist(settings) else NO_WEIGHTS
        parents = self._jobs(recipe.parent) if recipe.parent else [None] * (request.seeds or recipe.seeds)
        assert not isinstance(parents, str)
        jobs = []
        for index, parent in enumerate(parents):
            settings = self._compose(recipe, index) | {"run": parent and str(parent.path)}
            label = recipe.label + (f", seed {settings['seed']}" if len(parents) > 1 else "")
            jobs.append(self._job(label, settings, parent))
        return jobs

    def _compose(self, recipe: Recipe, repeat: int) -> Settings:
        overrides = ["figures=false", f"protocol={self.request.protocol}", *recipe.overrides, *self.request.overrides]
        with blaming(recipe.label):
            settings = resolve(compose("config", overrides))
        return settings | {"seed": settings["seed"] + repeat} if isinstance(settings["seed"], int) else settings

    def _job(self, label: str, settings: Settings, parent: Job | None) -> Job:
        path = self.request.output / "runs" / digest(identity(settings))
        return self._by_path.setdefault(path, Job(label, settings, path, parent))


@contextmanager
def blaming(label: str) -> Iterator[None]:
    try:
        yield
    except USER_ERRORS as error:
        raise SetupError(f"{explain(error)} (In the run {label}.)") from None
