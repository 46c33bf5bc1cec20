"""A file with a group or cell for each trajectory: `0/u`, `1/u`, ... become the one variable `*/u`."""

import os
import re
from dataclasses import replace

from closure.data.readers.catalogue import ArrayCatalogue
from closure.data.readers.options import ReadOptions, as_names
from closure.data.readers.stacking import stacked
from closure.data.readers.variables import NAMES, possible_fields

# Numbered groups with another name, such as species1 and species2, could be the fields of one system.
RUN_PREFIX = re.compile(rf"(.*/)?(({'|'.join(NAMES['trajectory'])}|traj|sim|simulation|case|seed)[-_ ]?)?", re.I)


def with_groups_stacked(
    contents: ArrayCatalogue, options: ReadOptions, channels: int | None
) -> tuple[ArrayCatalogue, ReadOptions]:
    """Both as they are, unless the field is spread over groups. `channels` is the number that an equation expects."""
    given = as_names(options.variable)
    if patterns := [name for name in given if "*" in name and name not in contents.variables]:
        start, _, end = map(re.escape, patterns[0].partition("*"))
        keys = [match[1] for name in contents.variables if (match := re.fullmatch(f"{start}([^/]+){end}", name))]
        keys.sort(key=natural_order)
    else:
        prefix, keys, endings = _numbered(given or possible_fields(contents, options.other_names()))
        if not given:
            keys.sort(key=natural_order)
            is_grouped = prefix.endswith("/") or all("/" in ending for ending in endings)
            keys = keys if is_grouped or RUN_PREFIX.fullmatch(prefix) else []
        elif keys and RUN_PREFIX.fullmatch(prefix) and channels != len(given) and set(given) <= set(contents.variables):
            options = replace(options, variable=[f"{prefix}*{ending}" for ending in endings])
        else:
            keys = []
    return (_stacked_by(contents, keys, options.other_names()) if keys else contents), options


def natural_order(name: str) -> tuple[list[int | str], str]:
    """The key that sorts run2 before run10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name


def _numbered(names: list[str]) -> tuple[str, list[str], list[str]]:
    """What comes before the number that tells the names apart, those numbers, and what comes after. Or no numbers."""
    prefix = os.path.commonprefix(names).rstrip("0123456789")  # noqa: RUF071 (these are no paths)
    matches = [match for name in names if (match := re.fullmatch(r"(\d+)(.*)", name.removeprefix(prefix)))]
    keys, endings = (list(dict.fromkeys(match[part] for match in matches)) for part in (1, 2))
    return prefix, keys if len(matches) == len(names) and len(keys) > 1 else [], endings


def _stacked_by(contents: ArrayCatalogue, keys: list[str], named: list[str]) -> ArrayCatalogue:
    """The `named` variables also keep their own names."""
    members = {key: ArrayCatalogue(contents.format) for key in keys}
    rest = ArrayCatalogue(contents.format, dict(contents.variables), dict(contents.attributes), contents.left_out)
    names = dict.fromkeys([*contents.variables, *contents.attributes])
    first = re.compile(rf"(?<!\d){re.escape(keys[0])}(?!\d)")
    for start, end in [(name[: at.start()], name[at.end() :]) for name in names for at in first.finditer(name)]:
        found = {key: name for key in keys if (name := f"{start}{key}{end}") in names}
        for key, name in found.items() if len(found) > 1 or "/" in end or len(keys) == 1 else ():
            if name in contents.variables:
                members[key].variables[f"{start}*{end}"] = contents.variables[name]
            else:
                members[key].attributes[f"{start}*{end}"] = contents.attributes[name]
            if name not in named:
                rest.variables.pop(name, None)
                rest.attributes.pop(name, None)
    joined = stacked({f"group {key}": member for key, member in members.items()})
    rest.varying_attributes = joined.varying_attributes | contents.varying_attributes
    return replace(rest, variables=joined.variables | rest.variables, attributes=joined.attributes | rest.attributes)
