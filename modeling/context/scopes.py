"""Finds assertion cues and the text that each one governs. A scope follows the clause and the list."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from .context_rules import FALSE_CUE, Cue, LanguageRules
from .line_layout import LABEL, LIST_MARKER
from .phrase_patterns import TOKEN, YEAR_TOKEN
from .sections import Heading

_MAX_SCOPE_LENGTH = 1000  # characters: bounds the work on text with no punctuation
_EXCEPTION_LOOKBEHIND = 20
_SHORT_LIST_LENGTH = 40
_MARKER = r"\([-+]\)|\[[ x+-]?\]|[☐☒]"
_ANY_MARKER = re.compile(_MARKER)
_SUFFIX_MARKERS = re.compile(rf"(?:[^,、]*(?:{_MARKER}))?[^\w,、]*(?:[,、]|$)")
# After a cue, these show that it is an answer to the label before it.
_ANSWER_END = re.compile(r"[^\S\n]*(?:$|[\n.,;/|)。、])")
_NEXT_ANSWER = re.compile(r"\t|[^:,.\n]{1,30}:\s*(?:yes|no|si|none|denies|negative|positive|y|n|有|无|是|否)(?![a-z])")
_PREVIOUS_ANSWER = re.compile(r"\s*(?:yes|no|si|none|denies|negative|positive|[有无是否])(?![a-z])")
_LABEL_SEPARATORS = " \t\x01:=-?(["
# Chinese lists use "、". A comma ends the list, unless it only joins bare terms.
_CHINESE_LIST = re.compile(r"[^,、]*(?:,\s*(?:\w{1,4}|[^,]{1,20}史)(?=[,。;.]|\s*$))*(?:、[^,]*)?")
_BRACKET = re.compile(r"[()]")
_LINE = re.compile(r"\s*([^\n]+)")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


class Scope(NamedTuple):
    """The cue from `cue_start` to `cue_end` puts the text from `start` to `end` in `category`."""

    start: int
    end: int
    category: str
    cue_start: int
    cue_end: int


class ScopeFinder:
    """Applies one language's rules to one normalized, unwrapped text."""

    def __init__(self, text: str, sentence_starts: list[int], headings: list[Heading], rules: LanguageRules) -> None:
        self.text, self.rules, self.headings = text, rules, headings
        self.boundaries = [*sentence_starts, len(text)]
        self.has_inpatient_heading = any(heading.section in rules.inpatient_sections for heading in headings)
        self.heading_starts = [heading.start for heading in headings]

    def find_scopes(self) -> list[Scope]:
        scopes = [
            Scope(heading.end, heading.section_end, category, heading.start, heading.end)
            for heading in self.headings
            if (category := self.rules.section_categories.get(heading.section or ""))
        ]
        for cue, cue_start, cue_end in self._find_cues():
            index = bisect_right(self.boundaries, cue_start)
            first = max(self.boundaries[index - 1], cue_start - _MAX_SCOPE_LENGTH)
            last = min(self.boundaries[bisect_right(self.boundaries, cue_end - 1)], cue_end + _MAX_SCOPE_LENGTH)
            if self.headings:
                heading_index = bisect_right(self.heading_starts, cue_start)
                if heading_index and cue_start < self.headings[heading_index - 1].end:
                    continue
                if heading_index < len(self.headings):
                    last = min(last, self.heading_starts[heading_index])
            direction = self._resolve_direction(cue, cue_start, cue_end, last)
            if direction == "self":
                start, end = cue_start, cue_end
            elif direction == "forward":
                start, end = cue_end, self._find_end(cue, cue_end, last)
            elif direction == "both":
                start, end = self._find_start(cue, cue_start, first), self._find_end(cue, cue_end, last)
            else:
                before = self.text[max(first - 4, 0) : first].rstrip()
                if first == cue_start and index > 1 and before.endswith(("?", ":")):
                    first = self.boundaries[index - 2]  # the answer to a question
                start, end = self._find_start(cue, cue_start, first), cue_start
            checked = min(start, max(first, cue_start - _EXCEPTION_LOOKBEHIND)), max(end, cue_end)
            if start < end and not (cue.exceptions and cue.exceptions.search(self.text, *checked)):
                scopes.append(
                    Scope(
                        start,
                        end,
                        cue.inpatient_category if self.has_inpatient_heading else cue.category,
                        cue_start,
                        cue_end,
                    )
                )
        return scopes

    def _find_cues(self) -> Iterator[tuple[Cue, int, int]]:
        """Yield the longest cue at each position, without overlaps. A false cue hides the cues inside it."""
        text, trie, match_token = self.text, self.rules.cues, TOKEN.match
        consumed = 0
        for first_token in self.rules.cue_start.finditer(text):
            start, position = first_token.span()
            if start < consumed:
                continue
            node = trie[first_token[0]]
            cue, end = node.get(""), position
            while token := match_token(text, position):
                word = token[1]
                if (child := node.get(word)) is None:
                    is_year = len(word) == 4 and word.isdigit() and word.startswith(("19", "20"))
                    if not is_year or (child := node.get(YEAR_TOKEN)) is None:
                        break
                node, position = child, token.end()
                if "" in node:
                    cue, end = node[""], position
            if cue is not None:
                consumed = end
                if cue.category != FALSE_CUE:
                    yield cue, start, end

    def _resolve_direction(self, cue: Cue, cue_start: int, cue_end: int, last: int) -> str:
        text = self.text
        if cue.direction == "marker":
            return "backward" if _SUFFIX_MARKERS.match(text, cue_end, last) else "forward"
        if cue.direction != "either":
            return cue.direction
        follows_label = text[max(cue_start - 4, 0) : cue_start].rstrip().endswith(":")
        if _ANSWER_END.match(text, cue_end, last) or (follows_label and _NEXT_ANSWER.match(text, cue_end, last)):
            return "backward"
        return "forward"

    def _find_end(self, cue: Cue, start: int, last: int) -> int:
        text, rules = self.text, self.rules
        terminator = rules.scope_end
        if cue.extent == "sentence":
            terminator = rules.subject_change if cue.category == "family" else rules.contrast
        end = match.start() if (match := terminator.search(text, start, last)) else last
        if match := _ANY_MARKER.search(text, start, end):
            end = match.start()
        depth = 0
        for bracket in _BRACKET.finditer(text, start, end):
            depth += 1 if bracket[0] == "(" else -1
            if depth < 0:
                end = bracket.start()
                break
        if cue.extent != "sentence":
            # "After surgery" ends the scope, unless the list goes on: "pain after eating, nausea or vomiting".
            for qualifier in rules.item_qualifier.finditer(text, start, end):
                comma = text.find(",", qualifier.end(), end)
                if comma < 0 or not rules.list_closer.search(text, comma, end):
                    end = qualifier.start()
                    break
        if cue.extent == "item":
            match = rules.item_end.search(text, start + 1, end)
            is_list = (
                match
                and match[0] == ","
                and rules.disjunction.search(text, start, min(end, start + _SHORT_LIST_LENGTH))
            )
            return match.start() if match and not is_list else end

        if end == last and (sentence := text[start:last]).rstrip().endswith(":") and "\n" in sentence:
            return self._find_list_end(last)
        if cue.extent == "list":
            if text[start - 1] > "\u3400" and (match := _CHINESE_LIST.match(text, start, end)):
                end = match.end()
            colon = text.find(":", start + 1, end)
            if colon > 0 and (comma := text.rfind(",", start, colon)) > 0:
                end = comma  # the next label
            # "No fever, mild cough" affirms the cough; "no fever, severe cough or rash" does not.
            for item in rules.affirmed_item.finditer(text, start, end):
                if not rules.disjunction.search(text, item.start(), end):
                    return item.start()
        return end

    def _find_list_end(self, start: int) -> int:
        """The end of the lines that a sentence with a final colon introduces."""
        text, end = self.text, start
        index = bisect_right(self.heading_starts, start - 1)
        limit = min([*self.heading_starts[index : index + 1], start + 2 * _MAX_SCOPE_LENGTH])
        is_marked = bool(LIST_MARKER.match(text, start))
        for line in _LINE.finditer(text, start, limit):
            if is_marked:
                is_item = bool(LIST_MARKER.match(line[1]))
            else:
                is_narrative = _BLANK_LINE.match(text, end) or self.rules.section_break.match(line[1])
                is_item = not (end > start and is_narrative) and not LABEL.match(line[1])
            if not is_item:
                break
            end = line.end()
        return end

    def _find_start(self, cue: Cue, end: int, first: int) -> int:
        text = self.text
        end = first + len(text[first:end].rstrip(_LABEL_SEPARATORS + ",\n"))
        start = first
        terminator = self.rules.contrast if cue.extent == "sentence" else self.rules.clause_start
        for match in terminator.finditer(text, first, end):
            if match.end() < end:
                start = match.end()
        for match in _ANY_MARKER.finditer(text, start, end - 1):
            start = match.end()
        if (colon := text.rfind(":", start, end)) >= 0:
            answer = _PREVIOUS_ANSWER.match(text, colon + 1, end)
            start = answer.end() if answer else colon + 1
        bracket = text.rfind("(", start, end)
        if bracket > text.rfind(")", start, end):
            start = bracket + 1
        if cue.extent == "item" or (cue.extent == "list" and not text[start:end].isascii()):
            start = max(start, text.rfind(",", start, end) + 1)
        return start
