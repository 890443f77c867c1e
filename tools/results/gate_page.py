"""The table and the figure of MSCap's gate, for docs/results.md."""

import json
from collections.abc import Mapping, Sequence

from results.experiments import EXPERIMENTS, GATE, ROOT
from results.markdown import fill, table

MODELS = ("mscap_pretrained", "mscap")

Words = Sequence[tuple[str, float]]

_MARGIN = 10  # characters, for the style's name
_POINTS, _CHARACTER_INCHES, _LINE_INCHES = 10, 0.0837, 0.24


def write_all() -> None:
    gates = json.loads((GATE / "gates.json").read_text())
    rows = [
        (EXPERIMENTS[name].label, style, kinds)
        for name, styles in gates["means"].items()
        for style, kinds in styles.items()
    ]
    body = [[*names, *(f"{mean:.2f}" for mean in kinds.values())] for *names, kinds in rows]
    fill(ROOT / "docs" / "results.md", {"gate": table([["", "style", *rows[0][2]], *body])})
    _draw(gates["examples"])


def _draw(examples: Mapping[str, Mapping[str, Words]]) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize
    from matplotlib.figure import Figure

    lines = [line for own in examples.values() for line in (*own.items(), ("", ()))]
    width = _MARGIN + max(sum(len(word) for word, _ in words) for _, words in lines)
    figure = Figure(figsize=(width * _CHARACTER_INCHES, (len(lines) + 3) * _LINE_INCHES))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(len(lines) + 2, -1))
    axes.set_axis_off()
    blue_to_orange = LinearSegmentedColormap.from_list("gate", ["#38bdf8", "white", "#f59e0b"])
    colours = ScalarMappable(Normalize(0.4, 1), blue_to_orange)
    for row, (style, words) in enumerate(lines):
        axes.text(0.5, row, style, size=_POINTS, style="italic", va="center")
        column = _MARGIN
        for word, gate in words:
            axes.barh(row, len(word), 0.85, column, color=colours.to_rgba(gate))
            middle = column + len(word) / 2
            axes.text(middle, row, word.strip(), family="monospace", ha="center", va="center")
            column += len(word)
    key = axes.inset_axes((_MARGIN, len(lines) - 0.7, 50, 0.5), transform=axes.transData)
    label = "The gate: more from the photo (blue), or from language (orange)"
    figure.colorbar(colours, key, orientation="horizontal", label=label, extend="min")
    figure.savefig(GATE / "words.png", dpi=110, metadata={"Software": None})
