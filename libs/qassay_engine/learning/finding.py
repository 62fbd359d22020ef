"""Says in words what training on a loss achieved. It needs no NumPy."""

from collections.abc import Mapping

MODEL_NAMES = {
    "circuit": "the circuit",
    "noiseless": "the circuit trained without noise",
    "linear": "a linear model",
    "rbf": "an RBF kernel",
}
BASELINES = ("linear", "rbf")

_VERBS = {"better": "beats", "tie": "ties with", "worse": "loses to"}


def score_text(metric: str | None, value: float) -> str:
    """Returns an accuracy as a percentage, or an error in three digits."""
    return f"{value:.1%}".replace(".0%", "%") if metric == "accuracy" else loss_text(value)


def loss_text(value: float) -> str:
    """Returns a loss in three digits.

    Examples:
        >>> loss_text(3187.2), loss_text(0.34141)
        ('3,190', '0.341')
    """
    return f"{float(f'{value:.3g}'):,g}"


def against_baselines(outcomes: Mapping[str, str], scores: Mapping[str, str]) -> str:
    """Returns the words to follow `The circuit`, with any scores that are given.

    Examples:
        >>> against_baselines({"linear": "better", "rbf": "tie"}, {"rbf": "98%"})
        'beats a linear model, and ties with an RBF kernel (98%)'
    """
    groups: dict[str, list[str]] = {}
    for model in BASELINES:
        shown = f" ({scores[model]})" if model in scores else ""
        groups.setdefault(_VERBS[outcomes[model]], []).append(MODEL_NAMES[model] + shown)
    return ", and ".join(f"{verb} {' and '.join(names)}" for verb, names in groups.items())
