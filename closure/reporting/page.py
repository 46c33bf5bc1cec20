"""The report: one HTML file that holds its tables and figures, and needs nothing else."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from closure.reporting.text_tables import TextTable

TONES = {
    "good": ("agrees", "better", "supported", "finished"),
    "bad": ("worse", "differs", "diverged", "failed", "contradicted"),
    "open": ("undecided", "missing", "unfinished", "interrupted"),
}


@dataclass(frozen=True)
class Picture:
    """`file` is the name of a PNG in the section's folder. Without one, `absence` says why."""

    caption: str
    file: str | None = None
    absence: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    table: TextTable | None = None
    conclusions: TextTable | None = None
    pictures: list[Picture] = field(default_factory=list)
    further: list[TextTable] = field(default_factory=list)


def render(title: str, introduction: str, sections: dict[Path, Section]) -> str:
    """`sections` maps the folder of each to its content."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"tone": _tone, "embedded": _embedded}
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.render(title=title, introduction=introduction, sections=sections)


def _tone(status: str) -> str:
    words = set(re.findall(r"\w+", status))
    return next((tone for tone in ("bad", "open", "good") if words & set(TONES[tone])), "")


def _embedded(name: str | None, folder: Path) -> str:
    path = folder / Path(name or "").name
    return base64.b64encode(path.read_bytes()).decode() if path.suffix == ".png" and path.is_file() else ""
