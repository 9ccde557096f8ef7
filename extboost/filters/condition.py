"""A condition, compiled to an Arrow expression over columns of known kinds.

As in SQL, a comparison with a missing value is neither true nor false, and only rows where the whole is true pass.
"""

import operator
import sys
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import acero

from extboost.errors import DataError, UsageError, suggestion
from extboost.filters.syntax import Among, Column, Comparison, IsNull, Logic, Node, Value, equated_to_text, parse
from extboost.options.reading import Reading
from extboost.sources.arrays import from_numbers, from_strings, one_array, true_at, unwrapped
from extboost.sources.batch import Field, Kind
from extboost.sources.categories import as_categories, float_text
from extboost.sources.source import Source
from extboost.sources.spelling import Spelling, parse_numbers
from extboost.sources.times import parse_times

WHERE = "--where"
_OPERATORS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}
_OPERATORS |= {">=": operator.ge, "and": operator.and_, "or": operator.or_}
_HOLDS = {Kind.NUMBER: "numbers", Kind.TIME: "dates or times", Kind.CATEGORY: "text"}
_SPELLING = Spelling.of(Reading())


class Condition:
    """True where all of `texts` are. `fields_of` gives the columns that they name, or refuses one."""

    def __init__(
        self, texts: Sequence[str], fields_of: Callable[[list[str]], list[Field]], option: str = WHERE
    ) -> None:
        self.wording, self._option = f"{option} {' and '.join(map(repr, texts))}", option
        trees, names = zip(*(parse(text, option) for text in texts), strict=True)
        self.fields = fields_of(list(dict.fromkeys(*some for some in names)))
        self._columns = {field.name: field for field in self.fields}
        self._expression = self._compiled(Logic("and", trees))

    @classmethod
    def on_source(
        cls, texts: Sequence[str], source: Source, categorical: Sequence[str], known: Sequence[Field]
    ) -> Condition | None:
        """None without `texts`. A column is read as in `known`, or else as text if it is equated to any."""
        quoted = {*equated_to_text(parse(text, WHERE)[0]) for text in texts} - {field.name for field in known}

        def fields_of(names: list[str]) -> list[Field]:
            for name in set(names).difference(source.names) if not source.is_sparse else ():
                hint = suggestion(name, source.names)
                raise UsageError(f"{WHERE}: {source.name} has no column {name!r}.{hint} Text goes in quotes.")
            return [
                Field(column.name, Kind.CATEGORY)
                if column.name in quoted and column.kind is Kind.NUMBER
                else column.field
                for column in source.typed(names, categorical, known)
            ]

        return cls(texts, fields_of) if texts else None

    def holds(self, columns: Mapping[str, np.ndarray | pa.Array]) -> np.ndarray:
        table = pa.Table.from_arrays([_as_arrow(columns[name]) for name in self._columns], list(self._columns))
        steps = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(table)),
            acero.Declaration("project", acero.ProjectNodeOptions([self._expression])),
        ]
        return true_at(one_array(acero.Declaration.from_sequence(steps).to_table(use_threads=False)[0]))

    def refusal(self, source_name: str, rows: int) -> DataError:
        return DataError(f"None of the {rows:,} rows of {source_name} meets {self.wording}. Check the condition.")

    def _compiled(self, node: Node) -> pc.Expression:
        match node:
            case Logic("not", (operand,)):
                return ~self._compiled(operand)
            case Logic(_, (operand,)):
                return self._compiled(operand)
            case Logic(word, operands):  # by halves, so that a long series is not a deep tree
                halves = (Logic(word, operands[: len(operands) // 2]), Logic(word, operands[len(operands) // 2 :]))
                return _OPERATORS[word](*map(self._compiled, halves))
            case IsNull(column):
                return pc.field(column.name).is_null()
            case Among(column, values):
                own, listed = pc.field(column.name), self._values(column, values)
                listed = pa.concat_arrays(
                    [listed, *(_as_arrow(np.array([twin])) for twin in map(_twin, listed) if twin)]
                )
                return pc.if_else(own.is_null(), pc.scalar(pa.nulls(1, pa.bool_())[0]), own.isin(listed))
            case Comparison(left, sign, right):
                return _OPERATORS[sign](self._side(left, right, sign), self._side(right, left, sign))

    def _side(self, own: Column | Value, other: Column | Value, sign: str) -> pc.Expression:
        if isinstance(own, Column):
            kind = self._columns[own.name].kind
            if isinstance(other, Column) and kind is not self._columns[other.name].kind:
                raise self._mismatch(own, f"cannot be compared with {other.name!r}")
            field = pc.field(own.name)
            if not isinstance(other, Column) and (twin := _twin(value := self._values(own, [other])[0])):
                return pc.if_else(field == pc.scalar(_as_arrow(np.array([twin]))[0]), pc.scalar(value), field)
            return field
        assert isinstance(other, Column)
        if self._columns[other.name].kind is Kind.CATEGORY and sign[0] in "<>" and not isinstance(own, str):
            raise self._mismatch(other, f"has no order beside {own}. Use ==, != or in")
        return pc.scalar(self._values(other, [own])[0])

    def _values(self, column: Column, values: Sequence[Value]) -> pa.Array:
        """As they would have been read from that column."""
        kind = self._columns[column.name].kind
        if kind is Kind.CATEGORY:
            texts = [float_text(value) if isinstance(value, float) else str(value) for value in values]
            if (words := as_categories(from_strings(texts), _SPELLING)).null_count:
                raise self._mismatch(column, "its empty values are missing. Find them with `is null`")
            return words
        parse_texts = parse_times if kind is Kind.TIME else parse_numbers
        numbers = parse_texts(from_strings(list(map(str, values))), _SPELLING)[0].astype(np.float64)
        for value, number in zip(values, numbers.tolist(), strict=True):
            if kind is Kind.NUMBER and isinstance(value, str):
                raise self._mismatch(column, f"{value!r} is text. Drop the quotes, or name the column in --categorical")
            if number != number:
                example = ". Write a date in quotes, as '2023-02-15 08:30'" * (kind is Kind.TIME)
                raise self._mismatch(column, f"{value!r} is not one{example}")
            if isinstance(value, int) and abs(value) >= 2**sys.float_info.mant_dig:
                raise self._mismatch(column, f"{value} is too long to be exact. Name the column in --categorical")
        return _as_arrow(numbers)

    def _mismatch(self, column: Column, cause: str) -> UsageError:
        return UsageError(
            f"{self._option}: {column.name!r} holds {_HOLDS[self._columns[column.name].kind]}, and {cause}."
        )


def _twin(value: pa.Scalar) -> float | None:
    """The float32 that is written as this number is, if it is another. Without it, 0.1 would equal no float32."""
    number = value.as_py()
    if not (isinstance(number, float) and abs(number) < 2**24):
        return None
    twin = np.float32(number)
    return float(twin) if float(str(twin)) == number != float(twin) else None


def _as_arrow(column: np.ndarray | pa.Array) -> pa.Array:
    if isinstance(column, np.ndarray):
        return from_numbers(column + np.float64(0), column == column)  # the sum also turns -0 into 0
    return unwrapped(column).cast(pa.string())
