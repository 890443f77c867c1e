"""Flags from dataclasses, and flagfiles. A field's help is its entry under `Attributes:`."""

import argparse
import dataclasses
import sys
import textwrap
import typing
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import cyclopts
import docstring_parser

from mscap_tf.data.text_files import read_lines
from mscap_tf.errors import InputError
from mscap_tf.support.backend import set_threads
from mscap_tf.support.checks import check_range
from mscap_tf.support.files import experiments_dir

Config = TypeVar("Config")

_COMMA_SEPARATED = ("styles", "style", "block_words")
_MAX_FLAGFILE_DEPTH = 8


@dataclasses.dataclass(frozen=True)
class _Machine:
    """The machine.

    Attributes:
        threads: How many threads run the model. By default, one for each core that it may use.
    """

    threads: int | None = None

    def __post_init__(self) -> None:
        if self.threads is not None:
            check_range(self, 1, 1024, "threads")


def _convert(kind: Any, tokens: Sequence[cyclopts.Token]) -> Any:
    if kind in (int, int | None):
        return int(tokens[-1].value)  # Cyclopts would round 1.5.
    if typing.get_origin(kind) is not tuple:
        return cyclopts.convert(kind, tokens[-1:])
    items = [each.value for each in tokens]
    if str(tokens[0].keyword).lstrip("-").replace("-", "_") in _COMMA_SEPARATED:
        items = [part.strip() for item in items for part in item.split(",")]
    return tuple(filter(None, items))


_SPELLING = cyclopts.Parameter(
    name_transform=str,
    negative_bool="no",
    negative_iterable=(),
    allow_repeating=True,  # so that a flag overrides a flagfile's
    json_list=False,
    json_dict=False,
    converter=_convert,
)


class CommandLine(Generic[Config]):
    """One command's flags, spelt as absl spells them. Each command has `--threads`.

    Args:
        about: The usage and description, for `--help`.
        config: A dataclass of flags and further such dataclasses, all with defaults. If it has
            `MAIN_FLAGS`, `--help` shows those, and `--helpfull` all.
    """

    def __init__(self, about: str | None, config: type[Config]) -> None:
        self._about, self._config = about or "", config
        self._groups = [*_groups(config), _Machine]
        for group in self._groups:
            # "*" gives --seed, and not --controls.seed.
            cyclopts.Parameter(name="*", allow_leading_hyphen=True)(group)

    def parse(self, arguments: Sequence[str]) -> tuple[Config, list[str]]:
        """Returns the config and the other arguments. `--help` prints and exits."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        if asked := {"--help", "-h", "--helpfull"} & set(arguments[:end]):
            print(self.help(full="--helpfull" in asked))
            sys.exit(0)

        def command(*others: str, config: Any = None, machine: _Machine | None = None) -> None:
            """Cyclopts fills this signature."""

        command.__annotations__["config"] = self._config | None
        app = cyclopts.App(default_parameter=_SPELLING, help_flags=(), version_flags=())
        app.default(command)
        tokens = [*_expand(arguments[:end]), *arguments[end:]]
        try:
            _, given, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        except cyclopts.CycloptsError as error:
            raise InputError(f"{error}".replace("\n", " ")) from error
        if machine := given.kwargs.get("machine"):
            set_threads(machine.threads)
        return given.kwargs.get("config") or self._config(), list(given.args)

    def parse_flags(self, arguments: Sequence[str]) -> Config:
        """`parse`, for a command that takes nothing but flags."""
        config, others = self.parse(arguments)
        if others:
            raise InputError(f"unexpected argument {others[0]!r}: flags are written --name=value")
        return config

    def help(self, full: bool) -> str:
        main = () if full else getattr(self._config, "MAIN_FLAGS", ())
        sections = [self._about.strip()]
        for group in self._groups:
            doc = docstring_parser.parse(group.__doc__ or "", docstring_parser.Style.GOOGLE)
            texts = {each.arg_name: each.description or "" for each in doc.params}
            lines = [doc.short_description or ""]
            for field in dataclasses.fields(group):
                is_group = dataclasses.is_dataclass(typing.get_type_hints(group)[field.name])
                if is_group or (main and field.name not in main):
                    continue
                shown = "" if field.default in ("", None, ()) else f"={field.default}"
                text = textwrap.fill(" ".join(texts[field.name].split()), 90)
                lines += [f"  --{field.name}{shown}", textwrap.indent(text, " " * 6)]
            sections += ["\n".join(lines)] if lines[1:] else []
        sections += ["--helpfull lists every flag."] if main else []
        return "\n\n".join(sections)


def peek_flag(arguments: Sequence[str], name: str, default: str) -> str:
    """Returns the last value of one flag, which decides what the other flags are."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", nargs="?", const=default, default=default)
    return getattr(parser.parse_known_args(list(_expand(arguments)))[0], name)


def _groups(config: type) -> Iterator[type]:
    yield config
    for kind in filter(dataclasses.is_dataclass, typing.get_type_hints(config).values()):
        yield from _groups(typing.cast(type, kind))


def _expand(arguments: Sequence[str], inside: Collection[Path] = ()) -> Iterator[str]:
    """Replaces each `--flagfile` by its lines."""
    remaining = iter(arguments)
    for argument in remaining:
        name, has_value, value = argument.partition("=")
        if name != "--flagfile":
            yield argument
            continue
        path = find_flagfile(value if has_value else next(remaining, ""), inside)
        if len(inside) >= _MAX_FLAGFILE_DEPTH:
            raise InputError(f"{path}: flagfiles include one another without end")
        lines = [
            line for line in read_lines(path, tidied=False) if not line.startswith(("#", "//"))
        ]
        yield from _expand(lines, [*inside, path])


def find_flagfile(name: str, inside: Collection[Path] = ()) -> Path:
    """Looks at the path, then beside the including file, then among the package's experiments."""
    path = Path(name).expanduser()
    places = [path, *(parent.with_name(path.name) for parent in inside if path.name)]
    if str(path.parent) in (".", "experiments"):
        places.append(experiments_dir() / f"{path.stem}.flags")
    if found := next((place for place in places if place.is_file()), None):
        return found
    known = sorted(each.stem for each in experiments_dir().glob("*.flags"))
    raise InputError(f"{name}: no such flagfile. The package's own are {', '.join(known)}")
