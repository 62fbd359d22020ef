"""Fills the templates."""

import functools
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from qassay._report import canvas, estimates, listing, verdict
from qassay._report.estimates import Json
from qassay._report.facts import problem_facts, provenance_facts
from qassay._report.plots import analysis_figures
from qassay._report.wording import (
    counted,
    dimension_text,
    percent,
    place_heading,
    short_place,
    shots_text,
)
from qassay_wire.text import cut, printable


def analysis_html(message: Json, request: Json, *, in_notebook: bool) -> str:
    """Returns a whole page, or for a notebook one element that affects nothing around it."""
    return render(
        "analysis.html",
        analysis_figures(message["results"]),
        in_notebook,
        title=request.get("source", {}).get("filename") or "An ansatz",
        verdict=verdict.judge(message),
        message=message,
        problem=problem_facts(message, request.get("source")),
        facts=provenance_facts(message),
        source=request.get("source"),
    )


def render(template: str, figures: Mapping[str, Figure], in_notebook: bool, **values: Any) -> str:
    prefix = canvas.new_prefix() if in_notebook else "figure"
    drawn = {
        name: Markup(canvas.inline_svg(figure, f"{prefix}-{name}"))
        for name, figure in figures.items()
    }
    page = _environment().get_template(template)
    html = page.render(values, figures=drawn, in_notebook=in_notebook)
    return "".join(line for line in html.splitlines(keepends=True) if line.strip())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qassay._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
    )
    environment.filters |= {
        "counted": counted,
        "cut": cut,
        "whole": lambda number: dimension_text(str(number)),
        "percent": percent,
        "shots": shots_text,
        "g": lambda number, digits=3: f"{number:.{digits}g}",
    }
    environment.globals |= {
        "Estimate": estimates.Estimate,
        "variance_of": estimates.variance_of,
        "gradient_method": estimates.gradient_method,
        "place_heading": place_heading,
        "short_place": short_place,
        "list_source": listing.list_source,
        "parameter_families": listing.parameter_families,
        "ranked_parameters": listing.ranked_parameters,
        "describe_algebra": verdict.describe_algebra,
        "scaling_depths": estimates.scaling_depths,
    }
    return environment


def _visible(value: Any) -> Any:
    """Spells out control characters, which could hide or reorder the text around them."""
    return printable(value) if type(value) is str else value
