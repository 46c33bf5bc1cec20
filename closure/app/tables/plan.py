"""The jobs behind some tables. Equal settings give one job, in a folder that they name."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from closure.app.batch.scheduler import Job
from closure.app.config import stored
from closure.app.config.arguments import Argument, config_folder, parse, quoted
from closure.app.config.composition import Composer
from closure.app.config.messages import explaining
from closure.app.config.schema import Config, Resolved
from closure.app.resolve.fingerprint import request_digest
from closure.app.run import author_weights
from closure.app.run.folder import RunFolder
from closure.app.tables.options import Options
from closure.comparison.results import Absent, Results
from closure.comparison.table_file import FullRun, Library, Table, listed
from closure.errors import SetupError
from closure.files import plain_name

NO_WEIGHTS = "no published weights"


@dataclass(frozen=True)
class TableRuns(Results):
    """The results of one table, with the settings of each run, from which figures are drawn."""

    settings: Callable[[str], Resolved]


class Plan:
    def __init__(self, options: Options, overrides: list[Argument], config_dir: Path | None) -> None:
        self.options, self.overrides, self.composer = options, overrides, Composer(config_dir)
        self._library = Library([folder / "table" for folder in self.composer.folders])
        self.tables = self._library.with_included(listed(options.table))
        self._by_label: dict[str, list[Job] | str] = {}
        self._by_path: dict[Path, Job] = {}
        self._released = {}  # format 1 named a folder by a bare digest, of other keys
        for path in (options.folder / "runs").glob("[0-9a-f]" * 12):
            with suppress(SetupError):
                self._released[request_digest(stored.read(path).replacing({"data.locate": True}), True)] = path
        for table in self.tables:
            for reference in table.references():
                self.jobs_of(table, reference)
            drawn = (run for figure in table.figures if figure.kind == "run" for run in listed(figure.runs))
            for jobs in (self.jobs_of(table, run) for run in drawn):
                if not isinstance(jobs, str):
                    jobs[0].config = jobs[0].config.replacing({"figures": True})

    @property
    def jobs(self) -> list[Job]:
        return list(self._by_path.values())

    def jobs_of(self, table: Table, reference: str) -> list[Job] | str:
        """One job for each seed, or the reason that there are none."""
        return self._jobs(self._library.full_run(table, reference, self.options.mode))

    def results(self, table: Table) -> TableRuns:
        def ended(reference: str) -> list[Job]:
            jobs = self.jobs_of(table, reference)
            if isinstance(jobs, str):
                raise Absent(jobs)
            if unfinished := [job for job in jobs if not job.ended]:
                failed = any(x.error or RunFolder(x.path).metrics().get("status") == "failed" for x in unfinished)
                raise Absent("failed" if failed else "missing")
            return jobs

        def settings(reference: str) -> Resolved:
            return cast(Resolved, ended(reference)[0].ended)

        return TableRuns(table, self.options.mode, lambda reference: [job.path for job in ended(reference)], settings)

    def _jobs(self, run: FullRun) -> list[Job] | str:
        if run.label not in self._by_label:
            self._by_label[run.label] = self._new_jobs(run)
        return self._by_label[run.label]

    def _new_jobs(self, run: FullRun) -> list[Job] | str:
        options = self.options
        if options.mode not in run.modes:
            others = (f"protocol={mode}" if mode != "weights" else "weights=DIR" for mode in run.modes)
            return NO_WEIGHTS if options.weights else f"only under {' or '.join(others)}"
        weights = options.weights and quoted(Path(options.weights).expanduser().resolve())
        with explaining(f" (In the run {run.label}.)"):
            folder, texts = config_folder(list(run.overrides))
            given = parse(
                ["figures=false", f"weights={weights}" if weights else f"protocol={options.protocol}", *texts]
            )
            config = (Composer(folder) if folder else self.composer)([*given, *self.overrides]).config
        if options.weights:
            return [self._job(run.label, config, None)] if author_weights.entry_for(config) else NO_WEIGHTS
        parents = self._jobs(run.parent) if run.parent else [None] * (options.seeds or run.seeds)
        assert not isinstance(parents, str)
        jobs = []
        for seed, parent in enumerate(parents, config.seed):
            label = run.label + (f", seed {seed}" if len(parents) > 1 else "")
            weights_from = {run.link: str(parent.path)} if parent else {}
            jobs.append(self._job(label, config.replacing({"seed": seed} | weights_from), parent))
        return jobs

    def _job(self, label: str, config: Config, parent: Job | None) -> Job:
        digest = request_digest(config, exclude_defaults=True)
        path = self._released.get(digest, self.options.folder / "runs" / f"{plain_name(config.name)}-{digest}")
        return self._by_path.setdefault(path, Job(label, config, path, parent))
