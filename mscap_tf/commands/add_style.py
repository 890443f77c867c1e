"""Usage: mscap add_style [--model_dir=M] --name=N --corpus=FILE --output_dir=M2

Makes a model with one more style, learned from a text file alone. The other styles' captions stay
exactly as they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mscap_tf.checks import check_given, check_range, check_style_name
from mscap_tf.cli.flags import CommandLine
from mscap_tf.cli.formats import printable
from mscap_tf.errors import InputError
from mscap_tf.families import find_model
from mscap_tf.files import atomic_folder


@dataclass(frozen=True)
class AddStyleConfig:
    """The model, the style and the result.

    Attributes:
        model_dir: A model folder, or a built-in model: grounded, which is the default.
        name: The new style's name.
        corpus: A text file of a few hundred to a few thousand sentences in that style.
        output_dir: The folder for the new model.
        seed: Decides the held-out sentences and the batches.
    """

    model_dir: str = ""
    name: str = ""
    corpus: str = ""
    output_dir: str = ""
    seed: int = 0

    def __post_init__(self) -> None:
        check_given(self, "name", "corpus", "output_dir")
        check_style_name(self.name)
        check_range(self, 0, 2**31 - 1, "seed")


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, AddStyleConfig).parse_flags(arguments)
    source, target = find_model(config.model_dir), Path(config.output_dir).expanduser()
    if config.name in source.styles:
        raise InputError(f"{source.folder}: already has a style named {config.name!r}")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target}: already exists: choose a new output_dir")
    corpus = Path(config.corpus).expanduser()
    with atomic_folder(target) as folder:
        result = source.family.add_style(source.folder, config.name, corpus, config.seed)
        result.model.save(folder)
    print("For imagined photos:")
    width = max(len(config.name), len("factual"))
    for factual, styled in result.samples:
        print(printable(f"  {'factual':<{width}}  {factual}"))
        print(printable(f"  {config.name:<{width}}  {styled}"), end="\n\n")
    print(f"Perplexity on held-out sentences: {result.before:.1f} before, {result.after:.1f} now")
    print(f"The model is in {config.output_dir}")
    return 0
