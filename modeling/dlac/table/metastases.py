"""Separates a cancer's primary site from the sites that it has spread to."""

from .term_index import TermIndex

_MAX_DISTANCE = 7  # stems between a word such as "metastatic" and its link or site
_HARD_BARRIER = " "
WordRange = tuple[int, int]


def separate_metastases(
    index: TermIndex, stems: list[str], word_ranges: list[WordRange]
) -> tuple[list[str], list[WordRange]]:
    """Give each secondary site a clause of its own, which no term can leave.

    "Metastatic colon cancer to the liver and lung" becomes "colon cancer | metastasis liver | metastasis lung".
    """
    classes = index.normalizer.word_classes
    skipped = classes["stop_words"] | classes["modifiers"]
    source = next(position for position, stem in enumerate(stems) if stem in classes["spread_words"])

    def starts_site(start: int) -> bool:
        names = [stem for stem in stems[start : start + _MAX_DISTANCE] if stem not in skipped]
        return any(index.get_term(frozenset((stems[source], *names[:count]))) for count in (1, 2) if names)

    words = list(zip(stems, word_ranges, strict=True))
    following = range(source + 1, min(source + _MAX_DISTANCE, len(stems)))
    link = next(
        (start for start in following if stems[start] in classes["spread_links"] and starts_site(start + 1)), None
    )
    if link is None and _names_primary_site(index, stems, source):
        del words[source]
    elif link is None:  # "breast cancer with liver and bone metastases"
        for position in range(max(source - _MAX_DISTANCE, 0), source):
            if stems[position] in classes["links"]:
                words[position] = (_HARD_BARRIER, word_ranges[position])
    else:
        rewritten = [*words[:source], *words[source + 1 : link]]
        for position in range(link, len(stems)):
            if position == link or (stems[position] in index.normalizer.barriers and starts_site(position + 1)):
                origin = source if position == source + 1 else position + 1  # where the evidence starts
                rewritten += [(_HARD_BARRIER, word_ranges[origin]), (stems[source], word_ranges[origin])]
            elif stems[position] in classes["links"]:
                rewritten += words[position:]
                break
            else:
                rewritten.append(words[position])
        words = rewritten
    return [stem for stem, _ in words], [word_range for _, word_range in words]


def _names_primary_site(index: TermIndex, stems: list[str], source: int) -> bool:
    """ "Metastatic carcinoma of the prostate" names the primary site, unless that site is usually a secondary one."""
    classes, following = index.normalizer.word_classes, stems[source + 1 : source + 1 + _MAX_DISTANCE]
    link = next((position for position, stem in enumerate(following) if stem in classes["site_links"]), 0)
    return (
        not classes["tumor_words"].isdisjoint(following[:link])
        and index.normalizer.barriers.isdisjoint(following[:link])
        and classes["secondary_sites"].isdisjoint(following[link:])
    )
