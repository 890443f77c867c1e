"""Usage: mscap add_style [--model_dir=M] --name=N --corpus=FILE --output_dir=M2

Makes a model with one more style, learned from a text file alone. The other styles' captions stay
exactly as they were.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from mscap_tf.captioner import learn_style
from mscap_tf.cli import runner
from mscap_tf.cli.flags import CommandLine
from mscap_tf.cli.runner import printable
from mscap_tf.families import find_model
from mscap_tf.support.checks import check_given


@dataclass(frozen=True)
class AddStyleConfig:
    """The model, the style and the result.

    Attributes:
        model_dir: A model folder, or the built-in smolvlm, which is the default.
        name: The new style's name.
        corpus: A text file of 20 or more sentences in that style.
        output_dir: A new or empty folder for the new model.
        seed: Decides the held-out sentences and the batches.
        encoding: That of the corpus, if it is not Unicode, as in cp1252.
    """

    model_dir: str = ""
    name: str = ""
    corpus: str = ""
    output_dir: str = ""
    seed: int = 0
    encoding: str = ""

    def __post_init__(self) -> None:
        check_given(self, "name", "corpus", "output_dir")


def main(arguments: Sequence[str]) -> int:
    config = CommandLine(__doc__, AddStyleConfig).parse_flags(arguments)
    source = find_model(config.model_dir)
    result = learn_style(
        source, config.name, config.corpus, config.output_dir, config.seed, config.encoding
    )
    print("For imagined photos:")
    width = max(len(config.name), len("factual"))
    for factual, styled in result.samples:
        print(printable(f"  {'factual':<{width}}  {factual}"))
        print(printable(f"  {config.name:<{width}}  {styled}"), end="\n\n")
    print(f"Perplexity on held-out sentences: {result.before:.1f} before, {result.after:.1f} now")
    print(f"The model is in {config.output_dir}")
    return 0


if __name__ == "__main__":
    sys.exit(runner.run(main))
