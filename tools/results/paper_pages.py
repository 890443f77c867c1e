"""The tables and the plot of docs/results.md."""

import json
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from mscap_tf.evaluation.tables import metric_tables
from results.experiments import EXPERIMENTS, PUBLISHED, PUBLISHED_COLUMNS, RESULTS, ROOT, STYLES
from results.markdown import CONTENT, VARIETY, fill, sample_table, score_table, table

Results = Mapping[str, Mapping[str, Any]]

_MAIN = "mscap"
_SAMPLES = 6


def write_all() -> None:
    files = {name: RESULTS / name / "metrics.json" for name in EXPERIMENTS}
    results = {name: json.loads(path.read_text()) for name, path in files.items() if path.exists()}
    *_, judges, comparison = metric_tables(results[_MAIN])
    blocks = {
        **{style: _style_table(results, style) for style in STYLES},
        "ablations": _ablations(results),
        "judges": table(judges.rows),
        "comparison": table(comparison.rows),
        "samples": sample_table(RESULTS / _MAIN, _SAMPLES, STYLES),
    }
    fill(ROOT / "docs" / "results.md", blocks)
    _plot(results)


def _style_table(results: Results, style: str) -> str:
    rows = [
        (EXPERIMENTS[name].label, metrics["styles"].get(style) or metrics["factual_as"][style])
        for name, metrics in results.items()
        if not EXPERIMENTS[name].is_ablation and (style in metrics["styles"] or name == "nic")
    ]
    for label, group in (("MSCap's factual caption", "factual_as"), ("Human", "human")):
        if style in results[_MAIN][group]:
            rows.append((label, results[_MAIN][group][style]))
    for label, figures in PUBLISHED.get(style, {}).items():
        rows.append((f"*{label}, published*", dict(zip(PUBLISHED_COLUMNS, figures, strict=True))))
    columns = ("bleu1", "bleu3", "meteor", "cider", *CONTENT, "ppl", "cls2", "cls5", *VARIETY)
    return score_table(rows, [name for name in columns if rows[0][1][name] is not None])


def _ablations(results: Results) -> str:
    names = [name for name in results if name.startswith(_MAIN)]
    rows = [(EXPERIMENTS[name].label, _mean_row(results[name])) for name in names]
    return score_table(rows, list(rows[0][1]))


def _mean_row(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Means over the styles other than factual."""
    rows = [row for style, row in metrics["styles"].items() if style != STYLES[0]]
    return {
        "factual content": metrics["styles"][STYLES[0]]["content"],
        **{name: fmean(row[name] for row in rows) for name in ("content", "ppl")},
        "cls2": {judge: fmean(row["cls2"][judge] for row in rows) for judge in rows[0]["cls2"]},
        **{name: fmean(row[name] for row in rows) for name in VARIETY},
    }


def _plot(results: Results) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for axes, style in zip(
        figure.subplots(1, 4, sharex=True, sharey=True), STYLES[1:], strict=True
    ):
        for index, (name, metrics) in enumerate(results.items()):
            if row := metrics["styles"].get(style):
                experiment = EXPERIMENTS[name]
                label = "MSCap: " * experiment.is_ablation + experiment.label.replace("`", "")
                look = {"color": f"C{index}", "marker": "x" if experiment.is_ablation else "o"}
                axes.scatter(min(row["cls2"].values()), row["content"], label=label, **look)
        axes.set(title=style, xlabel="cls2, the stricter judge", xlim=(-4, 104))
        axes.grid(alpha=0.3)
    figure.axes[0].set(ylabel="content", ylim=(0, None))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(ROOT / "docs" / "content_and_style.png", dpi=110, metadata={"Software": None})
