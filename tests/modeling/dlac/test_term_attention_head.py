"""The steps of the default head, against brute force."""

import math

import pytest
import torch

from medlabel import DlacConfig
from medlabel.modeling.dlac.mention_scorer import find_best_competitors
from medlabel.modeling.dlac.term_attention_head import TermAttentionHead


@pytest.fixture
def head():
    torch.manual_seed(0)
    return TermAttentionHead(DlacConfig(static_embedding_size=4))


def test_best_competitor_is_highest_logit_of_another_code_in_group():
    torch.manual_seed(0)
    logits, codes, groups = torch.randn(40), torch.randint(3, (40,)), torch.randint(12, (40,))
    expected = [
        max([-6.0, *logits[(groups == group) & (codes != code)].tolist()])
        for code, group in zip(codes, groups, strict=True)
    ]
    assert find_best_competitors(logits, codes, groups, 12, -6.0).tolist() == expected


@pytest.mark.parametrize("mention_count", [0, 5, 200])
def test_selected_mentions_are_best_of_each_pair_with_distinct_anchors(head, mention_count):
    logits, pairs, anchors = torch.randn(mention_count), *torch.randint(6, (2, mention_count))
    anchor_groups = (pairs * 6 + anchors).unique(return_inverse=True)[1]
    table = head.select_mentions(logits, pairs, {"anchor_groups": anchor_groups}, torch.Size([2, 3]))
    for pair, selected in enumerate(table.flatten(0, 1).tolist()):
        best_by_anchor = {}
        for row in logits.argsort(descending=True).tolist():
            if pairs[row] == pair:
                best_by_anchor.setdefault(anchors[row].item(), row)
        assert selected == [*best_by_anchor.values(), *[mention_count] * 5][:5]


def test_second_equal_span_adds_log_2_over_2_and_halves_attention(head):
    evidence_logits = torch.tensor([[[1.0, -30.0, -30.0], [1.0, 1.0, -30.0]]])
    output = head.pool_evidence(evidence_logits, torch.zeros(1, 2, 3, 2))
    assert output.logits[0].tolist() == pytest.approx([1, 1 + math.log(2) / 2])
    assert (output.attributions[0, :, 0] / output.attributions[0].sum(1)).tolist() == pytest.approx([1, 0.5])
