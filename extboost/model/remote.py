"""Scoring on a cluster. Each worker takes a run of the files, and keeps its predictions until the driver wants them."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from extboost.cluster.crew import Crew, crew_of
from extboost.cluster.desk import Desk
from extboost.cluster.messages import portable
from extboost.errors import DataError
from extboost.ingestion.queries import QueryLog
from extboost.ingestion.workspace import Spool, Workspace
from extboost.losses.metrics import metrics_for
from extboost.model.drift import Drift
from extboost.model.evaluate import Scored, query_log, reader_of, scored
from extboost.model.model import Model
from extboost.model.output_tables import Tables
from extboost.model.predict import answer_for, pieces_of
from extboost.model.scoring import Scorer
from extboost.options.scoring import EvaluateOptions, PredictOptions, ScoreOptions, WriteOptions
from extboost.runtime.progress import stage
from extboost.sources.open import Share, shares_of

_KEY = "scored"
_DRIVERS_BYTES = 72  # for each value: pieces are sized so that the driver can write them as text


@dataclass(frozen=True)
class _Outcome:
    value: Any
    source_name: str
    drift: tuple | None


def _each_share(
    crew: Crew, title: str, function: Callable[..., _Outcome], model: Model, data: Any, options: ScoreOptions
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Each worker's value, in the order of the data, and the findings of drift."""
    sent = replace(model, summary=None), portable(options)  # a copy has none of the model's packed forms
    work = {at: (share, *sent) for at, share in zip(crew.addresses, shares_of(data, len(crew.addresses)), strict=False)}
    with stage(title, None, "rows") as advance:
        outcomes: dict[str, _Outcome] = crew.each(function, work, advance)
    findings = []
    if model.expected:
        drift = Drift(model.expected)
        for outcome in outcomes.values():
            drift.absorb(*outcome.drift or ())
        findings = drift.report(outcome.source_name)
    return {address: outcome.value for address, outcome in outcomes.items()}, findings


def cluster_scored(model: Model, data: Any, options: EvaluateOptions) -> Scored:
    with crew_of(options, options) as crew:
        by_worker: dict[str, Scored] = _each_share(crew, "Evaluating", _evaluate, model, data, options)[0]
        shares = list(by_worker.values())
        if crew.one(_is_a_query_divided, list(by_worker), portable(options)):
            raise DataError(
                f"A query of {shares[0].source_name} is in the files or partitions of two workers, and so cannot be "
                "ranked whole. Sort the data by query, and keep each query within one file."
            )
    counts = {name: sum(getattr(share, name) for share in shares) for name in ("read", "passed", "labelled")}
    totals = [sum(sums) for sums in zip(*(share.totals for share in shares), strict=True)]
    return replace(shares[0], totals=totals, **counts)  # type: ignore[arg-type]


def _fetched(crew: Crew, pieces: dict[str, int]) -> Iterator[tuple[list[Any], Any]]:
    return (crew.at(address, _fetch, number) for address, count in pieces.items() for number in range(count))


def cluster_pieces(model: Model, data: Any, options: PredictOptions) -> Generator[np.ndarray]:
    with crew_of(options, options) as crew:
        for (values,), shape in _fetched(crew, _each_share(crew, "Predicting", _predict, model, data, options)[0]):
            yield values.reshape(shape)


@contextmanager
def cluster_tables(model: Model, data: Any, options: WriteOptions) -> Iterator[Tables]:
    with crew_of(options, options) as crew:
        yield _ClusterTables(crew, *_each_share(crew, "Predicting", _tabulate, model, data, options))


class _ClusterTables(Tables):
    def __init__(self, crew: Crew, shares: dict[str, dict[str, Any]], findings: list[dict[str, Any]]) -> None:
        self._crew, self._shares, self._findings = crew, shares, findings
        self._first = next(iter(shares.values()))
        self.names, self.kept = self._first["names"], self._first["kept"]

    def map[Result](
        self, function: Callable[[list[pa.Array], str], Result], reserved: int = 0, working_bytes: int = 0
    ) -> Generator[Result]:
        with stage("Writing", self.rows, "rows") as advance:
            for columns, place in _fetched(self._crew, {at: share["pieces"] for at, share in self._shares.items()}):
                yield function(columns, place)
                advance(len(columns[0]))

    @property
    def rows(self) -> int:
        return sum(share["rows"] for share in self._shares.values())

    @property
    def findings(self) -> list[dict[str, Any]]:
        return self._findings

    def type_name(self, kept: str) -> str:
        return next(
            (share["types"][kept] for share in self._shares.values() if share["types"].get(kept, "null") != "null"),
            "null",
        )

    def no_rows(self) -> list[pa.Array]:
        return list(self._first["no_rows"])


# What follows runs on the workers.


def _outcome(value: Any, scorer: Scorer) -> _Outcome:
    return _Outcome(value, scorer.source.name, scorer.drift.counts() if scorer.drift else None)


def _evaluate(desk: Desk, share: Share, model: Model, options: EvaluateOptions) -> _Outcome:
    options, metrics = desk.fitted(options), metrics_for(options.metric, model.task, has_queries=True)
    reader = reader_of(model, desk.own(share), options, metrics)
    desk.things[_KEY] = queries = query_log(reader, options, desk.held)
    return _outcome(scored(reader, metrics, queries), reader.scorer)


def _is_a_query_divided(desk: Desk, addresses: list[str], options: EvaluateOptions) -> bool:
    if desk.things[_KEY] is None:  # no metric ranks
        return False
    with Workspace(desk.fitted(options), desk.budget) as workspace:
        queries = QueryLog("", workspace)
        for address in addresses:
            queries.absorb(partial(desk.ask, address, _query_record))
        return queries.record(0) is not None and queries.first_repeat() is not None


def _query_record(desk: Desk, number: int) -> Any:
    return desk.things[_KEY].record(number)


def _keep(desk: Desk, options: ScoreOptions, pieces: Iterable[tuple[list[Any], Any]]) -> list[int]:
    """Spool each piece's arrays, with a note about it, and return the length of each one's first."""
    spool = Spool(desk.held.enter_context(Workspace(options, desk.budget)))
    kept = [(spool.put(arrays), note, len(arrays[0])) for arrays, note in pieces]
    desk.things[_KEY] = spool, kept
    return [length for *_, length in kept]


def _fetch(desk: Desk, number: int) -> tuple[list[Any], Any]:
    spool, kept = desk.things[_KEY]
    return spool.get(kept[number][0]), kept[number][1]


def _predict(desk: Desk, share: Share, model: Model, options: PredictOptions) -> _Outcome:
    options, answer = desk.fitted(options), answer_for(model, options)
    scorer = Scorer(model, desk.own(share), options, [answer])
    pieces = (([piece.ravel()], piece.shape) for piece in pieces_of(scorer, answer))
    return _outcome(len(_keep(desk, options, pieces)), scorer)


def _tabulate(desk: Desk, share: Share, model: Model, options: WriteOptions) -> _Outcome:
    options = desk.fitted(options)
    tables = Tables(model, desk.own(share), options)
    lengths = _keep(desk, options, tables.map(lambda *both: both, working_bytes=_DRIVERS_BYTES))
    types = {field.name: tables.type_name(field.name) for field in tables.kept if lengths}
    found = {"names": tables.names, "kept": tables.kept, "types": types, "no_rows": tables.no_rows()}
    return _outcome(found | {"pieces": len(lengths), "rows": sum(lengths)}, tables.scorer)
