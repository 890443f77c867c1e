"""Usage: mscap add_style [--model_dir=M] --name=N --corpus=FILE --output_dir=M2

Makes a model with one more style, learned from a text file alone. The other styles' captions stay
exactly as they were.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.style_text import read_style_text
from mscap_tf.storage.manifest import find_model, read_manifest
from mscap_tf.support.errors import InputError
from mscap_tf.workflows.caption_formats import printable
from mscap_tf.workflows.config import AddStyleConfig


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, AddStyleConfig).parse_flags(arguments)
    _check_folders(config)
    sentences = read_style_text(Path(config.corpus).expanduser())

    runner.load_tensorflow()
    from mscap_tf.workflows.add_style import add_style

    result = add_style(config, sentences)
    print("For imagined photos:")
    width = max(len(config.name), len("factual"))
    for factual, styled in result.samples:
        print(printable(f"  {'factual':<{width}}  {factual}"))
        print(printable(f"  {config.name:<{width}}  {styled}"), end="\n\n")
    print(f"Perplexity on held-out sentences: {result.before:.1f} before, {result.after:.1f} now")
    print(f"The model is in {config.output_dir}")
    return 0


def _check_folders(config: AddStyleConfig) -> None:
    source, target = find_model(config.model_dir), Path(config.output_dir).expanduser()
    manifest = read_manifest(source)
    if manifest.architecture != "grounded":
        raise InputError(
            f"{source}: only a grounded model can take a style without its photos, and this is "
            f"{manifest.architecture}: train it again with --style_text"
        )
    if config.name in manifest.styles:
        raise InputError(f"{source}: already has a style named {config.name!r}")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target}: already exists: choose a new output_dir")


if __name__ == "__main__":
    sys.exit(runner.run(main))
