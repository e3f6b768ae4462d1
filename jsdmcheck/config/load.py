"""From YAML and --set to a validated config, or to a message with the line and the nearest key."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from jsdmcheck.config.schema import Analysis, Run
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.fingerprint import PACKAGE
from jsdmcheck.text import read_text

MAX_CONFIG_BYTES = 1_000_000
TABLE_KEYS = (
    *(("data", key) for key in ("community", "sites", "traits", "visits", "tree")),
    *(("data", key) for key in ("checklists", "observations", "locations", "habitat")),
    ("design", "sites"),
)
# A wheel carries the designs inside the package; in a clone they are beside it.
DESIGNS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"

type Source = str | Path | Mapping[str, Any]
type Settings = Mapping[str, Any]  # dotted keys, as in --set
type Location = tuple[str | int, ...]


class _Loader(yaml.SafeLoader):
    """YAML 1.2's plain values: 1e-3 is a number, and NO, 010 and 1:30 are not changed."""

    yaml_implicit_resolvers: dict = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                problem = f"the key {key.value!r} is repeated, or is not plain text"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few nested aliases can stand for billions of values.
        self.aliases = getattr(self, "aliases", 0) + self.check_event(yaml.AliasEvent)
        if self.aliases > 20:
            raise yaml.MarkedYAMLError(problem="too many aliases", problem_mark=self.get_mark())
        return super().compose_node(parent, index)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def bundled_designs() -> list[str]:
    return sorted(path.stem for path in DESIGNS.glob("*.yaml"))


def design_source(source: Source) -> Source:
    """`source` is a path, the name of a bundled design, or the same content as a mapping."""
    if isinstance(source, str | Path) and not Path(source).is_file():
        if str(source) not in bundled_designs():
            raise InputError(
                f"{str(source)!r} is neither a file nor a bundled design."
                f"{suggest(source, bundled_designs())} Bundled: {listing(bundled_designs(), 99)}."
            )
        source = DESIGNS / f"{source}.yaml"
    return source


def plants_checklists(source: Source, settings: Settings) -> bool:
    content, _, _ = _content(design_source(source), settings)
    return any(value_at(content, f"design.{key}") for key in ("n_checklists", "occupancy"))


def load_analysis(source: Source, settings: Settings) -> Analysis:
    return load(Analysis, source, settings)


def load[C: Run](schema: type[C], source: Source, settings: Settings) -> C:
    content, lines, origin = _content(source, settings)
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        problems = (_explain(schema, found, origin, lines, settings) for found in error.errors())
        raise InputError("\n".join(list(dict.fromkeys(problems))[:10])) from None


def _content(source: Source, settings: Settings) -> tuple[dict, dict[Location, int], str]:
    """With the line of each key, and what to call the source in a message."""
    content, lines = (_copy(source), {}) if isinstance(source, Mapping) else _read(Path(source))
    for key, value in settings.items():
        _assign(content, key, value)
    return content, lines, "The config" if isinstance(source, Mapping) else str(source)


def with_options(settings: Settings | None, **options: object) -> dict[str, Any]:
    """--nsim and --seed are short for --set nsim=... and --set seed=..."""
    return dict(settings or {}) | {
        key: value for key, value in options.items() if value is not None
    }


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """Read each `section.key=value`."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write it as section.key=value.")
        settings[key.strip()] = parse_value(value, f"--set {key}")
    return settings


def parse_value(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        raise InputError(f"{where}: not valid YAML: {getattr(error, 'problem', error)}.") from None


def _read(path: Path) -> tuple[dict, dict[Location, int]]:
    text = read_text(path, MAX_CONFIG_BYTES)
    content = parse_value(text, str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} must be YAML with sections, such as `design:` or `data:`.")
    for section, key in TABLE_KEYS:
        tables = content.get(section)
        if isinstance(tables, dict) and key in tables:
            tables[key] = _beside(path, tables[key])
    generic = path.stem == "config" and path.resolve().parent.name
    content.setdefault("name", generic or path.stem)
    # A section whose lines are all commented out is empty, not wrong.
    content = {key: value for key, value in content.items() if value is not None}
    return content, dict(_key_lines(yaml.compose(text, _Loader), ()))


def _beside(config: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(config, own) for own in value]
    if not isinstance(value, str):
        return value
    return str(config.parent / Path(value.replace("\\", "/")).expanduser())


def _key_lines(node: yaml.Node | None, location: Location) -> Iterator[tuple[Location, int]]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        yield (*location, key.value), key.start_mark.line + 1
        yield from _key_lines(value, (*location, key.value))


def _copy(content: Mapping) -> dict:
    return {k: _copy(v) if isinstance(v, Mapping) else copy.copy(v) for k, v in content.items()}


def value_at(content: Any, key: str) -> Any:
    """The value at a dotted key, or None."""
    if not isinstance(content, dict | list):
        return None
    head, rest = _step(content, key)
    inner = content[head] if isinstance(content, list) else content.get(head)
    return value_at(inner, rest) if rest else inner


def _assign(content: Any, key: str, value: Any) -> None:
    head, rest = _step(content, key)
    if rest:
        inner = copy.copy(value_at(content, str(head)))  # A YAML alias may share it.
        _assign(inner := {} if inner is None else inner, rest, value)
        value = inner
    content[head] = value


def _step(content: Any, key: str) -> tuple[Any, str]:
    """Split off the first part of a dotted key. A name that itself has dots is matched whole."""
    if isinstance(content, list) and key.isdecimal() and int(key) < len(content):
        return int(key), ""
    if not isinstance(content, dict):
        raise InputError(f"There is no {key!r} inside {content!r}.")
    heads = [name for name in content if f"{key}.".startswith(f"{name}.")]
    head = max(heads, key=len, default=key.partition(".")[0])
    return head, key[len(head) + 1 :]


def _explain(
    schema: type[BaseModel], found: Any, origin: str, lines: dict[Location, int], settings: Settings
) -> str:
    # pydantic adds the branch of a union to the location, which means nothing to a user.
    location = tuple(p for p in found["loc"] if not re.search(r"\[|^(constrained-|str$)", str(p)))
    key = ".".join(map(str, location))
    line = next(
        (lines[location[:n]] for n in range(len(location), 0, -1) if location[:n] in lines), 0
    )
    if any(
        f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in settings
    ) and (location not in lines or key in settings):
        where = "In the options"
    else:
        where = f"{origin}, line {line}" if line else origin
    if found["type"] == "extra_forbidden":
        known = _keys_at(schema, location[:-1])
        hint = suggest(location[-1], known) or f" The keys here are {listing(known, 99)}."
        return f"{where}: {key} is not a setting.{hint}"
    if found["type"] == "missing":
        return f"{where}: {key} is required."
    message = found["msg"].removeprefix("Value error, ").replace("Input should", "should")
    value = "" if isinstance(found["input"], dict) else f", but is {found['input']!r:.60}"
    return f"{where}: {key}: {message}{value}."


def _keys_at(kind: Any, location: Location) -> list[str]:
    for part in location:
        fields = getattr(kind, "model_fields", None)
        kind = fields[part].annotation if fields else get_args(kind)[-1]
        kind = get_args(kind)[0] if NoneType in get_args(kind) else kind
    return list(kind.model_fields)
