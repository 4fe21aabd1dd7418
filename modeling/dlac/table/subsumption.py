"""Counts a general mention towards the specific code of the same note: "anemia" for "iron deficiency anemia"."""

from .code_ranges import CodeRanges
from .table_mentions import FLAGS, Mention
from .term_index import TermIndex


def subsume_mentions(
    mentions: list[Mention], index: TermIndex, never_subsumed: CodeRanges, vague_codes: CodeRanges
) -> None:
    """Change, in place, the code of each unspecified mention whose words a more specific mention includes.

    Args:
        mentions: One note's mentions.
        index: The index that matched them.
        never_subsumed: Codes that a longer term does not refine, as portal hypertension does not refine I10.
        vague_codes: Codes that a code of any chapter may subsume.
    """
    get_words = index.get_title_words
    # A mention states its term's words, and those of its code's title that are around it.
    keys = [
        (mention.code, mention.match.term.stems | mention.qualifiers.intersection(get_words(mention.leaf).required))
        for mention in mentions
    ]
    distinct = {key: mention for key, mention in zip(keys, mentions, strict=True) if mention.code not in never_subsumed}
    specific = [
        (stated, stated.union(get_words(mention.leaf).required), code, mention.leaf)
        for (code, stated), mention in distinct.items()
        if not (mention.flags & FLAGS["possible"] or mention.match.missing_weight)
    ]
    targets = {}
    for (code, stated), mention in distinct.items():
        title = get_words(mention.leaf)
        if index.table.release and not title.is_default:
            continue
        is_vague = code in vague_codes
        options = [
            (len(other_stated), other_code, other_leaf)
            for other_stated, other_stems, other_code, other_leaf in specific
            if stated < (other_stems if other_code[:3] == code[:3] else other_stated)
            and other_code != code
            and not other_stated <= stated.union(title.required)
            and (is_vague or other_code[0] == code[0])
            and not index.table.is_companion(other_code, code)
        ]
        if options:
            targets[code, stated] = max(options)[1:]
    for mention, key in zip(mentions, keys, strict=True):
        if key in targets:
            (mention.code, mention.leaf), mention.is_subsumed = targets[key], True
