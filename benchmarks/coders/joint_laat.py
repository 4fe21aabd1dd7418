"""JointLAAT (Vu, Nguyen and Nguyen 2020, arXiv 2007.06351): a BiLSTM, and label attention at two levels.

The categories (a code up to its dot) are predicted first, and their scores inform the codes'.
Shapes: b notes of t words, h hidden size, L codes, C categories.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from .label_attention import LabelAttention


class JointLaat(nn.Module):
    """The sizes are the paper's for 50 codes."""

    word_size = 100
    max_words = 4000
    category_ids: Tensor

    def __init__(self, training_counts: dict[str, int], *, hidden_size: int = 256, summary_size: int = 128) -> None:
        super().__init__()
        categories = [code.partition(".")[0] for code in training_counts]
        names = sorted(set(categories))
        self.register_buffer("category_ids", torch.tensor([names.index(name) for name in categories]))
        self.dropout = nn.Dropout(0.3)
        self.forwards, self.backwards = (nn.LSTM(self.word_size, hidden_size, batch_first=True) for _ in range(2))
        self.categories = LabelAttention(2 * hidden_size, hidden_size, len(names))
        self.codes = LabelAttention(2 * hidden_size, hidden_size, len(categories))
        # w · [v; s] is w_v · v + w_s · s: the summary s of the categories adds a term to each code's logit.
        self.summary = nn.Sequential(
            nn.Sigmoid(), nn.Linear(len(names), summary_size, bias=False), nn.Linear(summary_size, len(categories))
        )

    def forward(self, words: Tensor, mask: Tensor, labels: Tensor | None) -> tuple[Tensor | None, Tensor]:
        words = self.dropout(words)
        reversed_positions = (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)).clamp(
            min=0
        )
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        backwards = self.backwards(words[rows, reversed_positions])[0][rows, reversed_positions]
        states = torch.cat([self.forwards(words)[0], backwards], -1)  # [b, t, 2h]
        category_logits = self.categories(states, mask)  # [b, C]
        logits = self.codes(states, mask) + self.summary(category_logits)  # [b, L]
        if labels is None:
            return None, logits
        in_category = torch.zeros_like(category_logits).index_add(1, self.category_ids, labels).clamp(max=1)
        logits_and_labels = torch.cat([category_logits, logits], 1), torch.cat([in_category, labels], 1)
        return binary_cross_entropy_with_logits(*logits_and_labels), logits
