"""The sections of the page, in order."""

from collections.abc import Iterable, Mapping
from importlib import resources
from itertools import islice
from typing import Any

import numpy as np

from extboost.losses.classification import Logistic, Softmax
from extboost.losses.regression import Tweedie
from extboost.losses.robust import Quantile
from extboost.model.model import Model
from extboost.report.charts import COLOURS, drawing, legend
from extboost.report.effect_charts import effect_card
from extboost.report.effects import effects_of
from extboost.report.markup import Html, html, joined, name, shortened
from extboost.report.timeline import Timeline
from extboost.report.training_charts import learning_cards, timeline_cards
from extboost.report.tree_view import tree_view
from extboost.runtime.text import cell

RANKED_FEATURES, MAIN_FEATURES = 20, 10
_NO_SPLITS = Html("No tree has a split, so every prediction is the same.")


def page_of(model: Model, timeline: Timeline | None, limit: int | None) -> Html:
    """`limit` is the budget to draw across the timeline."""
    gains, outputs = model.importance(), _shown_outputs(model)
    with drawing():
        sections = {"Learning": _learning(model)}
        if timeline and timeline.samples:
            sections["Resources"] = _cards(timeline_cards(timeline, (model.summary or {}).get("seconds"), limit))
        sections |= {
            "Importance": _importance(model, gains) if gains else _lead(_NO_SPLITS),
            "Effects": _effects(model, list(gains)[:MAIN_FEATURES], outputs) if gains else _lead(_NO_SPLITS),
            "First tree": _trees(model, outputs),
            "Options": _facts("options", {**model.roles, **model.parameters}),
        }
    anchors = {title: title.lower().replace(" ", "-") for title in sections}
    links = joined(html(t'<a href="#{anchors[title]}">{title}</a>') for title in sections)
    body = joined(html(t'<section id="{anchors[each]}"><h2>{each}</h2>{sections[each]}</section>') for each in sections)
    style = Html(resources.files(__package__).joinpath("page.css").read_text("utf-8"))
    return html(t"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{shortened(model.task.label_name, 60)} · extboost</title><style>{style}</style></head>
<body><header><p>extboost</p><h1>A model of {name(model.task.label_name, 60)}</h1>
{_facts("facts", _overview(model))}<nav>{links}</nav></header>
{body}
</body></html>
""")


def _overview(model: Model) -> dict[str, Any]:
    described, summary = model.describe(), model.summary or {}
    return {
        "objective": described["objective"],
        "classes": model.task.objective.outputs if isinstance(model.task.objective, Softmax) else None,
        "rows": summary.get("rows"),
        "features_used": f"{described['features_used']:,} of {described['features']:,}",
        "rounds": model.rounds,
        "leaves": described["leaves"],
        "best_score": model.best_score,
        "boosting_seconds": summary.get("seconds"),
    }


def _facts(kind: str, facts: Mapping[str, Any]) -> Html:
    texts = {key: cell(key, value) for key, value in facts.items() if value is not None}
    if kind == "facts":
        texts = {key.removesuffix("_seconds").replace("_", " "): text for key, text in texts.items()}
    items = (html(t"<div><dt>{key}</dt><dd>{name(text, 60)}</dd></div>") for key, text in texts.items() if text)
    return html(t'<dl class="{kind}">{joined(items)}</dl>')


def _lead(text: Html) -> Html:
    return html(t'<p class="lead">{text}</p>')


def _cards(cards: Iterable[Html]) -> Html:
    return html(t'<div class="cards">{joined(cards)}</div>')


def _learning(model: Model) -> Html:
    lead = "Scores on the validation data after each round, counted from 0."
    if not model.history:
        lead = "This model has no validation scores. Train with <code>--valid</code> to see them by round."
    return joined([_lead(Html(lead)), _cards(learning_cards(model))])


def _importance(model: Model, gains: Mapping[str, float]) -> Html:
    covers, counts = model.importance("cover"), model.importance("count")
    total, greatest, all_cover = sum(gains.values()) or 1, max(gains.values()) or 1, sum(covers.values()) or 1
    rows = joined(
        html(
            t"<tr><th>{name(feature)}</th><td>{gain / total:.1%}</td>"
            t'<td class="bar"><div style="width:{gain / greatest:.1%}"></div></td>'
            t"<td>{covers[feature] / all_cover:.1%}</td><td>{counts[feature]:,.0f}</td></tr>"
        )
        for feature, gain in islice(gains.items(), RANKED_FEATURES)
    )
    head = Html("<thead><tr><th></th><td>gain</td><td></td><td>cover</td><td>splits</td></tr></thead>")
    lead = Html("Shares of all splits. A feature that takes nearly all the gain may be leaking the label.")
    if rest := list(gains.values())[RANKED_FEATURES:]:
        lead = html(t"{lead} Not shown: {len(rest):,} more, with {sum(rest) / total:.1%} of the gain.")
    return html(t'{_lead(lead)}<table class="importance">{head}{rows}</table>')


def _shown_outputs(model: Model) -> dict[int, object]:
    """Their names by number: one for each colour, and the commonest classes if there are more."""
    objective = model.task.objective
    names: list[object] = [f"output {output}" for output in range(objective.outputs)]
    if isinstance(objective, Quantile):
        names = [f"quantile {level}" for level in objective.levels]
    elif isinstance(objective, Softmax) and model.task.classes:
        names = [label if isinstance(label, str) else f"class {label}" for label in model.task.classes]
    commonest = np.argsort(-model.intercept, kind="stable")[: len(COLOURS)]
    return {output: names[output] for output in sorted(commonest.tolist())}


def _margin_meaning(model: Model) -> Html:
    objective, classes = model.task.objective, model.task.classes
    if isinstance(objective, Softmax):
        return Html("a class's score (before the softmax)")
    if isinstance(objective, Logistic):
        return html(t"the log-odds of {name(classes[1] if classes else model.task.label_name)}")
    return Html("the logarithm of the prediction" if isinstance(objective, Tweedie) else "the prediction")


def _effects(model: Model, names: list[str], outputs: Mapping[int, object]) -> Html:
    numbers = {feature.name: index for index, feature in enumerate(model.features)}
    effects = effects_of(model, [numbers[each] for each in names], list(outputs))
    lead = html(
        t"How each main feature moves {_margin_meaning(model)} from its average, with the other features averaged "
        t"out by cover. Each chart has its own scale. An effect in the model need not be a cause."
    )
    if len(outputs) < (count := model.task.objective.outputs):
        lead = html(t"{lead} Only {len(outputs)} of the {count:,} outputs are shown.")
    key = html(t'<p class="legend">{legend(list(outputs.values()))}</p>') if count > 1 else ""
    return html(t"{_lead(lead)}{key}{_cards(map(effect_card, effects))}")


def _trees(model: Model, outputs: Mapping[int, object]) -> Html:
    if not model.trees:
        return _lead(Html("This model has no trees."))
    lead = html(
        t"The top levels. A box gives what its rows add to {_margin_meaning(model)}, and their share of the cover."
    )
    views = [tree_view(model.trees[output], model.features) for output in outputs]
    if len(views) > 1:
        views = [
            html(t'<details name="tree"{"" if place else " open"}><summary>{name(title)}</summary>{view}</details>')
            for place, (title, view) in enumerate(zip(outputs.values(), views, strict=True))
        ]
    return joined([_lead(lead), *views])
