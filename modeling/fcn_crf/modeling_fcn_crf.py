"""The FCN-CRF entity tagger (Pan and Tang 2022), which connects the processor, the network and the decoder.

    tokenizer = AutoTokenizer.from_pretrained("my-tagger")
    model = AutoModel.from_pretrained("my-tagger", trust_remote_code=True)
    output = model(**tokenizer(["患者有2型糖尿病"], padding=True, return_tensors="pt"))
    output.spans, output.scores

Shapes: b texts of t characters, m entities, n tokens, l nesting levels, k tags.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map
from transformers import initialization
from transformers.utils import ModelOutput

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ..base import MedlabelPreTrainedModel
from ..crf import FastCRF
from ..runtime.thread_pool import compute_batch_size, parallel_map
from .crf_targets import CrfTargets
from .decoding_fcn_crf import EntityDecoder, ScoredSpans, concatenate_spans
from .entity_prior import EntityPrior
from .fcn import Fcn
from .lexicon import Lexicon
from .migrations_fcn_crf import MIGRATIONS
from .network_fcn_crf import FcnCrfNetwork
from .padded_batch import PaddedBatch
from .processing_fcn_crf import FcnCrfProcessor, NetworkInputs
from .tokens import Tokens

CPU_TOKENS_PER_BATCH = 12_288  # the activations stay in the cache, and memory is flat in the text's length
GPU_TOKENS_PER_BATCH = 131_072


@dataclass
class TaggerOutput(ModelOutput):
    """In training mode, with labels, only `loss` is set."""

    loss: Tensor | None = None  # the CRFs' negative log likelihood per token
    logits: Tensor | None = None  # [b, t, k], or [b, t, l, k] if nested: the emissions of each character's token
    spans: Tensor | None = None  # [b, m, 3] start, end and type index of each entity, padded with -100
    scores: Tensor | None = None  # [b, m] padded with -100


class FcnCrfModel(MedlabelPreTrainedModel):
    config_class = FcnCrfConfig
    pipeline_entry = ("token-classification", "pipeline_tagging.TaggingPipeline")
    migrations = MIGRATIONS
    processor_class: ClassVar[type[FcnCrfProcessor]] = FcnCrfProcessor
    backbone_class: ClassVar[Callable[..., nn.Module]] = Fcn
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: FcnCrfConfig) -> None:
        super().__init__(config)
        self.lexicon = Lexicon(config)
        self.network = FcnCrfNetwork(config, type(self).backbone_class)
        self.crfs: Any = nn.ModuleList(
            FastCRF(len(config.tags), batch_first=True, constrained=True) for _ in range(config.num_levels)
        )
        self.entity_prior = EntityPrior(config) if config.score_weights else None
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=0.1)
        elif reset := getattr(module, "reset_parameters", None):  # the stock 0.02 is too small for this depth
            reset()

    @property
    def device(self) -> torch.device:
        return self.lexicon.normalization_table.device  # a DataParallel replica has no `.parameters()`

    @property
    def processor(self) -> FcnCrfProcessor:
        """The first stage, which holds no reference to the weights."""
        return self.processor_class(self.config, self.lexicon.arrays, self.device.type)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        type_mask: Tensor | None = None,
        *,
        network_inputs: NetworkInputs | None = None,
        targets: list[CrfTargets] | None = None,
        return_dict: bool | None = None,
    ) -> TaggerOutput | tuple[Tensor, ...]:
        """Tag the tokenizer's output, or compute a loss.

        Args:
            input_ids: [b, t], the code point of each character.
            attention_mask: [b, t], 0 for padding.
            labels: Each character's tag, or -100 where any tag is right: [b, t], or [b, t, l] for nested entities.
            type_mask: [b, entity types], false for the types that a text is not labelled with.
            network_inputs: With `targets`, replaces all of the above when a data loader has run the processor.
            targets: The CRF's targets for each nesting level.
            return_dict: False returns a tuple.

        Raises:
            ValueError: Neither `input_ids` nor `network_inputs` with `targets` is given.
        """
        if network_inputs is not None and targets is not None:
            output = TaggerOutput(loss=self._compute_loss(self._run_network(self.network, network_inputs), targets))
        elif input_ids is not None:
            output = self._forward_padded(PaddedBatch(self.processor, input_ids, attention_mask), labels, type_mask)
        else:
            raise ValueError("Pass input_ids, or network_inputs and targets.")
        return output if (self.config.return_dict if return_dict is None else return_dict) else output.to_tuple()

    @torch.no_grad()
    def find_entities(self, tokens: Tokens, *, threshold: float | None, allow_overlap: bool) -> ScoredSpans:
        """Return the entities in `tokens`, with offsets in the concatenated texts. See `EntityDecoder.decode`."""
        processor, network = self.processor, self.get_inference_module(self.network)

        def decode_batch(batch: Tokens) -> ScoredSpans:
            emissions = self._run_network(network, processor.make_inputs(batch))
            return self._create_decoder(batch, emissions, allow_overlap).decode(threshold, self.entity_prior)

        return concatenate_spans(parallel_map(decode_batch, self._split_batches(tokens), self.device))

    @torch.no_grad()
    def iterate_decoders(self, tokens: Tokens) -> Iterator[EntityDecoder]:
        """Run the network on `tokens`, and yield a decoder for each batch of segments."""
        network = self.get_inference_module(self.network)
        for batch in self._split_batches(tokens):
            emissions = self._run_network(network, self.processor.make_inputs(batch))
            yield self._create_decoder(batch, emissions, self.config.allow_overlap)

    def _forward_padded(self, batch: PaddedBatch, labels: Tensor | None, type_mask: Tensor | None) -> TaggerOutput:
        needs_gradient = torch.is_grad_enabled() and (self.training or labels is not None)
        is_replica = getattr(self, "_is_replica", False)
        uses_own_weights = self.training or needs_gradient or is_replica
        network = self.network if uses_own_weights else self.get_inference_module(self.network)
        processor, token_batches = self.processor, self._split_batches(batch.tokens)
        with torch.set_grad_enabled(needs_gradient):
            batch_emissions = list(
                parallel_map(
                    lambda tokens: self._run_network(network, processor.make_inputs(tokens)), token_batches, self.device
                )
            )
            emissions = [torch.cat(level) for level in zip(*batch_emissions, strict=True)]
            emissions = emissions or [crf.transitions[:0] for crf in self.crfs]  # the texts are blank
            loss = None if labels is None else self._compute_loss(emissions, batch.make_targets(labels, type_mask))
        if self.training and labels is not None:
            return TaggerOutput(loss=loss)

        entities = concatenate_spans(
            self._create_decoder(*pair, self.config.allow_overlap).decode(self.config.threshold, self.entity_prior)
            for pair in zip(token_batches, batch_emissions, strict=True)
        )
        # DataParallel concatenates the outputs of its replicas, which must therefore have one width.
        spans, scores = batch.pad_entities(entities, is_replica * batch.mask.shape[1] * len(self.crfs))
        logits = batch.pad_emissions(emissions)
        return TaggerOutput(loss=loss, logits=logits, spans=spans.to(self.device), scores=scores.to(self.device))

    def _split_batches(self, tokens: Tokens) -> list[Tokens]:
        if self.device.type != "cpu":
            return list(tokens.iterate_batches(GPU_TOKENS_PER_BATCH))
        batch_size = compute_batch_size(len(tokens.starts), CPU_TOKENS_PER_BATCH, self.device)
        # A batch ends with a whole segment, up to one segment short of its limit.
        return list(tokens.iterate_batches(batch_size + self.config.max_piece_length))

    def _run_network(self, network: nn.Module, inputs: NetworkInputs) -> list[Tensor]:
        device = self.device
        return network(inputs if device.type == "cpu" else tree_map(lambda tensor: tensor.to(device), inputs))

    def _create_decoder(self, tokens: Tokens, emissions: list[Tensor], allow_overlap: bool) -> EntityDecoder:
        crfs = list(self.crfs)
        return EntityDecoder(self.processor, crfs if allow_overlap else crfs[:1], tokens, emissions)

    def _compute_loss(self, emissions: list[Tensor], targets: list[CrfTargets]) -> Tensor:
        likelihoods = [
            crf.compute_log_likelihood(
                scores, torch.from_numpy(level["tags"]), level["sequence_offsets"], level["allowed_tags"]
            )
            for crf, scores, level in zip(self.crfs, emissions, targets, strict=False)
        ]
        return -torch.cat(likelihoods).sum() / max(len(emissions[0]), 1)
