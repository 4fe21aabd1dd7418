"""LGN, the lexicon-based graph network (Gui et al. 2019), on sparse lists of edges.

Characters are nodes, matched words are edges from their first character to their last, and one relay a
sentence sees them all. Each round gathers by attention, then updates through gates.
Shapes: b sentences, n characters in all, w words, m messages, h hidden size.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .lexicon import MAX_WORD_LENGTH, Words

ROUNDS = 4
HEADS, HEAD_SIZE = 5, 10
FEATURE_SIZE = 10  # of the vectors of a word's length, and of a character's position in its word


class Gather(nn.Module):
    """Multi-head attention in which each message is open to one receiver."""

    head_mask: Tensor  # [heads * head size, heads] 1 where a channel belongs to a head

    def __init__(self, hidden_size: int, message_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(hidden_size, HEADS * HEAD_SIZE)
        self.key_value = nn.Linear(message_size, 2 * HEADS * HEAD_SIZE)
        self.output = nn.Linear(HEADS * HEAD_SIZE, hidden_size)
        self.norm = nn.LayerNorm(hidden_size)
        self.register_buffer("head_mask", torch.eye(HEADS).repeat_interleave(HEAD_SIZE, 0))

    def forward(self, receivers: Tensor, messages: Tensor, receiver_ids: Tensor) -> Tensor:
        keys, values = self.key_value(messages).chunk(2, -1)
        queries = self.query(receivers).index_select(0, receiver_ids)
        scores = (queries * keys) @ self.head_mask / HEAD_SIZE**0.5  # [m, heads]
        zeros = scores.new_zeros(len(receivers), HEADS)
        index = receiver_ids[:, None].expand_as(scores)
        max_scores = zeros.scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
        weights = (scores - max_scores[receiver_ids]).exp()
        weights = weights / zeros.index_add(0, receiver_ids, weights).index_select(0, receiver_ids)
        weighted = values * (F.dropout(weights, 0.1, self.training) @ self.head_mask.T)
        gathered = weighted.new_zeros(len(receivers), HEADS * HEAD_SIZE).index_add(0, receiver_ids, weighted)
        return self.norm(receivers + F.leaky_relu(self.output(gathered)))


class Update(nn.Module):
    """A mix of earlier states and a new candidate, by gates that sum to one."""

    def __init__(self, hidden_size: int, *, states: int, inputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear((states + inputs) * hidden_size, (states + 2) * hidden_size)

    def forward(self, states: list[Tensor], inputs: list[Tensor]) -> Tensor:
        features = torch.cat([*states, F.dropout(torch.cat(inputs, -1), 0.2, self.training)], -1)
        candidate, *gates = self.linear(features).chunk(len(states) + 2, -1)
        weights = [gate.sigmoid().exp() for gate in gates]  # a softmax, without stacking them
        mixed, total = weights[0] * candidate.tanh(), weights[0]
        for weight, state in zip(weights[1:], states, strict=True):
            mixed, total = mixed + weight * state, total + weight
        return mixed / total


class Round(nn.Module):
    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.node_from_edges = Gather(hidden_size, 2 * hidden_size + FEATURE_SIZE)
        self.edge_from_nodes = Gather(hidden_size, hidden_size + FEATURE_SIZE)
        self.relay_from_nodes = Gather(hidden_size, hidden_size)
        self.relay_from_edges = Gather(hidden_size, hidden_size)


class LexiconGraph(nn.Module):
    """One direction. The gates are shared by all rounds; the attention is not."""

    def __init__(self, *, character_size: int, word_size: int, hidden_size: int) -> None:
        super().__init__()
        self.first_nodes = nn.LSTM(character_size, hidden_size, batch_first=True)
        self.first_edges = nn.Linear(word_size, hidden_size)
        self.word_length = nn.Embedding(MAX_WORD_LENGTH, FEATURE_SIZE)
        self.position_in_word = nn.Embedding(3, FEATURE_SIZE)
        self.rounds: Any = nn.ModuleList(Round(hidden_size) for _ in range(ROUNDS))
        self.update_node = Update(hidden_size, states=2, inputs=3)
        self.update_edge = Update(hidden_size, states=1, inputs=3)
        self.update_relay = Update(hidden_size, states=1, inputs=2)
        self.norm = nn.LayerNorm(hidden_size)
        self.round_weight = nn.Linear(hidden_size, 1)

    def forward(self, characters: Tensor, lengths: Tensor, words: Words, word_vectors: Tensor) -> Tensor:
        mask = torch.arange(characters.shape[1], device=lengths.device) < lengths[:, None]
        sentence, position = mask.nonzero().unbind(1)  # [n]
        offsets = (lengths.cumsum(0) - lengths)[words.row]
        first, last, sizes = words.first + offsets, words.last + offsets, words.last - words.first + 1
        word, offsets_in_word = (
            (torch.arange(MAX_WORD_LENGTH, device=sizes.device) < sizes[:, None]).nonzero().unbind(1)
        )
        member_positions = self.position_in_word((offsets_in_word > 0).long() + (offsets_in_word == sizes[word] - 1))
        word_lengths = self.word_length(sizes - 1)

        nodes = self.first_nodes(characters)[0][mask]  # [n, h]
        edges = self.first_edges(word_vectors)  # [w, h]
        relays = nodes.new_zeros(len(lengths), nodes.shape[1]).index_add(0, sentence, nodes) / lengths[:, None]
        history = [nodes]
        for gather in self.rounds:
            incoming = torch.cat([nodes.index_select(0, first), edges, word_lengths], -1)
            members = torch.cat([nodes.index_select(0, first[word] + offsets_in_word), member_positions], -1)
            node_messages = gather.node_from_edges(nodes, incoming, last)
            edge_messages = gather.edge_from_nodes(edges, members, word)
            node_summaries = gather.relay_from_nodes(relays, nodes, sentence)
            sentence_states = torch.cat(
                [node_summaries, gather.relay_from_edges(relays, edges, words.row)], -1
            )  # [b, 2h]
            previous = nodes.roll(1, 0) * (position > 0)[:, None]
            new_nodes = self.update_node([nodes, previous], [node_messages, sentence_states.index_select(0, sentence)])
            new_edges = self.update_edge([edges], [edge_messages, sentence_states.index_select(0, words.row)])
            new_relays = self.update_relay([relays], [sentence_states])
            nodes, edges, relays = map(self.norm, (nodes + new_nodes, edges + new_edges, relays + new_relays))
            history.append(nodes)
        stacked = torch.stack(history)  # [rounds + 1, n, h]
        mixed = (self.round_weight(stacked).sigmoid().softmax(0) * stacked).sum(0)
        return mixed.new_zeros(*mask.shape, mixed.shape[1]).index_put((sentence, position), mixed)
