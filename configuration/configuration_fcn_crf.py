"""The config of the FCN-CRF entity tagger."""

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig

from .configuration_base import MedlabelConfig

DECODERS = ("transposed", "plain")


@strict
class FcnCrfConfig(MedlabelConfig):
    """The defaults are the default recipe's.

    In the field names, a unit is a token (a character, or a run of letters), a pair is a bigram of tokens, clues
    are orthographic features (shape and affixes), and a piece is a segment: the tokens that are tagged together.
    """

    model_type = "fcn_crf"
    sub_configs = {"encoder_config": AutoConfig}

    # Decoding
    entity_types: list[str] | tuple[str, ...] = ("Entity",)
    threshold: float | int | None = 0.4  # the minimum score of a returned entity; None decodes by Viterbi
    # logit(score) = score_weights @ [logit(CRF probability), entity prior, 1]. None keeps the CRF probability.
    score_weights: list[float] | None = None
    num_levels: int = 1  # nesting levels, each with its own CRF; level 0 has the outermost entities
    allow_overlap: bool = False  # whether the inner levels' entities are returned by default

    # Tokenization
    chinese: bool = True  # ignore case, and most spaces
    chinese_spaces: bool = True  # if `chinese`, a space between two Chinese characters is a feature
    equal_widths_wrap: bool = False  # two lines of equal width are wrapped prose; always so if `chinese`
    whole_words: bool = True  # False makes every letter a token
    max_piece_length: int = 512  # in tokens; longer paragraphs are split, preferably between sentences
    affix_lengths: list[int] | tuple[int, ...] = (3, -2, -3, -4)  # positive for a prefix, negative for a suffix

    # Embeddings
    unit_size: int = 96
    pair_size: int = 48  # 0 for none
    clue_size: int = 48  # 0 for none
    encoder_config: dict | PreTrainedConfig | None = None

    # Convolutions
    hidden_size: int = 128
    num_layers: int = 5
    dilations: list[int] | tuple[int, ...] = (1, 2, 4, 2, 1)  # repeated if there are more layers
    residual: bool = True  # with layer norm; False is the paper's plain stack
    context_layers: list[int] | tuple[int, ...] = (3,)  # these layers also get means over the segment
    fused_layers: int | None = None  # how many of the deepest layers are fused; None for all
    decoder: str = "transposed"
    fusion_scale: float = 0.1  # of each residual fusion; at 1 the chain of linear layers diverges
    dropout: float | int = 0.3
    input_dropout: float | int = 0.4
    feature_dropout: float | int = 0.05  # the fraction of tokens, bigrams and affixes that training masks

    # Lengths of the lookup tables, set by training
    token_vocab_size: int = 0
    bigram_vocab_size: int = 0
    affix_vocab_size: int = 0
    gazetteer_size: int = 0
    entity_prior_size: int = 0
    encoder_tokenizer_bytes: int = 0

    def __post_init__(self, **kwargs: object) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        kwargs.pop("num_labels", None)
        self.id2label = dict(enumerate(self.tags))
        self.label2id = {tag: index for index, tag in self.id2label.items()}
        super().__post_init__(**kwargs)

    @property
    def tags(self) -> list[str]:
        """The tag names, by index."""
        return ["O", *(f"{prefix}-{name}" for name in self.entity_types for prefix in "BMES")]

    @property
    def layer_dilations(self) -> list[int]:
        """The dilation of each layer."""
        return [self.dilations[depth % len(self.dilations)] for depth in range(self.num_layers)]

    @property
    def context_depths(self) -> list[int]:
        """The `context_layers` that exist."""
        return [depth for depth in self.context_layers if depth < self.num_layers]

    def validate_settings(self) -> None:
        """Raise ValueError for a field that is out of range. `strict` calls this."""
        minimums = dict.fromkeys(("unit_size", "hidden_size", "num_layers", "num_levels", "max_piece_length"), 1)
        for name, minimum in (minimums | {"pair_size": 0, "clue_size": 0}).items():
            if getattr(self, name) < minimum:
                raise ValueError(f"{name} must be >= {minimum}, got {getattr(self, name)}.")
        for name in ("dropout", "input_dropout", "feature_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be >= 0 and < 1, got {getattr(self, name)}.")
        if not 0 <= (self.threshold or 0) <= 1:
            raise ValueError(f"threshold must be from 0 to 1, got {self.threshold}.")
        if min(self.dilations, default=0) < 1:
            raise ValueError(f"dilations must be a list of positive integers, got {self.dilations}.")
        if self.fused_layers is not None and not 1 <= self.fused_layers <= self.num_layers:
            raise ValueError(f"fused_layers must be from 1 to {self.num_layers}, got {self.fused_layers}.")
        if self.decoder not in DECODERS:
            raise ValueError(f"decoder must be one of {', '.join(DECODERS)}, got {self.decoder!r}.")
