"""Data augmentation: teaches the model to use an entity's context, to do without one, and to read spaces."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ...dataset_scripts.records import Entity, TaggedText
from ...modeling.dlac.words import UNSPACED

# For Chinese models that see spaces. Few corpora have lists that only spaces separate, but records do.
STANDALONE_LIST_RATE = 0.5  # of the standalone mentions: followed by up to two more
INLINE_LIST_RATE = 0.03  # of the mentions in a segment: followed by another
INNER_SPACE_RATE = 0.02  # of the mentions in a segment: given a stray space, so that a space is only evidence
COMMA_TO_SPACE_RATE = 0.05  # of the segments

_CASE_FUNCTIONS: list[Callable[[str], str]] = [str, str.capitalize, str.upper]
_WORD = re.compile(rf"\s*(?:[^\W{UNSPACED}]+|\S)")
_LINE_BREAK = re.compile(r"\s*[^\S \u3000]\s*")
_COMMAS_TO_SPACES = str.maketrans("，、；", "   ")


class Mention(NamedTuple):
    """An outermost entity with those that overlap it, or plain text if it has no `spans`."""

    text: str
    spans: tuple[tuple[int, int, str], ...] = ()  # start, end and label; the outermost first

    @property
    def pool_key(self) -> tuple[str, bool]:
        """Its type, and whether it is an abbreviation."""
        return self.spans[0][2], self.text.isupper()

    def transform(self, function: Callable[[str], str]) -> "Mention":
        """Apply a function that may change the length of the text, and move the spans with it."""
        text = function(self.text)
        if len(text) == len(self.text):
            return Mention(text, self.spans)
        spans = [
            (len(function(self.text[:start])), len(function(self.text[:end])), label)
            for start, end, label in self.spans
        ]
        return Mention(text, tuple(spans))


def _split_mentions(segment: TaggedText) -> list[Mention]:
    """Return plain text and mentions alternately, with plain text first and last."""
    text, parts, start, end = segment["text"], [], 0, 0
    spans: list[tuple[int, int, str]] = []
    for entity in segment["entities"]:
        if entity["start"] >= end:
            parts += [Mention(text[start:end], tuple(spans)), Mention(text[end : entity["start"]])]
            start, spans = entity["start"], []
        spans.append((entity["start"] - start, entity["end"] - start, entity["label"]))
        end = max(end, entity["end"])
    return [*parts, Mention(text[start:end], tuple(spans)), Mention(text[end:])][1:]


def _join_mentions(parts: Iterable[Mention], source: TaggedText) -> TaggedText:
    text = ""
    entities: list[Entity] = []
    for part in parts:
        for start, end, label in part.spans:
            entities.append({"start": len(text) + start, "end": len(text) + end, "label": label})
        text += part.text
    return {"id": "", "text": text, "entities": entities, "labelled_types": source.get("labelled_types")}


@dataclass(frozen=True, kw_only=True)
class AugmentationRates:
    swap: float = 0  # of the mentions: replaced by another of their type
    standalone: float = 0  # of the mentions: added again as a text of their own, as in a list of diagnoses


class Augmenter:
    """Args:
    config: The model's config.
    segments: All the training segments, whose mentions are the replacements.
    rates: How often each augmentation applies.
    """

    def __init__(self, config: FcnCrfConfig, segments: Iterable[TaggedText], rates: AugmentationRates) -> None:
        self.rates, self.is_chinese = rates, config.chinese
        self.adds_spaces = config.chinese and config.chinese_spaces
        self.mention_pools: defaultdict[tuple[str, bool], list[Mention]] = defaultdict(list)
        mentions = {mention for segment in segments for mention in _split_mentions(segment)[1::2]}
        for mention in sorted(set(map(self._unwrap, mentions))):
            self.mention_pools[mention.pool_key].append(mention)
        self.mention_texts = {mention.text for mention in mentions}

    def augment_batch(self, segments: Sequence[TaggedText]) -> Sequence[TaggedText]:
        """Return a variant of each segment, followed by the standalone texts."""
        if len(segments) == 1:  # its seed would give the same variant in every epoch
            return segments
        # Seeded by the batch, which each epoch samples anew, so that a resumed run augments identically.
        generator = random.Random("".join(segment["text"] for segment in segments))
        variants, standalone_texts = [], []
        for segment in segments:
            parts = _split_mentions(segment)
            standalone_texts += [_join_mentions(text, segment) for text in self._sample_standalone(parts, generator)]
            parts = self._swap_mentions(parts, generator)
            variants.append(_join_mentions(self._add_spaces(parts, generator) if self.adds_spaces else parts, segment))
        return variants + standalone_texts

    def _unwrap(self, mention: Mention) -> Mention:
        """Put a mention on one line."""
        return mention.transform(lambda text: _LINE_BREAK.sub("" if self.is_chinese else " ", text))

    def _sample_similar(self, mention: Mention, generator: random.Random) -> Mention:
        return generator.choice(self.mention_pools[mention.pool_key])

    def _swap_mentions(self, parts: list[Mention], generator: random.Random) -> list[Mention]:
        # All the repeats in a segment are swapped alike, so that they remain evidence for each other.
        swaps = {
            mention: self._sample_similar(mention, generator)
            for mention in dict.fromkeys(parts[1::2])
            if generator.random() < self.rates.swap
        }
        return [swaps.get(part, part) for part in parts]

    def _add_spaces(self, parts: list[Mention], generator: random.Random) -> Iterator[Mention]:
        # A segment of punctuation alone must keep a token.
        replaces_commas = generator.random() < COMMA_TO_SPACE_RATE and len(parts) > 1
        for part in parts:
            if not part.spans:
                yield Mention(part.text.translate(_COMMAS_TO_SPACES)) if replaces_commas else part
            elif (draw := generator.random()) < INLINE_LIST_RATE:
                yield from (part, Mention(" "), self._sample_similar(part, generator))
            elif draw < INLINE_LIST_RATE + INNER_SPACE_RATE and len(part.text) > 1:
                yield self._insert_space(part, generator.randrange(1, len(part.text)))
            else:
                yield part

    def _insert_space(self, mention: Mention, index: int) -> Mention:
        """Insert a space before `index`, unless it would split a Latin word or a number, or make a list."""
        left, right = mention.text[:index], mention.text[index:]
        if (left[-1] + right[0]).isascii() or {left, right} <= self.mention_texts:
            return mention
        spans = tuple((start + (start >= index), end + (end > index), label) for start, end, label in mention.spans)
        return Mention(f"{left} {right}", spans)

    def _sample_standalone(self, parts: list[Mention], generator: random.Random) -> Iterator[list[Mention]]:
        for mention in dict.fromkeys(parts[1::2]):
            # Where case is a feature, standalone abbreviations would teach that a heading in capitals is an entity.
            if generator.random() >= self.rates.standalone or (mention.text.isupper() and not self.is_chinese):
                continue
            change_case = str if self.is_chinese else generator.choice(_CASE_FUNCTIONS)
            items = [self._unwrap(mention).transform(change_case)]
            if self.adds_spaces and generator.random() < STANDALONE_LIST_RATE:
                for _ in range(generator.randint(1, 2)):
                    items += [Mention(" "), self._sample_similar(mention, generator)]
            yield items
            # Without as many short texts that are no entity, every heading would become one.
            words, word_count = _WORD.findall(generator.choice(parts[::2]).text), len(_WORD.findall(mention.text))
            start = generator.randint(0, max(len(words) - word_count, 0))
            if negative := "".join(words[start : start + word_count]).strip():
                yield [Mention(change_case(negative))]
