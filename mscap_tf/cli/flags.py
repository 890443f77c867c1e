"""Flags from dataclasses and back. A field's help is its entry under `Attributes:`."""

import argparse
import dataclasses
import sys
import typing
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import docstring_parser
from absl import flags

from mscap_tf.data.text_files import read_lines
from mscap_tf.errors import InputError
from mscap_tf.support.backend import set_threads
from mscap_tf.support.checks import check_range
from mscap_tf.support.files import experiments_dir

Config = TypeVar("Config")

_DEFINERS: dict[Any, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    tuple: flags.DEFINE_multi_string,
}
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


class CommandLine(Generic[Config]):
    """One command's flags, kept apart from absl's global ones. Each command has `--threads`.

    Args:
        about: The usage and description, for `--help`.
        config: A dataclass whose fields are flags, or further such dataclasses. If it has
            `MAIN_FLAGS`, `--help` shows those, and `--helpfull` all.
    """

    def __init__(self, about: str | None, config: type[Config]) -> None:
        self._about, self._config = about or "", config
        self._values = flags.FlagValues()
        self._values.set_gnu_getopt()
        self._groups = [*_groups(config), _Machine]
        for group in self._groups:
            for name, kind, default in _flags_of(group):
                _DEFINERS[kind](name, default, None, flag_values=self._values)

    def parse(self, arguments: Sequence[str]) -> tuple[Config, list[str]]:
        """Returns the config and the other arguments. `--help` prints and exits."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        if asked := {"--help", "-h", "-help", "--helpfull"} & set(arguments[:end]):
            print(self.help(full="--helpfull" in asked))
            sys.exit(0)
        try:
            others = self._values(["mscap", *_expand(arguments[:end]), *arguments[end:]])[1:]
        except flags.Error as error:
            raise InputError(f"{error}".replace("\n", " ")) from error
        if threads := self._build(_Machine).threads:
            set_threads(threads)
        return self._build(self._config), others

    def parse_flags(self, arguments: Sequence[str]) -> Config:
        """`parse`, for a command that takes nothing but flags."""
        config, others = self.parse(arguments)
        if others:
            raise InputError(f"unexpected argument {others[0]!r}: flags are written --name=value")
        return config

    def _build(self, config: type) -> Any:
        values = {}
        for name, kind in typing.get_type_hints(config).items():
            if dataclasses.is_dataclass(kind):
                values[name] = self._build(typing.cast(type, kind))
            elif typing.get_origin(kind) is tuple:
                items = self._values[name].value or []
                if name in _COMMA_SEPARATED:
                    items = [part.strip() for item in items for part in item.split(",")]
                values[name] = tuple(item for item in items if item)
            else:
                values[name] = self._values[name].value
        return config(**values)

    def help(self, full: bool) -> str:
        main = () if full else getattr(self._config, "MAIN_FLAGS", ())
        sections = [self._about.strip()]
        for group in self._groups:
            doc = docstring_parser.parse(group.__doc__ or "", docstring_parser.Style.GOOGLE)
            texts = {each.arg_name: each.description or "" for each in doc.params}
            lines = [doc.short_description or ""]
            for name, _, default in _flags_of(group):
                if main and name not in main:
                    continue
                text = " ".join(texts[name].split())
                shown = "" if default in ("", None, []) else f"={default}"
                lines += [f"  --{name}{shown}", flags.text_wrap(text, 96, " " * 6)]
            sections += ["\n".join(lines)] if lines[1:] else []
        sections += ["--helpfull lists every flag."] if main else []
        return "\n\n".join(sections)


def peek_flag(arguments: Sequence[str], name: str, default: str) -> str:
    """Returns the last value of one flag, which decides what the other flags are."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", f"-{name}", nargs="?", const=default, default=default)
    return getattr(parser.parse_known_args(list(_expand(arguments)))[0], name)


def _groups(config: type) -> Iterator[type]:
    kinds = typing.get_type_hints(config).values()
    if not all(map(dataclasses.is_dataclass, kinds)):
        yield config
    for kind in filter(dataclasses.is_dataclass, kinds):
        yield from _groups(typing.cast(type, kind))


def _flags_of(group: type) -> Iterator[tuple[str, Any, Any]]:
    kinds = typing.get_type_hints(group)
    for field in dataclasses.fields(group):
        kind, default = kinds[field.name], field.default
        if typing.get_origin(kind) is tuple:
            kind, default = tuple, []
        elif options := typing.get_args(kind):  # `int | None`
            kind = options[0]
        if not dataclasses.is_dataclass(kind):
            yield field.name, kind, default


def _expand(arguments: Sequence[str], inside: Collection[Path] = ()) -> Iterator[str]:
    """Replaces each `--flagfile` by its lines. Unlike absl's, it finds the package's own."""
    remaining = iter(arguments)
    for argument in remaining:
        name, has_value, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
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
