"""The default head: each code attends to the few spans of a note that support it most.

A span is a token whose hidden state resembles the code's description, or a mention of one of the code's terms.
Each has a logit v. The code's logit is log Σ exp(2v) / 2: a soft maximum, which a note's length does not dilute.

Shapes: b notes, n tokens of all of them, t padded tokens of one, d hidden size, L scored codes, m mentions,
k evidence spans.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, normalize, pad, softplus

from ...configuration.configuration_dlac import DlacConfig
from .constants_dlac import DlacConstants
from .head_outputs import HeadOutput, compute_block_size, select_top_evidence
from .label_index import LabelTensors
from .mention_scorer import MentionScorer, scatter_max
from .network_inputs import MentionInputs, NetworkInputs

_MENTIONS_PER_BLOCK = 8192
_PADDING_SIMILARITY = -4.0  # below that of any token, whatever its gate
_MIN_TOTAL_ATTRIBUTION = 1e-3


class TermAttentionHead(nn.Module):
    def __init__(self, config: DlacConfig) -> None:
        super().__init__()
        self.constants = constants = DlacConstants(**config.constants)
        self.label_count = config.head_label_count
        shape = len(config.codes), config.encoder_width
        self.label_embeddings = nn.Buffer(torch.zeros(shape))  # of the descriptions, from the encoder
        self.label_embedding_deltas = nn.Parameter(torch.zeros(shape))
        self.topic_weights = nn.Parameter(torch.zeros(shape))
        self.bias = nn.Parameter(torch.zeros(shape[0]))
        # Learned offsets to the similarity's scale and shift, the frequency's weight, and the coverage penalty.
        self.similarity = nn.Parameter(torch.zeros(4))
        self.context_projection = nn.Linear(config.encoder_width, 1 + constants.context_size)
        self.assertion_gate = nn.Linear(len(constants.assertion_features), 1, bias=False)
        self.section_gate = nn.Embedding(len(constants.section_features) + 1, 1, padding_idx=0)
        self.mention_scorer = MentionScorer(constants, context_size=constants.context_size + 2)

    def forward(self, hidden_states: Tensor, inputs: NetworkInputs, labels: LabelTensors) -> HeadOutput:
        device_type, rows = hidden_states.device.type, labels["scored_rows"]
        is_autocast = torch.is_autocast_enabled(device_type)
        product_dtype = torch.get_autocast_dtype(device_type) if is_autocast else hidden_states.dtype
        with torch.autocast(device_type, enabled=False):
            tokens = normalize(hidden_states.to(self.bias.dtype), dim=1)
            topics = self.pool_topics(tokens, inputs)
            context = self.constants.context_gain * self.context_projection(tokens)
            embeddings, deltas, topic_weights, bias = self._extend_label_tables(labels["new_embeddings"])

            mentions = inputs["mentions"]
            similarities = compute_mention_similarities(mentions, tokens, topics, embeddings, deltas)
            local_logits, mention_logits = self.score_mentions(mentions, similarities, context[:, 1:])
            gates = context[:, 0] + self.compute_token_gates(inputs, mention_logits.detach())
            queries = embedding(rows, embeddings) + self.constants.label_delta_gain * embedding(rows, deltas)
            token_logits, token_spans = self.score_tokens(tokens.to(product_dtype), gates, queries, inputs, labels)

            table_shape = inputs["code_frequencies"].shape
            pairs = mentions["note_indices"] * table_shape[1] + mentions["codes"]
            top_mentions = self.select_mentions(mention_logits.detach(), pairs, mentions, table_shape)[:, rows]
            top_logits = pad(mention_logits, (0, 1), value=2 * self.constants.floor_logit)[top_mentions]
            note_logits = bias[rows] + self.constants.topic_gain * topics @ embedding(rows, topic_weights).T
            output = self.pool_evidence(
                torch.cat([token_logits, top_logits], 2).float() + note_logits[..., None],
                torch.cat([token_spans, pad(mentions["spans"], (0, 0, 0, 1))[top_mentions]], 2),
            )
            best_local = scatter_max(local_logits, pairs, table_shape.numel(), self.constants.floor_logit)
            return output._replace(auxiliary_logits=best_local.view(table_shape)[:, rows].float())

    def _extend_label_tables(self, new_embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Append a row for each untrained code: its description's embedding, and zeros for what is learned."""
        tables = self.label_embedding_deltas, self.topic_weights, self.bias
        if not (new_count := new_embeddings.shape[0]):
            return self.label_embeddings, *tables
        deltas, topic_weights, bias = (
            torch.cat([table, table.new_zeros(new_count, *table.shape[1:])]) for table in tables
        )
        return torch.cat([self.label_embeddings, new_embeddings.to(bias.dtype)]), deltas, topic_weights, bias

    @staticmethod
    def pool_topics(tokens: Tensor, inputs: NetworkInputs) -> Tensor:
        """Return `[b, d]`: the direction of the mean of each note's tokens."""
        positions = torch.arange(tokens.shape[0], device=tokens.device)
        return normalize(embedding_bag(positions, tokens, inputs["padded_positions"][:, 0]), dim=1)

    def score_mentions(self, mentions: MentionInputs, similarities: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return each mention's local logit and final logit, from `[m, 3]` similarities and `[n, *]` context."""
        constants = self.constants
        capped = [similarities[:, index].clamp(max=cap) for index, cap in enumerate(constants.max_similarities)]
        features = [context[mentions["anchors"]], constants.similarity_feature_gain * torch.stack(capped, 1)]
        prior = constants.prior_scale * similarities[:, 2] + constants.prior_shift
        local_logits, logits = self.mention_scorer(mentions, torch.cat(features, 1), prior, context.shape[0])
        return local_logits, logits - self._get_ignored_penalty() * mentions["is_ignored"].to(logits.dtype)

    def _get_ignored_penalty(self) -> float:
        return 0.0 if self.training else self.constants.ignored_penalty  # training would learn to cancel it

    def compute_token_gates(self, inputs: NetworkInputs, mention_logits: Tensor) -> Tensor:
        """Return `[2, n]`: what is added to each token's logit, for ordinary codes and for family-history codes."""
        mentions, dtype = inputs["mentions"], mention_logits.dtype
        gates = self.assertion_gate(inputs["token_assertions"].to(dtype)) + self.section_gate(
            inputs["token_section_ids"]
        )
        gates = gates - self._get_ignored_penalty() * inputs["token_is_ignored"].to(dtype)
        # Penalize tokens already covered by a confident mention, so that they do not also match sibling codes.
        confidence = softplus(mention_logits)[mentions["covering_mentions"]]
        coverage = scatter_max(confidence, mentions["covered_tokens"], gates.shape[0], 0)
        return (
            gates.T.masked_fill(~inputs["token_is_word"], self.constants.floor_logit)
            - (1 + self.similarity[3]) * coverage
        )

    def score_tokens(
        self, tokens: Tensor, gates: Tensor, queries: Tensor, inputs: NetworkInputs, labels: LabelTensors
    ) -> tuple[Tensor, Tensor]:
        """Return the logits `[b, L, k]` and spans of each note's tokens that best match each code's query."""
        constants, positions = self.constants, inputs["padded_positions"]
        scale = constants.similarity_scale + constants.similarity_offset_gain * self.similarity[0]
        shift = constants.similarity_shift + constants.similarity_offset_gain * self.similarity[1]
        # The gates are two extra columns, so that one product scores every token for every code.
        is_family_history = labels["is_family_history"][:, None]
        queries = torch.cat([queries, ~is_family_history, is_family_history], 1).to(tokens.dtype)
        code_count = queries.shape[0]
        if self.training and not constants.scores_auxiliary_tokens:
            queries = queries[: self.label_count]
        gate_columns = pad(gates.T / scale, (0, 0, 0, 1), value=_PADDING_SIMILARITY).to(tokens.dtype)
        keys = embedding(positions, torch.cat([pad(tokens, (0, 0, 0, 1)), gate_columns], 1))  # [b, t, d + 2]
        blocks = [
            (block.expand(keys.shape[0], -1, -1) @ keys.mT).topk(constants.token_evidence_count)
            for block in queries.split(compute_block_size(positions.numel()))
        ]
        similarities, indices = (torch.cat(parts, 1) for parts in zip(*blocks, strict=True))
        if missing_count := code_count - queries.shape[0]:
            similarities = pad(similarities, (0, 0, 0, missing_count))
            indices = pad(indices, (0, 0, 0, missing_count))
        log_frequencies = inputs["code_frequencies"][:, labels["scored_rows"], None].log()
        frequency_logits = (constants.log_frequency_weight + self.similarity[2]) * log_frequencies
        spans = inputs["token_spans"][positions[:, None].take_along_dim(indices, 2)]
        return scale * similarities.float() + shift + frequency_logits, spans

    def select_mentions(self, logits: Tensor, pairs: Tensor, mentions: MentionInputs, shape: torch.Size) -> Tensor:
        """Return `[b, rows, k]`: the best mentions of each note and code, one for each anchor; m for none."""
        count, mention_count = self.constants.mention_evidence_count, logits.shape[0]
        order = logits.argsort(descending=True, stable=True)
        order = order[pairs[order].argsort(stable=True)]  # by pair, then best first
        sorted_pairs, anchor_groups = pairs[order], mentions["anchor_groups"][order]
        positions = torch.arange(mention_count, device=logits.device)
        is_best_at_anchor = (
            -positions == scatter_max(-positions, anchor_groups, mention_count, -mention_count)[anchor_groups]
        )
        preceding_counts = is_best_at_anchor.cumsum(0) - is_best_at_anchor.long()
        ranks = preceding_counts - preceding_counts[torch.searchsorted(sorted_pairs, sorted_pairs)]
        slots = sorted_pairs * (count + 1) + torch.where(is_best_at_anchor, ranks, count).clamp(max=count)
        table = order.new_full((shape.numel() * (count + 1),), mention_count).scatter(0, slots, order)
        return table.view(*shape, count + 1)[..., :count]  # the last slot collects the rest

    def pool_evidence(self, evidence_logits: Tensor, spans: Tensor) -> HeadOutput:
        """Return the soft maximum of `[b, L, k]` logits. Attributions split its excess over the floor by attention."""
        sharpness = self.constants.pooling_sharpness
        logits = (sharpness * evidence_logits).logsumexp(2) / sharpness
        excess = (logits.detach() - self.constants.floor_logit).clamp(min=_MIN_TOTAL_ATTRIBUTION)
        attention = (sharpness * evidence_logits.detach()).softmax(2)
        return HeadOutput(logits, spans, attention * excess[..., None], evidence_logits.detach())

    def merge_segments(self, segments: HeadOutput) -> HeadOutput:
        """Return the output of one note from those of its segments, which are the rows of `segments`."""
        counts = [self.constants.token_evidence_count, self.constants.mention_evidence_count]
        logits, spans = segments.pooling_logits.split(counts, 2), segments.evidence_spans.split(counts, 2)
        top_logits, top_spans = zip(*map(select_top_evidence, logits, spans, counts), strict=True)
        return self.pool_evidence(torch.cat(top_logits, 2), torch.cat(top_spans, 2))


def compute_mention_similarities(
    mentions: MentionInputs, tokens: Tensor, topics: Tensor, embeddings: Tensor, deltas: Tensor
) -> Tensor:
    """Return `[m, 3]`: a code's description with its mention, and with its note; its delta with the context."""
    bags = normalize(embedding_bag(mentions["bag_tokens"], tokens, mentions["bag_offsets"]), dim=1)
    indices = torch.stack([mentions["codes"], mentions["span_bags"], mentions["window_bags"]], 1)
    blocks = []
    for block in indices.split(_MENTIONS_PER_BLOCK):
        spans, windows = embedding(block[:, 1], bags), embedding(block[:, 2], bags)
        products = embedding(block[:, 0], embeddings) * spans, embedding(block[:, 0], deltas) * (spans + windows)
        blocks.append(torch.stack([product.sum(1) for product in products], 1))
    span_similarities, delta_similarities = torch.cat(blocks).unbind(1)
    topic_similarities = (topics @ embeddings.T)[mentions["note_indices"], mentions["codes"]]
    return torch.stack([span_similarities, topic_similarities, delta_similarities], 1)
