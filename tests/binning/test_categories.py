from collections import Counter
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from extboost.binning.bins import Vocabulary
from extboost.binning.categories import CategoryProfile, TextCoder
from extboost.binning.texts import hash_strings, row_hashes

FORMS = {
    "plain": lambda texts: pa.array(texts, pa.string()),
    "large": lambda texts: pa.array(texts, pa.large_string()),
    "sliced": lambda texts: pa.array(["x", None, "y", *texts])[3:],
    "dictionary": lambda texts: pa.array(["unused", None, *texts]).dictionary_encode()[2:],
    "null in dictionary": lambda texts: pa.array(texts).dictionary_encode("encode"),
}


def vocabulary_of(texts, bins, form="plain", piece=10_000):
    profile = CategoryProfile(bins)
    for start in range(0, len(texts), 10_000):
        rows = texts[start : start + 10_000]
        profile.add([FORMS[form](rows[at : at + piece]) for at in range(0, len(rows), piece)])
    return profile.finish()[1]


def test_different_texts_have_different_hashes():
    texts = tuple("".join(letters) for n in range(11) for letters in product("a\0é", repeat=n))
    hashes = hash_strings(texts)
    assert len(set(hashes)) == len(texts)
    np.testing.assert_array_equal(row_hashes(pa.array(texts[::-1])), hashes[::-1])


@pytest.mark.parametrize("form", FORMS)
def test_the_most_frequent_are_kept_in_any_encoding(form):
    texts = [None if n == 3 else f"värde {n}" for n in np.random.default_rng(0).zipf(1.1, 60_000)]
    top = sorted(text for text, _ in Counter(filter(None, texts)).most_common(5))
    assert vocabulary_of(texts, 6, form, 3333) == Vocabulary(tuple(top), has_rare=True)
    assert vocabulary_of(texts, 3000, form, 3333) == vocabulary_of(texts, 3000)


def test_a_frequent_value_that_comes_late_is_kept_among_unique_ones():
    texts = [f"id{n}" for n in range(50_000)] + [text for n in range(100) for text in ("late", f"more{n}")]
    vocabulary = vocabulary_of(texts, 255)
    assert "late" in vocabulary.values
    assert (len(vocabulary.values), vocabulary.has_rare) == (254, True)


def test_values_that_just_fit_need_no_rare_code():
    assert vocabulary_of(["b", "", None, "a"], 3) == Vocabulary(("", "a", "b"), has_rare=False)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("has_rare", "expected"), [(True, [1, 2, 3, 0]), (False, [1, 2, 2, 0])])
def test_unseen_text_is_rare_or_else_missing(form, has_rare, expected):
    assert TextCoder(Vocabulary(("a", "ü"), has_rare)).codes(FORMS[form](["ü", "new", None, "a"])).tolist() == expected
