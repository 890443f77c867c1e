"""Self-contained HTML pages, in which every value is escaped."""

import functools
from collections.abc import Iterator
from typing import Any

import jinja2


@functools.cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("mscap_tf.support")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )


def render(template: str, **values: Any) -> Iterator[str]:
    """Yields the page piece by piece, as the template reaches the items of any generator."""
    return _environment().get_template(template).generate(**values)
