"""Keyword rules that label the text tables. They were written by a language model, and are partly wrong."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

# For each class, in order, the words that vote for it.
KEYWORDS = {
    "agnews": (
        "iraq president minister killed government police palestinian election troops",
        "game season win team cup coach league victory olympic",
        "oil prices stocks profit company market sales percent shares",
        "microsoft software internet space computer technology web online research",
    ),
    "r8": (
        "acquire acquisition merger stake buy offer",
        "oil crude opec barrel",
        "cts net profit dividend loss",
        "grain wheat corn agriculture",
        "rate rates prime interest",
        "dollar currency yen money",
        "ship port vessels shipping",
        "trade tariffs deficit exports",
    ),
}


def rule_answers(name, texts):
    """One column for each keyword: its class where the text holds it, and otherwise -1."""
    words, classes = zip(*((word, k) for k, line in enumerate(KEYWORDS[name]) for word in line.split()))
    return np.where(CountVectorizer(vocabulary=words).transform(texts).toarray() > 0, classes, -1)


def rule_labels(name, texts):
    """The class with the most keywords. Ties, and texts with none, go to the first."""
    answers = rule_answers(name, texts)
    return np.argmax([(answers == k).sum(axis=1) for k in range(len(KEYWORDS[name]))], axis=0)
