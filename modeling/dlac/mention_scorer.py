"""Scores each mention of a code, first alone and then against its competitors. Shapes: m mentions."""

import torch
from torch import Tensor, nn

from .constants_dlac import DlacConstants
from .network_inputs import MentionInputs

_COMPETITION_FEATURE_COUNT = 5
_LOGIT_FEATURE_SCALE = 3
_MAX_SUPPORT = 20


def scatter_max(values: Tensor, groups: Tensor, group_count: int, floor: float) -> Tensor:
    """Return `[group_count]`: the maximum of `floor` and each group's values."""
    return values.new_full((group_count,), floor).scatter_reduce(0, groups, values, "amax")


def find_best_competitors(logits: Tensor, codes: Tensor, groups: Tensor, group_count: int, floor: float) -> Tensor:
    """Return, for each row, the highest logit of another code in its group, or `floor`."""
    best = scatter_max(logits, groups, group_count, floor)[groups]
    is_best_code = codes == scatter_max(torch.where(logits >= best, codes, -1), groups, group_count, -1)[groups]
    second_best = scatter_max(logits.masked_fill(is_best_code, floor), groups, group_count, floor)[groups]
    return torch.where(is_best_code, second_best, best)


class MentionScorer(nn.Module):
    """One small network for all codes."""

    def __init__(self, constants: DlacConstants, *, context_size: int) -> None:
        super().__init__()
        self.floor, width = constants.no_competitor_logit, constants.scorer_width
        input_size = len(constants.mention_features) + len(constants.assertion_features) + context_size
        self.input_layer = nn.Linear(input_size, width)
        self.section_embeddings = nn.Embedding(len(constants.section_features) + 1, width, padding_idx=0)
        self.local_scorer = nn.Linear(width, 1)
        self.reranker = nn.Sequential(
            nn.Linear(width + _COMPETITION_FEATURE_COUNT, width), nn.GELU(), nn.Linear(width, 1)
        )

    def forward(
        self, mentions: MentionInputs, context: Tensor, prior: Tensor, token_count: int
    ) -> tuple[Tensor, Tensor]:
        """Return each mention's logit alone, and after competition.

        Args:
            mentions: The mentions.
            context: `[m, context_size]`, features from the hidden states.
            prior: `[m]`, added to the logits.
            token_count: The number of tokens in the batch.
        """
        hidden = self.input_layer(torch.cat([mentions["features"].to(context.dtype), context], 1))
        hidden = nn.functional.gelu(hidden + self.section_embeddings(mentions["section_ids"]))
        local_logits = self.local_scorer(hidden)[:, 0] + prior
        competition = self._compute_competition_features(mentions, local_logits.detach(), token_count)
        logits = local_logits + self.reranker(torch.cat([hidden, competition], 1))[:, 0]
        # One span seldom supports two codes: "chronic kidney disease" is not each of its stages.
        competitors = find_best_competitors(
            logits.detach(), mentions["codes"], mentions["span_groups"], logits.shape[0], self.floor
        )
        return local_logits, logits - (competitors - logits.detach()).relu()

    def _compute_competition_features(self, mentions: MentionInputs, logits: Tensor, token_count: int) -> Tensor:
        """Compare each mention with other codes at its anchor, with sibling codes, and with its code's mentions."""
        codes, covering, code_groups = mentions["codes"], mentions["covering_mentions"], mentions["code_groups"]
        overlapping = find_best_competitors(
            logits[covering], codes[covering], mentions["covered_tokens"], token_count, self.floor
        )[mentions["anchor_slots"]]
        siblings = find_best_competitors(logits, codes, mentions["category_groups"], logits.shape[0], self.floor)
        support = torch.zeros_like(logits).index_add(0, code_groups, logits.sigmoid())[code_groups]
        features = [
            overlapping / _LOGIT_FEATURE_SCALE,
            (overlapping - logits).tanh(),
            siblings / _LOGIT_FEATURE_SCALE,
            (siblings - logits).tanh(),
            support.clamp(max=_MAX_SUPPORT).log1p(),
        ]
        return torch.stack(features, 1)
