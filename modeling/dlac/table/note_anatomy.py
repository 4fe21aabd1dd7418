"""Completes a mention with what the rest of the note says: its side, its site and its other qualifiers."""

from collections import Counter, defaultdict

from .code_ranges import CodeRanges
from .sentence_matching import Sentence
from .table_mentions import Mention, MentionReader

_SIDE_SCOPE = 4
_MIN_MAJORITY = 0.7
_MIN_TOPIC_COUNT = 3  # a side or a site that is stated this often is the note's topic
_ANY_WORD = ""


class NoteAnatomy:
    """Collects one note's sides and sites, sentence by sentence."""

    def __init__(self, reader: MentionReader, site_unspecified: CodeRanges) -> None:
        self.reader, self.site_unspecified = reader, site_unspecified
        self.classes = reader.normalizer.word_classes
        self.side_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by the word that follows
        self.site_counts: Counter[str] = Counter()
        self.qualifiers: set[str] = set()

    def add_sentence(self, sentence: Sentence) -> None:
        stems, sides, non_content = sentence.stems, self.reader.sides, self.reader.normalizer.non_content
        if sites := self.classes["sites"].intersection(stems):
            self.site_counts.update(sorted(sites))
        self.qualifiers.update(self.classes["note_qualifiers"].intersection(stems))
        if sides.isdisjoint(stems):
            return
        for position, side in enumerate(stems):
            if side in sides:
                self.side_counts[_ANY_WORD][side] += 1
                for stem in stems[position + 1 : position + _SIDE_SCOPE]:
                    if stem in non_content or stem in sides:
                        break
                    self.side_counts[stem][side] += 1

    def find_leaves(self, mention: Mention, pooled_qualifiers: set[str]) -> list[int]:
        """Return the mention's leaf, or one for each side where a bilateral condition has no code of its own.

        `pooled_qualifiers` are those of the note's other mentions of the same node.
        """
        reader, term, qualifiers = self.reader, mention.match.term, mention.qualifiers | self.qualifiers
        get_words = reader.index.get_title_words

        def find_leaf(*added: str) -> int:
            return reader.refiner.find_leaf(term.node, term.stems, qualifiers.union(added))

        leaf = find_leaf()
        if reader.table.codes[leaf] in self.site_unspecified and (
            site := _get_majority(self.site_counts, _MIN_TOPIC_COUNT)
        ):
            qualifiers.add(site)
            term = reader.index.get_term(term.stems | {site}) or term
            leaf = find_leaf()
        if get_words(leaf).is_default and pooled_qualifiers:
            qualifiers |= pooled_qualifiers - reader.sides
            leaf = find_leaf()
        if not reader.sides.isdisjoint(get_words(leaf).required):
            return [leaf]

        side = next(iter(sorted(reader.sides & qualifiers)), None)
        if side is None and self.side_counts:
            words = sorted(term.stems.union(get_words(leaf).required) & self.side_counts.keys())
            counts = sum((self.side_counts[word] for word in words), Counter())
            side = _get_majority(counts, 1) if counts else _get_majority(self.side_counts[_ANY_WORD], _MIN_TOPIC_COUNT)
        if side is None:
            return [leaf]
        qualifiers -= reader.sides
        right, left = find_leaf(reader.right), find_leaf(reader.left)
        # A side from elsewhere must not change the diagnosis, as it would from heart failure to right heart failure.
        if right == left or set(get_words(right).required) ^ set(get_words(left).required) != {
            reader.right,
            reader.left,
        }:
            return [leaf]
        sided_leaf = find_leaf(side)
        return [sided_leaf] if side in get_words(sided_leaf).required else [right, left]


def _get_majority(counts: Counter[str], min_count: int) -> str | None:
    word, count = max(counts.items(), key=lambda item: item[1], default=(None, 0))
    return word if count >= max(min_count, _MIN_MAJORITY * counts.total()) else None
