"""The options of `closure reproduce`."""

from pathlib import Path
from typing import Literal

from closure.app.config.schema import Count, Names
from closure.app.config.section import Section, key


class Options(Section):
    table: Names = key((), "A table's name, several with commas, all, or the path of a table file.")
    protocol: Literal["fast", "thesis"] = key("fast", "How every run is trained.")
    seeds: Count | None = key(None, "Trains each model this many times. With null the table decides.")
    weights: str | None = key(None, "A folder of the thesis author's .jld2 files, to evaluate in place of training.")
    dry_run: bool = key(False, "Lists the runs, and estimates their time.")
    report_only: bool = key(False, "Writes the tables from the runs that have ended, and starts none.")
    jobs: Count | None = key(None, "The number of processes. With null there is one for each core.")
    output: str | None = key(None, "The folder. With null it is outputs/tables/fast, thesis or weights.")

    @property
    def mode(self) -> str:
        return "weights" if self.weights else self.protocol

    @property
    def folder(self) -> Path:
        return Path(self.output or f"outputs/tables/{self.mode}").expanduser().resolve()
