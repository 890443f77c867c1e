"""The rows of the results tables: ours, and the published ones beside them."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "experiments" / "results"
SHIPPED, ADDED = RESULTS / "grounded", RESULTS / "added_styles"
STYLES = ("factual", "romantic", "humorous", "positive", "negative")


class Experiment(NamedTuple):
    """One folder of `RESULTS`. `starts_from` and `compared_with` name earlier ones."""

    label: str
    flagfile: str
    kept_as: str = ""
    starts_from: str = ""
    compared_with: str = ""
    is_ablation: bool = False


def _ablation(label: str, flagfile: str, starts_from: str = "mscap_pretrained") -> Experiment:
    return Experiment(label, flagfile, starts_from=starts_from, is_ablation=True)


EXPERIMENTS = {
    "mscap_pretrained": Experiment("MSCap, pretraining only", "mscap", kept_as="pretrained"),
    "mscap": Experiment("MSCap", "mscap", compared_with="mscap_pretrained"),
    "stylenet": Experiment("StyleNet", "stylenet"),
    "stylenet_literal": Experiment("StyleNet, `S` alone", "stylenet_literal"),
    "nic": Experiment("NIC", "nic"),
    "nic_ft": Experiment("NIC-FT (paired)", "nic_ft", starts_from="nic"),
    "finetuned": Experiment("Fine-tuned", "finetuned", starts_from="nic"),
    "multitask": Experiment("Multi-task", "multitask", starts_from="nic"),
    "mscap_paper_objective": _ablation("the paper's joint phase", "mscap_paper_objective"),
    "mscap_short": _ablation("all losses", "mscap_short"),
    "mscap_no_adversarial": _ablation("without adversarial", "mscap_no_adversarial"),
    "mscap_no_classification": _ablation("without classification", "mscap_no_classification"),
    "mscap_no_translation": _ablation("without back-translation", "mscap_no_translation"),
    "mscap_no_unpaired": _ablation("without unpaired pretraining", "mscap_no_unpaired", ""),
}

PUBLISHED_COLUMNS = ("bleu1", "bleu3", "meteor", "cider", "ppl", "cls5")
PUBLISHED = {  # MSCap's Table 2
    "romantic": {
        "NIC": (25.1, 7.0, 10.6, 33.0, 61.6, 24.3),
        "NIC-FT (paired)": (26.9, 7.5, 11.0, 35.4, 27.7, 82.6),
        "SF-LSTM (paired)": (27.8, 8.2, 11.2, 37.5, None, None),
        "StyleNet": (13.3, 1.5, 4.5, 7.2, 52.9, 37.8),
        "MSCap": (17.0, 2.0, 5.4, 10.1, 20.4, 88.7),
    },
    "humorous": {
        "NIC": (25.5, 7.2, 9.7, 33.5, 57.1, 25.5),
        "NIC-FT (paired)": (26.3, 7.4, 10.2, 35.1, 31.8, 80.1),
        "SF-LSTM (paired)": (27.4, 8.5, 11.0, 39.5, None, None),
        "StyleNet": (13.4, 0.9, 4.3, 11.3, 48.1, 41.9),
        "MSCap": (16.3, 1.9, 5.3, 15.2, 22.7, 91.3),
    },
}
