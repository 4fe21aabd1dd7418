"""The taggers that a user would write with torch and pytorch-crf: sentences in padded, sorted batches."""

import re
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn
from torchcrf import CRF

SENTENCE = re.compile(r".{20,199}?[。！？]|.{1,200}", re.DOTALL)  # the paper's 20 to 200 characters


class PlainFcn(nn.Module):
    def __init__(self, tag_count: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv1d(input_size, 200, 3, padding=1) for input_size in [100, *[200] * 6])
        self.scorers = nn.ModuleList(nn.Conv1d(200, tag_count, 1) for _ in range(7))
        self.fusers = nn.ModuleList(nn.ConvTranspose1d(tag_count, tag_count, 3, padding=1) for _ in range(6))
        self.dropout = nn.Dropout(0.1)

    def forward(self, embeddings: Tensor) -> Tensor:
        hidden_states, scores = embeddings.transpose(1, 2), []
        for conv, scorer in zip(self.convs, self.scorers, strict=True):
            hidden_states = self.dropout(conv(hidden_states).relu())
            scores.append(scorer(hidden_states))
        fused = scores.pop()
        for fuser in self.fusers:
            fused = fuser(fused + scores.pop())
        return fused.transpose(1, 2)


class PlainBiLstm(nn.Module):
    def __init__(self, tag_count: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(100, 200, batch_first=True, bidirectional=True)
        self.dropout, self.scorer = nn.Dropout(0.1), nn.Linear(400, tag_count)

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.scorer(self.dropout(self.lstm(embeddings)[0]))


class PlainTagger(nn.Module):
    """It is timed untrained, and predicts O everywhere: building no entities can only make it faster."""

    def __init__(self, network: type[nn.Module], texts: Iterable[str], tag_count: int) -> None:
        super().__init__()
        self.ids = {character: index for index, character in enumerate(sorted(set("".join(texts))), 1)}
        self.embeddings = nn.Embedding(len(self.ids) + 1, 100)
        self.network, self.crf = network(tag_count), CRF(tag_count, batch_first=True)
        self.crf.transitions.data[:, 0] = self.crf.start_transitions.data[0] = 5
        self.optimizer = torch.optim.Adam(self.parameters(), fused=True)

    def _iterate_emissions(self, texts: list[str], size: int) -> Iterator[tuple[Tensor, Tensor]]:
        sentences = sorted((match for text in texts for match in SENTENCE.findall(text.replace("\n", ""))), key=len)
        for start in range(0, len(sentences), size):
            rows = [
                torch.tensor([self.ids[character] for character in sentence])
                for sentence in sentences[start : start + size]
            ]
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.crf.transitions.device)
            yield self.network(self.embeddings(ids)), ids > 0

    @torch.inference_mode()
    def tag(self, texts: list[str], batch_size: int) -> list[list[int]]:
        self.eval()
        return [
            path
            for scores, mask in self._iterate_emissions(texts, batch_size)
            for path in self.crf.decode(scores, mask)
        ]

    def fit(self, texts: list[str], batch_size: int, epochs: int = 1) -> None:
        self.train()
        for _ in range(epochs):
            for scores, mask in self._iterate_emissions(texts, batch_size):
                self.crf(scores, torch.zeros_like(mask, dtype=torch.long), mask, "token_mean").neg().backward()
                self.optimizer.step()
                self.optimizer.zero_grad()
