"""The settings of a DLAC coder."""

from dataclasses import field
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig

from .configuration_base import MedlabelConfig

HEADS = ("default", "paper", "lrc", "table")  # a model with the table head has a code table and no encoder
IGNORABLE_MENTIONS = ("denied", "ruled_out", "relative")


@strict
class DlacConfig(MedlabelConfig):
    """`id2label` lists the codes that a model returns: the trained head's, then the rest of its code table's."""

    model_type = "medlabel-dlac"
    sub_configs = {"encoder_config": AutoConfig}

    encoder_config: Any = None  # any PreTrainedConfig, or its dict
    static_embedding_size: int = 0  # if positive, a table of the encoder's token vectors replaces the encoder
    scripts: list[str] | None = None  # of the training notes; text in another script is refused

    # Chunking. Lengths are in tokens, the encoder's special tokens included.
    chunk_length: int = 64
    chunk_overlap: int = 6
    max_length: int | None = None  # None reads the whole note
    average_chunks: bool = False  # the paper's hierarchical BERT; otherwise one attention spans all chunks
    prefix_ids: list[int] = field(default_factory=list)  # the special tokens around each chunk
    suffix_ids: list[int] = field(default_factory=list)

    head: str = "default"
    description_size: int = 600  # of the paper head's description vectors
    dropout: float | int = 0.1
    frozen_share: float | int = 0.0  # the first fraction of training, in which the encoder is frozen
    constants: dict[str, Any] = field(default_factory=dict)  # the fields of `DlacConstants`

    code_system: str = "other"
    code_release: str | None = None  # of the code system, which the descriptions come from
    descriptions: dict[str, str] = field(default_factory=dict)
    auxiliary_codes: list[str] = field(default_factory=list)  # trained on, never returned
    training_counts: dict[str, int] = field(default_factory=dict)  # notes, by code
    term_note_count: int = 0  # the notes that the default head's terms were counted on
    term_counts: dict[str, int] = field(default_factory=dict)  # those notes, by code
    ignored_mentions: list[str] | None = None  # of IGNORABLE_MENTIONS; None is all three, or unset before training
    ignore_hypothetical: bool | None = None  # None is true, or unset before training

    # The regression over the whole note.
    regression_codes: list[str] = field(default_factory=list)
    ngram_count: int = 0
    regression_mixture: list[float] = field(default_factory=lambda: [1.0, 0.0, 0.0])  # head, regression and 1

    # The code table, which scores the codes that the trained head lacks.
    table_node_count: int = 0
    trained_code_count: int | None = None  # None is every code of `id2label`
    table_shift: float | int = 0.0  # added to its logits
    disabled_rules: list[str] = field(default_factory=list)  # of `coding_rules.RULES`
    unbillable_codes: list[str] | None = None  # of the codes that it returns; None is not yet looked up

    calibration: list[float] = field(default_factory=lambda: [1.0, 0.0, 0.0])  # weights of logit, log count and 1
    threshold: float | int = 0.5
    precision_thresholds: list[list[float]] = field(default_factory=list)  # [precision, threshold], ascending

    def __post_init__(self, **options: Any) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        super().__post_init__(**options)

    def validate_settings(self) -> None:
        if self.head not in HEADS:
            raise ValueError(f"head must be one of {', '.join(HEADS)}, got {self.head!r}.")
        if not 0 <= self.chunk_overlap < self.chunk_length - self.special_token_count:
            raise ValueError(f"chunk_overlap {self.chunk_overlap} does not fit chunk_length {self.chunk_length}.")
        if self.max_length is not None and self.max_length <= self.special_token_count:
            raise ValueError(f"max_length must be > {self.special_token_count}, got {self.max_length}.")
        if self.average_chunks and self.head == "default":
            raise ValueError("average_chunks needs the paper or lrc head.")
        if self.static_embedding_size < 0:
            raise ValueError(f"static_embedding_size must be >= 0, got {self.static_embedding_size}.")
        if self.static_embedding_size and (self.head != "default" or self.max_length is not None):
            raise ValueError("static_embedding_size, which --preset fast sets, needs head=default and max_length=null.")
        if not 0 <= self.frozen_share <= 1:
            raise ValueError(f"frozen_share must be between 0 and 1, got {self.frozen_share}.")
        if unknown := set(self.ignored_mentions or ()) - set(IGNORABLE_MENTIONS):
            raise ValueError(f"ignored_mentions takes denied, ruled_out and relative, got {min(unknown)!r}.")

    @property
    def special_token_count(self) -> int:
        return len(self.prefix_ids) + len(self.suffix_ids)

    @property
    def encoder_width(self) -> int:
        """The size of a token's hidden state."""
        return self.static_embedding_size or self.encoder_config.hidden_size

    @property
    def codes(self) -> list[str]:
        """The code of each row of the head."""
        labels = self.id2label
        return [labels[row] for row in range(self.head_label_count)] + self.auxiliary_codes

    @property
    def head_label_count(self) -> int:
        """How many of the first codes of `id2label` the trained head scores."""
        return self.num_labels if self.trained_code_count is None else self.trained_code_count
