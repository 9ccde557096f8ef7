"""Labels that can be trained on, but probably do not mean what they seem to."""

import string

from extboost.binning.labels import LabelSummary
from extboost.errors import stripping_hint
from extboost.runtime.progress import log

_STRAY = string.whitespace + ".,;:!?'\"`"  # signs such as + and < tell real classes apart
_MISSING = {"na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"}
_MOST_NUMBERED_CLASSES = 100


def _essence(text: str) -> str:
    return text.strip(_STRAY).casefold() or text


def warn_of_text_classes(label: LabelSummary) -> None:
    texts = list(map(str, label.values))
    first_spelling: dict[str, str] = {}
    for text in sorted(texts, key=len):
        twin = first_spelling.setdefault(_essence(text), text)
        if twin != text:
            hint = stripping_hint(text, [twin]) or " If they are one, correct the data."
            log.warning("The label %r has both %r and %r, which are separate classes.%s", label.name, text, twin, hint)
            break
    for text in texts:
        if text == label.name:
            cause = "its own name, as if a header line were among the rows"
        elif text.lower() in _MISSING:
            cause = "which often means missing"
        else:
            continue
        log.warning(
            "The label %r has the class %r, %s. To leave those rows out, add it to --na-values.",
            label.name,
            text,
            cause,
        )


def warn_of_class_numbers(label: LabelSummary) -> None:
    count = len(label.values)
    if 3 <= count <= _MOST_NUMBERED_CLASSES and any(set(label.values) == set(range(at, at + count)) for at in (0, 1)):
        log.warning(
            "The label %r holds the whole numbers %d to %d, and is trained as a quantity. If they are classes, use "
            "--objective multi:softprob; if not, --objective reg:squarederror says so.",
            label.name,
            label.lowest,
            label.highest,
        )
