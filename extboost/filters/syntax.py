"""From the text of a condition to its tree. Nothing in it is ever run as code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from extboost.errors import UsageError

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\w.])
      | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
      | (?P<quoted>`(?:[^`]|``)+`)
      | (?P<word>\w[\w.]*)
      | (?P<sign><=|>=|==|!=|<>|&&|\|\||\S)
    )""",
    re.VERBOSE,
)
_SYNONYMS = {"=": "==", "<>": "!=", "&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not"}
_SYNONYMS |= {"[": "(", "]": ")", "none": "null"}
_KEYWORDS = ("and", "or", "not", "in", "is", "null", "true", "false")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_DEEPEST = 50


@dataclass(frozen=True)
class Column:
    name: str


type Value = str | bool | int | float


@dataclass(frozen=True)
class Comparison:
    left: Column | Value
    operator: str
    right: Column | Value


@dataclass(frozen=True)
class Among:
    column: Column
    values: tuple[Value, ...]


@dataclass(frozen=True)
class IsNull:
    column: Column


@dataclass(frozen=True)
class Logic:
    operator: str  # and, or, or not with a single operand
    operands: tuple[Node, ...]


type Node = Comparison | Among | IsNull | Logic


@dataclass(frozen=True)
class _Token:
    kind: str  # column, value, end, or a keyword or sign itself
    value: Column | Value | None
    at: int


def parse(text: str, option: str) -> tuple[Node, list[str]]:
    """The tree, and the columns that it names."""
    parser = _Parser(text, option)
    tree = parser.either(0)
    parser.expect("end", "and, or, or the end")
    return tree, list(dict.fromkeys(token.value.name for token in parser.tokens if isinstance(token.value, Column)))


def equated_to_text(node: Node) -> set[str]:
    """The columns that are tested for being, or not being, something in quotes."""
    match node:
        case Logic(_, operands):
            return {*equated_to_text(operand) for operand in operands}
        case Comparison(Column(name), "==" | "!=", str()) | Comparison(str(), "==" | "!=", Column(name)):
            return {name}
        case Among(Column(name), values) if any(isinstance(value, str) for value in values):
            return {name}
    return set()


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        spelled, at = match[kind], match.start(kind)
        plain = _SYNONYMS.get(spelled.lower(), spelled.lower())
        if kind == "number":
            digits = spelled.replace("_", "")
            yield _Token("value", int(digits) if re.fullmatch(r"[-+]?\d{1,300}", digits) else float(digits), at)
        elif kind in ("text", "quoted"):
            inner = spelled[1:-1].replace(2 * spelled[0], spelled[0])
            yield _Token("value", inner, at) if kind == "text" else _Token("column", Column(inner), at)
        elif plain in ("true", "false"):
            yield _Token("value", plain == "true", at)
        elif kind == "sign" or plain in _KEYWORDS:
            yield _Token(plain, None, at)
        else:
            yield _Token("column", Column(spelled), at)
    yield _Token("end", None, len(text))


class _Parser:
    def __init__(self, text: str, option: str) -> None:
        self._text, self._option = text, option
        self.tokens, self._next = list(_tokens(text)), 0

    def _take(self, *kinds: str) -> _Token | None:
        token = self.tokens[self._next]
        self._next += token.kind in kinds
        return token if token.kind in kinds else None

    def expect(self, kind: str, wording: str) -> _Token:
        if token := self._take(kind):
            return token
        raise self._error(f"expected {wording}")

    def _error(self, cause: str) -> UsageError:
        rest = self._text[self.tokens[self._next].at :]
        if re.match(r"-\d\d-\d\d", rest):
            cause = "a date goes in quotes"
        return UsageError(
            f"{self._option} {self._text!r}: {cause}, at {repr(rest[:30]) if rest else 'the end'}. Write it like "
            """"fare > 0 and city in ('Oslo', 'Rome') and `drop off` is not null"."""
        )

    def either(self, depth: int) -> Node:
        return self._series("or", lambda: self._series("and", lambda: self._single(depth)))

    def _series(self, operator: str, operand: Callable[[], Node]) -> Node:
        operands = [operand()]
        while self._take(operator):
            operands.append(operand())
        return Logic(operator, tuple(operands))

    def _single(self, depth: int) -> Node:
        if depth > _DEEPEST:
            raise self._error(f"it is nested over {_DEEPEST} deep")
        if self._take("not"):
            return Logic("not", (self._single(depth + 1),))
        if self._take("("):
            inner = self.either(depth + 1)
            self.expect(")", "a closing bracket")
            return inner
        left = self._operand()
        if isinstance(left, Column) and (token := self._take("is", "in", "not")):
            return self._null_test(left) if token.kind == "is" else self._membership(left, token.kind == "not")
        return self._comparisons(left)

    def _operand(self) -> Column | Value:
        token = self._take("column", "value")
        if token is None or token.value is None:
            is_null = self.tokens[self._next].kind == "null"
            raise self._error("a missing value is found with `is null`" if is_null else "expected a column or a value")
        return token.value

    def _null_test(self, column: Column) -> Node:
        is_negated = self._take("not")
        self.expect("null", "null")
        return Logic("not", (IsNull(column),)) if is_negated else IsNull(column)

    def _membership(self, column: Column, is_negated: bool) -> Node:
        if is_negated:
            self.expect("in", "in")
        self.expect("(", "a list in brackets")
        values: list[Value] = []
        while not (values and self._take(")")):
            value = self.expect("value", "a number, or text in quotes").value
            assert isinstance(value, str | int | float)
            values.append(value)
            if not self._take(","):
                self.expect(")", "a comma or a closing bracket")
                break
        among = Among(column, tuple(values))
        return Logic("not", (among,)) if is_negated else among

    def _comparisons(self, left: Column | Value) -> Node:
        """One, or a chain such as 0 < x <= 5."""
        chain: list[Node] = []
        while token := self._take(*_COMPARISONS):
            right = self._operand()
            if not (isinstance(left, Column) or isinstance(right, Column)):
                raise self._error("two values are compared. A column's name goes bare, or in backticks")
            chain.append(Comparison(left, token.kind, right))
            left = right
        if not chain:
            raise self._error(f"expected one of {' '.join(_COMPARISONS)}, in, or is null")
        return Logic("and", tuple(chain))
