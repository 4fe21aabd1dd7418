"""The constants and rules that a trained coder's weights depend on. `config.constants` saves them with the model."""

from dataclasses import dataclass, field

# Languages spell Greek and Latin roots differently: nephrolithiasis, nefrolitiasis.
_SPELLING_RULES = (
    ("ph", "f"),
    ("y", "i"),
    ("ch|k|qu|z", "c"),
    ("h|[ao](?=e)|^e(?=s[cpt])", ""),
    ("tion", "cion"),
    (r"(.)\1", r"\1"),
    ("(?<=...)[aeo]?s?$", ""),
)
# For each assertion category: the decay length in words after a cue, and before one.
_DECAY_LENGTHS = {
    "denied": (7, 5),
    "ruled_out": (6, 6),
    "family": (9, 9),
    "hypothetical": (4, 4),
    "possible": (4, 4),
    "historical": (9, 9),
}
# The columns of the mention scorer's input. `mentions.py` defines them.
_MENTION_FEATURES = (
    *("coverage", "is_complete", "min_similarity", "is_exact", "log_gap_count", "log_term_length"),
    *("matched_weight", "missing_weight", "longer_term_excess", "is_inside_longer_term"),
    *("is_described", "is_named", "is_cited", "log_citation_count", "citation_rate"),
    *("log_frequency", "log_standalone_frequency", "log_unexplained_frequency"),
    *("log_odds", "standalone_log_odds", "unexplained_log_odds"),
    *("precision", "standalone_precision", "unexplained_precision"),
    *("log_cooccurrence_count", "recall", "log_code_frequency", "log_mention_count"),
)


@dataclass(frozen=True, kw_only=True)
class DlacConstants:
    """The defaults are the values of formats 1 and 2, which saved none. A recipe overrides them; never edit one."""

    # Words and terms
    uses_normalized_text: bool = False  # the context detector's text and sentences, instead of the raw text's
    spelling_rules: tuple[tuple[str, str], ...] = _SPELLING_RULES
    min_spelling_similarity: float = 0.6
    min_fuzzy_word_length: int = 4
    spelling_neighbor_count: int = 4
    anchor_count: int = 2  # the rarest words of a named term, by which it is looked up
    match_window: int = 6  # words on each side of an anchor
    min_coverage: float = 0.4
    complete_coverage: float = 0.9  # from this coverage a term counts as present
    min_reliable_precision: float = 0.55  # of a term that explains its code in a note

    # Mined terms
    min_cooccurrence_count: int = 2
    min_lift: float = 2.0
    min_precision_range: tuple[float, float] = (0.3, 0.9)
    min_weighted_pmi: float = 4.0

    # Features. Each assertion feature is the maximum strength over its categories.
    mention_features: tuple[str, ...] = _MENTION_FEATURES
    assertion_features: tuple[tuple[str, ...], ...] = (
        ("denied",),
        ("ruled_out",),
        ("family",),
        ("possible", "hypothetical"),
    )
    section_features: tuple[str, ...] = ()
    decay_lengths: dict[str, tuple[int, int]] = field(default_factory=_DECAY_LENGTHS.copy)
    mention_window: int = 4  # context words on each side of a mention
    ignored_window: int = 3  # words on each side of an ignored word, whose hidden states resemble its own

    # The head
    scores_auxiliary_tokens: bool = True  # otherwise auxiliary codes are trained on their mentions alone
    token_evidence_count: int = 3
    mention_evidence_count: int = 5
    pooling_sharpness: float = 2.0
    floor_logit: float = -16.0  # of evidence that supports nothing
    ignored_penalty: float = 14.0
    no_competitor_logit: float = -6.0
    similarity_scale: float = 17.0  # a token's logit is scale * cosine + shift + weight * log(code frequency)
    similarity_shift: float = -14.0
    log_frequency_weight: float = 0.4
    similarity_offset_gain: float = 10.0
    max_similarities: tuple[float, float] = (0.7, 0.55)  # of a mention and a note; only tiny notes exceed them
    similarity_feature_gain: float = 4.0
    label_delta_gain: float = 0.3
    prior_scale: float = 3.0
    prior_shift: float = -2.0
    context_gain: float = 3.0
    topic_gain: float = 10.0
    context_size: int = 4
    scorer_width: int = 48
