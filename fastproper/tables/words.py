"""A column of text as the TF-IDF weights of its words."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
lazy from sklearn.feature_extraction.text import TfidfVectorizer

from .cells import Column

# Scripts that put no space between words. Each character is a token, and so is each pair of neighbours.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# The most words of a column: for a sparse matrix, and for a learner that holds it dense.
_MAX_WORDS, _MAX_DENSE_WORDS = 100_000, 100
# On average, a sentence has at least the first of these many words, and a phrase the second.
_SENTENCE_WORDS, _PHRASE_WORDS = 6, 2.5
# Fewer distinct sentences than this are the options of a question.
_FEW_SENTENCES = 50
_NAMES = r"(?i).*((?<!product.)(?<!item.)name|address|street|mail|url|link|path)s?(.?\d)?"


def is_prose(name: str, sample: pa.ChunkedArray) -> bool:
    """Whether these cells are sentences, or phrases that are not names, addresses or categories."""
    starts = pc.utf8_replace_slice(pc.utf8_slice_codeunits(sample, 0, 200), 0, 0, " ")

    def mean_count(pattern: str) -> float:
        return pc.mean(pc.count_substring_regex(starts, pattern)).as_py()

    if (n_distinct := len(sample.unique())) <= min(_FEW_SENTENCES, len(sample) / 2):
        return False
    n_unspaced = mean_count(f"[{_UNSPACED}]") / 2
    n_words, is_named = mean_count(r"\s[^\s\pL]?\pL") + n_unspaced, re.fullmatch(_NAMES, name)
    if n_words >= _SENTENCE_WORDS * (2 if is_named else 1):
        return True
    is_capitalised = mean_count(r"\s[^\s\pL]?\p{Lu}") > 0.7 * n_words
    return n_words >= _PHRASE_WORDS and not is_named and not is_capitalised and n_distinct > len(sample) / 2


def spaced(column: Column) -> np.ndarray:
    """Each cell in lower case, with spaces around its tokens. Saved vocabularies rest on this never changing.

    A long number is mostly a phone's or an account's. It becomes one token, which tells as much and names nobody.
    """
    text = pc.utf8_lower(pc.utf8_normalize(column.text.cast(pa.large_string()).fill_null(""), "NFKC"))
    text = pc.replace_substring_regex(text, r"\d{5,}", "00000")
    return pc.replace_substring_regex(text, rf"[^\pL\pM\pN\s]|[{_UNSPACED}]\pM*", r" \0 ").to_numpy()


def _vectoriser(longest: int, **options: object) -> TfidfVectorizer:
    tokens = {"tokenizer": str.split, "token_pattern": None, "lowercase": False, "ngram_range": (1, longest)}
    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **tokens, **options)


@dataclass(frozen=True)
class Words:
    """A column for each entry of the `vocabulary`, which is up to `longest` tokens. Each row has length 1."""

    name: str
    vocabulary: list[str]
    idf: np.ndarray
    longest: int

    @classmethod
    def learn(cls, name: str, texts: np.ndarray, may_be_sparse: bool) -> tuple[Words, sparse.csr_array]:
        """With its columns of the matrix. A word of just one text teaches nothing, and is not stored."""
        sample = pa.array(texts[:: 1 + len(texts) // 1000])
        longest = 1 + (pc.mean(pc.match_substring_regex(sample, f"[{_UNSPACED}]")).as_py() > 0.1)
        vectoriser = _vectoriser(longest, min_df=2, max_features=_MAX_WORDS if may_be_sparse else _MAX_DENSE_WORDS)
        try:
            block = sparse.csr_array(vectoriser.fit_transform(texts))
        except ValueError:
            raise ValueError(f"Column {name!r} has no word that occurs in two rows; pass --ignore {name}") from None
        block.sort_indices()
        return cls(name, vectoriser.get_feature_names_out().tolist(), vectoriser.idf_, longest), block

    @property
    def outputs(self) -> list[str]:
        """The names of its columns in the matrix."""
        return [f"{self.name}: {word}" for word in self.vocabulary]

    def read(self, column: Column, date_format: str | None, suspect_points: bool) -> np.ndarray:
        """The values of a column that should be like the one that was fitted."""
        return spaced(column)

    def encode(self, texts: np.ndarray, notes: list[str]) -> sparse.csr_array:
        """Its columns of the matrix."""
        vectoriser = _vectoriser(self.longest, vocabulary=self.vocabulary)
        vectoriser.idf_ = self.idf
        return sparse.csr_array(vectoriser.transform(texts))
