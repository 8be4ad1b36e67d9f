"""What each column of the report is called, what it means, and which way is better."""

from typing import NamedTuple


class Column(NamedTuple):
    key: str
    heading: str
    family: str
    """Neighbours of one family stay together when a table is split to fit the page."""
    definition: str
    digits: int = 2
    direction: str = "higher"
    """Whether `higher` or `lower` is better."""

    @property
    def arrow(self) -> str:
        return "↑" if self.direction == "higher" else "↓"

    @property
    def label(self) -> str:
        return f"{self.heading} {self.arrow}"


_BLEU = (
    "Corpus BLEU, 0 to 100: the share of the written runs of 1 to N words that the reference has, "
    "with a penalty for short texts."
)
_ROUGE = (
    "F1 of the stemmed words (1), word pairs (2) or longest common subsequence (L) that a text "
    "shares with its reference, 0 to 100."
)
_RELATED = {
    "coherence": "The cosine of neighbouring written sentences",
    "relevance": "The cosine of each written sentence and the context",
}
_PERPLEXITIES = {
    "ppl": (
        "Perplexity",
        "The model's perplexity per subword token of the reference. It compares only between "
        "models with one tokenizer.",
    ),
    "ppl_word_level": (
        "Word-level perplexity",
        "The perplexity per token of a model of whole words, to which all words that it lacks are "
        "one token. It compares only between models with one vocabulary.",
    ),
    "ppl_per_word": (
        "Perplexity per word",
        "The perplexity per word of the reference, whatever the model's tokens. A word that its "
        "vocabulary lacks also costs its spelling, at a fixed price a letter, so a small "
        "vocabulary gains nothing.",
    ),
    "ppl_known": (
        "Perplexity per known word",
        "The perplexity per word of the reference, on just those stories in which no model of this "
        "table meets an unknown word. It compares only within this table.",
    ),
}
_BOUND = "This is only an upper bound on it, as the model has no exact likelihood."
_OF_MODELS = [
    *(
        Column(key, heading, "perplexity", text, direction="lower")
        for key, (heading, text) in _PERPLEXITIES.items()
    ),
    *(
        Column(
            f"{key}_bound", f"{heading} (bound)", "bounds", f"{text} {_BOUND}", direction="lower"
        )
        for key, (heading, text) in _PERPLEXITIES.items()
    ),
]
PERPLEXITIES = [column.key for column in _OF_MODELS]
_PLAN = (
    "F1 of the stemmed words (ROUGE-1), word pairs within an event (ROUGE-2) or verbs (triggers) "
    "that the planned events share with the reference's events, 0 to 100."
)
PLANS = {
    "plan_rouge1": "Plan ROUGE-1",
    "plan_rouge2": "Plan ROUGE-2",
    "plan_triggers": "Plan triggers",
}
_COLUMNS = [
    *(Column(f"bleu{n}", f"BLEU-{n}", "overlap", _BLEU) for n in "1234"),
    *(Column(f"rouge{n}", f"ROUGE-{n}", "overlap", _ROUGE) for n in "12L"),
    Column(
        "meteor",
        "METEOR",
        "fit",
        "Words matched with the reference's, with recall weighted most and a penalty for "
        "another order, 0 to 100.",
    ),
    Column(
        "cider",
        "CIDEr-D",
        "fit",
        "N-grams shared with the reference, with rare ones weighted most, times 100.",
    ),
    Column(
        "bertscore",
        "BERTScore",
        "fit",
        "F1 of tokens matched with the reference's by an encoder's vectors, without idf or "
        "rescaling, times 100.",
    ),
    *_OF_MODELS,
    Column(
        "event_adherence",
        "Event adherence",
        "fit",
        "The share of a plan's events that the story has in order, 0 to 1.",
        3,
    ),
    Column(
        "event_alignment",
        "Event alignment",
        "fit",
        "The share of a plan's events that stand in their own sentence, as its main verb, 0 to 1.",
        3,
    ),
    *(Column(key, heading, "plans", _PLAN) for key, heading in PLANS.items()),
    Column(
        "lr2", "LR-2", "variety", "The share of texts in which a 4-gram occurs twice.", 3, "lower"
    ),
    Column(
        "distinct4",
        "Distinct-4",
        "variety",
        "Distinct 4-grams over all 4-grams, in all texts together. It falls as texts are added.",
        3,
    ),
    Column(
        "repetition",
        "Repetition",
        "variety",
        "The share of a written sentence's trigrams that an earlier sentence has, the context's "
        "included.",
        3,
        "lower",
    ),
    *(
        Column(key + suffix, f"{key.title()} ({name})", "vectors", f"{text}, {vectors}.", 3)
        for suffix, name, vectors in [
            ("", "GloVe", "as sums of word vectors"),
            ("_encoder", "encoder", "by a sentence encoder"),
        ]
        for key, text in _RELATED.items()
    ),
]
PLAIN = {column.key: column for column in _COLUMNS}

_SUBWORDS = "The authors count BART's subword tokens as words."
_PUBLISHED = {
    ("etrica", "ppl"): "The authors count padding as zero loss, which reads low.",
    ("etrica", "bleu"): _SUBWORDS,
    ("etrica", "rouge"): 'The authors score decoded text, where "did n\'t" is "didn\'t".',
    ("etrica", "lr"): _SUBWORDS,
    ("etrica", "distinct"): _SUBWORDS,
    ("etrica", "repetition"): "The authors' code takes bigrams in place of trigrams.",
    ("shgn", "bleu"): "The authors split words on spaces only.",
    ("shgn", "rouge"): "The authors raise precision and recall to the power 1/1.2.",
}


def column_of(key: str, paper: str) -> Column:
    """Returns the column of a plain score, or of a `_published` one by that paper's procedure."""
    if key in PLAIN:
        return PLAIN[key]
    plain = PLAIN[key.removesuffix("_published")]
    return plain._replace(
        key=key,
        heading=f"{plain.heading} (as published)",
        definition=f"{plain.definition} {_PUBLISHED[paper, plain.key.rstrip('1234L')]}",
    )
