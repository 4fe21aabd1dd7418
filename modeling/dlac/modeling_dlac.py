"""DLAC: description-based label attention over long notes (Feucht et al. 2021, arXiv 2109.12026).

Unlike the paper's model, it never attends to padding, reads the whole note unless `max_length` is set, and has a
third head, the default, which also matches the codes' terms. A code table, with or without a trained head, scores
every other code of a code set from its description.

    model = AutoModel.from_pretrained(directory, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(directory, trust_remote_code=True)
    scores = model(**tokenizer(notes, padding=True, return_tensors="pt")).logits.sigmoid()

Shapes: b notes, t padded tokens, L scored codes.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ...configuration.configuration_dlac import DlacConfig
from ..base import MedlabelPreTrainedModel
from ..context.detector import NoteContext
from ..runtime.thread_pool import CACHE_LOCK
from .migrations_dlac import MIGRATIONS
from .network_dlac import DlacNetwork, init_head_weights
from .network_inputs import NetworkInputs
from .processing_dlac import DlacProcessor
from .scoring_dlac import DlacOutput, ScoredCodes, calibrate_output, compute_loss, prepare_codes, run_network
from .table.code_table import CODE_TABLE_FILENAME, CodeTable
from .table.table_head import TableHead
from .table.table_logits import build_dense_logits, compute_dense_loss
from .table.table_processor import Candidates, Setting
from .table.table_scoring import (
    NoteScores,
    TableBatch,
    TableScorer,
    TableTargets,
    compute_table_loss,
    load_table_scorer,
    select_codes,
)
from .tokenization_dlac import DlacTokenizer, decode_code_points


class DlacModel(MedlabelPreTrainedModel):
    """A coder.

    Args:
        config: Its settings.
        encoder: A pretrained encoder. Default: an untrained one, for loading weights into.
    """

    config_class = DlacConfig
    tokenizer_class = DlacTokenizer
    pipeline_entry = ("text-classification", "pipeline_coding.CodingPipeline")
    migrations = MIGRATIONS
    base_model_prefix = "dlac"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _keep_in_fp32_modules_strict = ["network.head", "network.regression", "table_head"]

    def __init__(self, config: DlacConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config)
        if config.head != "table":
            self.network = DlacNetwork(config, encoder)
        self.table_head = TableHead(config.table_node_count) if config.table_node_count else None
        self._new_code_scorer: tuple[Mapping[str, str], TableScorer] | None = None
        self._scored_codes: dict[int | None, tuple[object, ScoredCodes]] = {}
        self.post_init()

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__() | {"_scored_codes": {}, "_new_code_scorer": None}
        return {name: value for name, value in state.items() if name not in ("processor", "table_scorer")}

    def _init_weights(self, module: nn.Module) -> None:
        init_head_weights(module)

    @property
    def encoder(self) -> nn.Module:
        return self.network.encoder

    @property
    def head(self) -> nn.Module:
        return self.network.head

    @cached_property
    def processor(self) -> DlacProcessor:
        return DlacProcessor(self.config, self.tokenizer, self.context_detector, self.data_files)

    @cached_property
    def table_scorer(self) -> TableScorer:
        with CACHE_LOCK:
            return load_table_scorer(self.data_files[CODE_TABLE_FILENAME])

    @property
    def code_table(self) -> CodeTable | None:
        return None if self.table_head is None else self.table_scorer.table

    def attach_table(self, table: CodeTable, head: TableHead) -> None:
        """Let the model return every code of `table`. The trained head keeps its own codes."""
        config = self.config
        labels = list(dict.fromkeys([*config.codes[: config.head_label_count], *table.descriptions]))
        config.trained_code_count, config.table_node_count = config.head_label_count, len(table.codes)
        config.id2label, config.label2id = dict(enumerate(labels)), {code: row for row, code in enumerate(labels)}
        config.code_release = table.release or config.code_release
        config.problem_type = "multi_label_classification" if len(labels) > 1 else None
        self.table_head = head.to(next(self.parameters(), head.code_bias).device)
        self.data_files[CODE_TABLE_FILENAME] = table.content
        self.__dict__.pop("table_scorer", None)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        code_points: Tensor | None = None,
        features: NetworkInputs | None = None,
        codes: Mapping[str, str] | None = None,
        table_inputs: Sequence[Tensor] | None = None,
        return_dict: bool | None = None,
    ) -> DlacOutput | tuple[Tensor, ...]:
        """Score whole notes, given as `features`, else as `code_points`, else as `input_ids`.

        Args:
            input_ids: `[b, t]`. Ids have no line breaks, so alone they give less accurate assertions and sections.
            attention_mask: `[b, t]`, 0 for padding.
            token_type_ids: Unused.
            labels: `[b, L]`, 1 for a note's codes and 0 elsewhere. Without it, eval mode keeps no gradients.
            code_points: The raw text, as this model's tokenizer returns it.
            features: A batch that `processor` has collated.
            codes: Maps codes to descriptions. They are scored instead of the model's own.
            table_inputs: The fields of a `TableBatch` and of its `TableTargets`. Only their loss is returned.
            return_dict: False gives a tuple.

        Raises:
            ValueError: No input is given, or `codes` is given to a head that cannot use descriptions.
        """
        if table_inputs is not None:
            batch, targets = TableBatch(*table_inputs[:3]), TableTargets(*table_inputs[3:])
            assert self.table_head is not None
            return DlacOutput(loss=compute_table_loss(self.table_head(*batch), targets))
        texts, token_ids = None, []
        if code_points is not None:
            texts = decode_code_points(code_points.cpu().numpy())
        elif input_ids is not None:
            masks = torch.ones_like(input_ids) if attention_mask is None else attention_mask
            token_ids = [ids[mask > 0].tolist() for ids, mask in zip(input_ids, masks, strict=True)]
        elif features is None:
            raise ValueError("Pass input_ids, code_points or features.")

        config = self.config
        has_table_columns = not codes and features is None and (labels is None or labels.shape[1] == config.num_labels)
        if config.head == "table":
            output = self._forward_table(texts or self.tokenizer.batch_decode(token_ids), labels, codes)
        elif self.table_head is None or not has_table_columns:
            output = self._forward_trained(texts, token_ids, features, labels, codes)
        else:
            head_labels = None if labels is None else labels[:, : config.head_label_count]
            output = self._forward_trained(texts, token_ids, None, head_labels, None)
            texts = texts or [self.processor.tokenizer.restore_text(ids)[0] for ids in token_ids]
            table_logits = self._forward_table(texts, None, None)["logits"]
            output.logits = torch.cat([output["logits"], table_logits[:, config.head_label_count :]], 1)
        return output if (config.return_dict if return_dict is None else return_dict) else output.to_tuple()

    def _forward_trained(
        self,
        texts: list[str] | None,
        token_ids: list[list[int]],
        features: NetworkInputs | None,
        labels: Tensor | None,
        codes: Mapping[str, str] | None,
    ) -> DlacOutput:
        scored_codes = self.get_scored_codes(codes, None if labels is None else labels.shape[1])
        if features is not None:
            batches: Iterable[NetworkInputs] = [features]
        elif texts is not None:
            batches = scored_codes.processor(texts, device_type=self.device.type)
        else:
            batches = scored_codes.processor.process_token_ids(token_ids, device_type=self.device.type)
        return self.score_batches(batches, scored_codes, labels)

    def _forward_table(self, texts: list[str], labels: Tensor | None, codes: Mapping[str, str] | None) -> DlacOutput:
        columns = {code: column for column, code in enumerate(codes)} if codes else self.config.label2id
        contexts = list(map(self.context_detector.analyze, texts))
        candidates = self.find_candidates(texts, contexts)
        logits = build_dense_logits(self.score_table(texts, candidates, codes), columns).to(self.device)
        if labels is None:
            return DlacOutput(logits=logits)
        assert self.table_head is not None
        return DlacOutput(compute_dense_loss(self.table_head, candidates, labels, columns), logits)

    def find_candidates(
        self, texts: Sequence[str], contexts: Sequence[NoteContext], setting: Setting | None = None
    ) -> list[Candidates]:
        """Run the code table's processor. `setting` is inferred from each note unless it is given."""
        scorer = self.table_scorer
        return [scorer.find_candidates(*note, self.config, setting) for note in zip(texts, contexts, strict=True)]

    def score_table(
        self, texts: Sequence[str], candidates: Sequence[Candidates], codes: Mapping[str, str] | None = None
    ) -> list[NoteScores]:
        """Score each note's candidates, or else `codes`, which maps codes to descriptions."""
        assert self.table_head is not None
        scores = self.table_scorer.score_candidates(candidates, self.table_head, self.config)
        if not codes:
            return scores
        with CACHE_LOCK:
            if self._new_code_scorer is None or self._new_code_scorer[0] != codes:
                self._new_code_scorer = dict(codes), self.table_scorer.build_new_code_scorer(codes)
            scorer = self._new_code_scorer[1]
        new_candidates = [
            scorer.find_candidates(text, note.context, self.config)
            for text, note in zip(texts, candidates, strict=True)
        ]
        new_scores = scorer.score_candidates(new_candidates, self.table_head, self.config)
        return [select_codes(*pair, codes) for pair in zip(scores, new_scores, strict=True)]

    def score_batches(
        self, batches: Iterable[NetworkInputs], scored_codes: ScoredCodes, labels: Tensor | None = None
    ) -> DlacOutput:
        """Run the network over the result of `scored_codes.processor`, and calibrate it unless in training mode."""
        is_inference = labels is None and not self.training
        encoder = self.get_inference_encoder() if is_inference else self.encoder
        with torch.set_grad_enabled(torch.is_grad_enabled() and not is_inference):
            network_output = run_network(self.network, encoder, batches, scored_codes.tensors)
            head = network_output.head
            if self.training:
                output = DlacOutput(None, head.logits, head.evidence_spans, head.attributions)
            else:
                output = calibrate_output(network_output, scored_codes.tensors, self.config)
            return output if labels is None else DlacOutput(loss=compute_loss(head, labels), **output)

    def get_inference_encoder(self) -> nn.Module:
        """Return the encoder in the calling pipeline's precision. Static embeddings have no products to speed up."""
        return self.encoder if self.config.static_embedding_size else self.get_inference_module(self.encoder)

    def get_scored_codes(self, codes: Mapping[str, str] | None = None, code_count: int | None = None) -> ScoredCodes:
        """Return the tables for `codes`, which maps codes to descriptions, or else for the model's own.

        They are cached, and of those for a caller's `codes` only the last.

        Args:
            codes: The codes to score, with their descriptions.
            code_count: Without `codes`, how many of `config.codes` to score. Default: those that are returned.
        """
        slot = None if codes else code_count or self.config.head_label_count
        key = self.device, list((codes or {}).items())
        with CACHE_LOCK, torch.inference_mode(False):
            if slot not in self._scored_codes or self._scored_codes[slot][0] != key:
                encoder = self.get_inference_encoder() if codes else self.encoder
                scored = list(codes or self.config.codes[:slot])
                self._scored_codes[slot] = key, prepare_codes(self.processor, encoder, scored, codes or {})
            return self._scored_codes[slot][1]
