"""The HTML page and the figures of one job, of a comparison and of a search for repairs."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from qassay._display import drawing, wording
from qassay._display.estimates import IntervalEstimate
from qassay._report import comparison_table, listing, repair_table
from qassay._report.contents import AnalysisContents, ComparisonContents, RepairContents
from qassay._report.provenance import (
    grouped_facts,
    observable_text,
    problem_facts,
    provenance_facts,
)
from qassay._report.repair_figures import repair_figures
from qassay._report.verdict import analysis_verdict, comparison_verdict, repair_verdict, topic
from qassay.analyses.gradients import describe_method
from qassay.analyses.scaling import (
    DepthSeries,
    Scaling,
    point_variance,
    scaling_figure,
    shots_figure,
    split_by_depth,
)
from qassay.analyses.training import Training
from qassay.analyses.training.figures import TrainingSeries, restarts_figure, training_figure
from qassay.figures import house_style, inline_svg, new_prefix
from qassay_engine.wording import shots_text
from qassay_wire.observables import with_few_digits
from qassay_wire.text import cut, printable


def analysis_html(job: AnalysisContents, *, in_notebook: bool) -> str:
    """Returns a whole page, or for a notebook one element that affects nothing around it."""
    figures = _inlined(analysis_figures(job), in_notebook)
    return _render(
        "analysis.html",
        in_notebook=in_notebook,
        title=(job.source or {}).get("filename") or "An ansatz",
        verdict=analysis_verdict(job),
        job=job,
        sections=list(_sections(job, figures)),
        problem=problem_facts(job),
        facts=provenance_facts(job),
    )


def analysis_figures(job: AnalysisContents) -> dict[str, Figure]:
    """Returns a figure for each result that has something to draw."""
    with house_style():
        return {
            name: figure
            for _, record, view in job.with_records()
            for name, draw in record.figures.items()
            if (figure := draw(view))
        }


def _sections(job: AnalysisContents, figures: Mapping[str, Markup]) -> Iterator[Markup]:
    """Yields each analysis's section, and a section that several share only once."""
    used = set()
    for name, record, view in job.with_records():
        values = {"result": view, "results": job.results, "figures": figures, "source": job.source}
        if not record.template:
            lines, own = record.text(view, job.code), [figures.get(key) for key in record.figures]
            yield Markup(_render("plain_section.html", title=topic(name), lines=lines, figures=own))
        elif record.template not in used:
            used.add(record.template)
            yield Markup(_render(record.template, **values, **record.template_values(view)))


def comparison_html(comparison: ComparisonContents, *, in_notebook: bool) -> str:
    """Returns a whole page, or for a notebook one element that affects nothing around it."""
    labels = comparison_table.ordered_labels(comparison)
    featured = comparison_table.featured_labels(comparison)
    is_crowded = comparison_table.is_crowded(comparison)
    judged = [*featured, *comparison.errors] if is_crowded else comparison.labels
    return _render(
        "comparison.html",
        in_notebook=in_notebook,
        title=f"A comparison of {len(comparison.labels)} ansätze",
        verdict=comparison_verdict(comparison, judged),
        figures=_inlined(comparison_figures(comparison), in_notebook),
        comparison=comparison,
        labels=labels,
        has_losses=any(job.provenance.loss for job in comparison.analyses.values()),
        colors={label: drawing.color(place) for place, label in enumerate(featured)},
        overview=comparison_table.overview_rows(comparison) if is_crowded else [],
        rows=comparison_table.full_rows(comparison, labels),
        notes=comparison_table.notes(comparison),
        studies=_deepest_series(comparison),
        variance=functools.partial(point_variance, normalized=True),
        facts=grouped_facts(comparison.analyses),
    )


def comparison_figures(comparison: ComparisonContents) -> dict[str, Figure]:
    """Returns the figures of the featured ansätze, each in the colour of its place among them."""
    featured = comparison_table.featured_labels(comparison)
    trainings = [
        TrainingSeries(place, drawing.label(label, 40), training)
        for place, label in enumerate(featured)
        if (training := comparison.analyses[label].find(Training))
    ]
    studies = [
        (featured.index(label), series._replace(name=label))
        for label, series in _deepest_series(comparison).items()
    ]
    figures = {}
    with house_style():
        if trainings:
            figures["training"] = training_figure(trainings)
            figures["restarts"] = restarts_figure(trainings)
        if figure := scaling_figure(studies, normalized=True):
            figures["scaling"] = figure
        if figure := shots_figure(studies):
            figures["scaling_shots"] = figure
    return figures


def _deepest_series(comparison: ComparisonContents) -> dict[str, DepthSeries]:
    """Returns each featured ansatz's deepest fitted series, which is the one in the table."""
    deepest = {}
    for label in comparison_table.featured_labels(comparison):
        if scaling := comparison.analyses[label].find(Scaling):
            series = split_by_depth(scaling)
            deepest[label] = next((one for one in reversed(series) if one.fit), series[-1])
    return deepest


def repair_html(found: RepairContents, *, in_notebook: bool) -> str:
    """Returns a whole page, or for a notebook one element that affects nothing around it."""
    named = zip(repair_table.titles(found)[1:], found.repairs, strict=True)
    return _render(
        "repair.html",
        in_notebook=in_notebook,
        title=(found.job.source or {}).get("filename") or "An ansatz",
        verdict=repair_verdict(found),
        found=found,
        rows=repair_table.rows(found),
        caveat=repair_table.training_caveat(found),
        figures=_inlined(repair_figures(found), in_notebook),
        uses=[
            (title, repair_table.advice(repair), repair_table.command(repair))
            for title, repair in named
            if repair_table.is_worth_using(repair)
        ],
        remarks=list(repair_table.remarks(found)),
        facts=[*problem_facts(found.job), *provenance_facts(found.job)],
    )


def _inlined(figures: Mapping[str, Figure], in_notebook: bool) -> dict[str, Markup]:
    prefix = new_prefix() if in_notebook else "figure"
    return {name: Markup(inline_svg(one, f"{prefix}-{name}")) for name, one in figures.items()}


def _render(template: str, **values: Any) -> str:
    html = _environment().get_template(template).render(values)
    return "".join(line for line in html.splitlines(keepends=True) if line.strip())


@functools.cache
def _environment() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(package) for package in ("qassay._report", "qassay.analyses")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
    )
    environment.filters |= {
        "counted": wording.counted,
        "cut": cut,
        "engine": wording.engine_name,
        "whole": lambda number: wording.dimension_text(str(number)),
        "percent": wording.percent,
        "shots": shots_text,
        "observable": observable_text,
        "few_digits": with_few_digits,
        "g": lambda number, digits=3: f"{number:.{digits}g}",
    }
    environment.globals |= {
        "IntervalEstimate": IntervalEstimate,
        "gradient_method": describe_method,
        "place_heading": wording.place_heading,
        "short_place": wording.short_place,
        "list_source": listing.list_source,
        "parameter_families": listing.parameter_families,
    }
    return environment


def _visible(value: Any) -> Any:
    """Spells out control characters, which could hide or reorder the text around them."""
    return printable(value) if type(value) is str else value
