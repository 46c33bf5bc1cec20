"""The arguments of `closure reproduce`."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from closure.app import CONFIG_DIR
from closure.app.arguments import parse
from closure.app.identity import INCIDENTAL_KEYS
from closure.app.reproduce.tables import listed, shipped_tables
from closure.app.workers import cores
from closure.errors import SetupError, require_choice, require_count

ALIASES = {"hydra.run.dir": "output"}


@dataclass(frozen=True)
class Request:
    tables: list[str]
    protocol: str
    seeds: int | None  # None leaves it to each table
    weights: Path | None
    dry_run: bool
    report_only: bool
    jobs: int
    output: Path
    overrides: list[str]  # for every run

    @property
    def mode(self) -> str:
        return "weights" if self.weights else self.protocol

    @property
    def changes(self) -> list[str]:
        """The overrides that bear on the results."""
        return [argument.text for argument in parse(self.overrides) if argument.key not in INCIDENTAL_KEYS]


def read(arguments: list[str]) -> Request:
    options, overrides = yaml.safe_load((CONFIG_DIR / "reproduce.yaml").read_bytes()), []
    for argument in parse(arguments):
        key = ALIASES.get(argument.key, argument.key)
        if argument.swept and key != "table":
            raise SetupError(f"reproduce takes one value for {key}. Use seeds=N, or sweep with: closure train -m")
        if key in ("run", "resume") or key.startswith("hydra"):
            raise SetupError(f"reproduce takes no {key}=. Repeat the command to go on, and set jobs= and output=.")
        if key in options:
            options[key] = argument.value
        else:
            overrides.append(argument.text)
    if not options["table"]:
        raise SetupError(f"Say which table: table=NAME, from {', '.join(shipped_tables())}.")
    require_choice("protocol", options["protocol"], "fast", "thesis")
    jobs = cores() if options["jobs"] is None else options["jobs"]
    seeds = 1 if options["seeds"] is None else options["seeds"]
    for name, count in (("seeds", seeds), ("jobs", jobs)):
        require_count(name, count)
    for name in ("dry_run", "report_only"):
        require_choice(name, options[name], True, False)
    weights = options["weights"] and _absolute(options["weights"])
    if weights and seeds > 1:
        raise SetupError("The author published one set of weights for each model, so leave out seeds= or weights=.")
    protocol = "thesis" if weights else options["protocol"]
    output = _absolute(options["output"] or f"outputs/tables/{'weights' if weights else protocol}")
    tables = [str(name) for name in listed(options["table"])]
    flags = options["dry_run"], options["report_only"]
    return Request(tables, protocol, options["seeds"], weights, *flags, jobs, output, overrides)


def _absolute(path: object) -> Path:
    return Path(str(path)).expanduser().resolve()
