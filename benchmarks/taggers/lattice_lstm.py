"""Lattice LSTM (Zhang and Yang 2018, arXiv 1805.02023), for a whole batch at a time.

A word's cell grows from the state at its first character, and is mixed into the cell of its last one.
Shapes: b sentences, t characters, w words, h hidden size.
"""

import torch
from torch import Tensor, nn

from .lexicon import Words


class Lattice(nn.Module):
    """One direction. A character's forget gate is one minus its input gate."""

    def __init__(self, *, character_size: int, word_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.from_character = nn.Linear(character_size, 4 * hidden_size)  # input, output, candidate; link
        self.from_state = nn.Linear(hidden_size, 3 * hidden_size, bias=False)
        self.word_from_word = nn.Linear(word_size, 3 * hidden_size)  # input, forget, candidate
        self.word_from_state = nn.Linear(hidden_size, 3 * hidden_size, bias=False)
        self.link_from_cell = nn.Linear(hidden_size, hidden_size, bias=False)

    def forward(self, characters: Tensor, lengths: Tensor, words: Words, word_vectors: Tensor) -> Tensor:
        sentences, steps, _ = characters.shape
        gates, links = self.from_character(characters).split(3 * self.hidden_size, -1)
        # Everything that does not depend on the state is computed at once, and split by the word's end.
        order = words.last.argsort(stable=True)
        counts = words.last.bincount(minlength=steps).tolist()
        rows, firsts = words.row[order].split(counts), words.first[order].split(counts)
        word_gates = self.word_from_word(word_vectors[order]).split(counts)
        word_links = links[words.row[order], words.last[order]].split(counts)

        state = cell = gates.new_zeros(sentences, self.hidden_size)
        states: list[Tensor] = []
        cells: list[Tensor] = []
        for step, step_gates in enumerate(gates.unbind(1)):
            input_gate, output_gate, candidate = (step_gates + self.from_state(state)).chunk(3, -1)
            input_gate, candidate = input_gate.sigmoid(), candidate.tanh()
            cell = torch.lerp(cell, candidate, input_gate)
            if counts[step]:
                row, earliest = rows[step], int(firsts[step].min())
                origin = (firsts[step] - earliest) * sentences + row
                first_state = torch.cat(states[earliest:]).index_select(0, origin)
                first_cell = torch.cat(cells[earliest:]).index_select(0, origin)
                word_input_gate, word_forget_gate, word_candidate = (
                    word_gates[step] + self.word_from_state(first_state)
                ).chunk(3, -1)
                word_cell = (
                    word_forget_gate.sigmoid() * first_cell + word_input_gate.sigmoid() * word_candidate.tanh()
                )  # [w, h]
                # A softmax over the character's input gate and the links of the words that end on it.
                link, character_weight = (
                    (word_links[step] + self.link_from_cell(word_cell)).sigmoid().exp(),
                    input_gate.exp(),
                )
                mixed = (character_weight * candidate).index_add(0, row, link * word_cell) / character_weight.index_add(
                    0, row, link
                )
                cell = torch.where(row.bincount(minlength=sentences)[:, None] > 0, mixed, cell)
            state = output_gate.sigmoid() * cell.tanh()
            states.append(state)
            cells.append(cell)
        return torch.stack(states, 1)  # [b, t, h]
