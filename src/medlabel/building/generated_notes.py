"""Generates short notes from a code table's synonyms, in styles that the written training notes lack."""

import random
from collections.abc import Iterator
from typing import TypedDict

from ..modeling.dlac.table.code_table import CodeTable, add_extension
from ..modeling.dlac.table.table_features import FeatureExtractor

# Each names the conditions that are coded. `{}` is a list of one to three.
_CURRENT = (
    "{}", "{}", "{}.", "{}.", "She has {}.", "Patient with {}.", "Admitted with {}.", "Seen today for {}.",
    "Diagnosis: {}.", "Assessment: {}.", "Impression: {}, improving.", "Dx: {}", "Discharge diagnoses: {}.",
    "Problem list: {}.", "He is being treated for {}.", "{} since last week.", "{}, doing well on treatment.",
    "This man with {} is stable.", "Here for follow-up of {}.", "Rest did not help the {}.",
    "She reports {} for two days.", "Office visit for {}.", "Brought in today because of {}.", "{}: yes",
    "Active {} under specialist care.",
)  # fmt: skip
_CHRONIC = ("PMH: {}.", "History of {}.", "Past medical history, all under treatment: {}.", "Known {}.")
_PAST = ("One episode of {} years ago.", "Had {} as a child.", "{} in 2009, resolved.", "Remote {}.", "History of {}.")
_HISTORY_ONLY = ("{}.", "{}, no problems since.")
_NEUTRAL = (
    "Vital signs are normal.", "Labs were drawn.", "Continue current medications.", "Return in three months.",
    "The exam is unremarkable.", "Questions were answered and the plan was reviewed with the patient.",
)  # fmt: skip
_COMPLAINTS = ("She reports {}.", "He has had {} at times.", "Endorses {}.", "There was some {} last month.")
_FINDINGS = ("{}.", "There is {}.", "Mild {} is noted.")
_PLANS = (
    "Continue treatment for the {}.",
    "We discussed the {} at length.",
    "The {} is stable.",
    "Recheck the {} in a month.",
)
_ITEM_SUFFIXES = (
    "",
    "",
    ".",
    ".",
    ", stable.",
    ", possibly from overuse.",
    ", improving.",
    ": continue current care.",
    " - new.",
)
_TITLE_FRACTION = 0.25
_STRUCTURED_FRACTION = 0.15


class TrainingNote(TypedDict, total=False):
    text: str
    codes: list[str]
    principal: str | None
    setting: str


def generate_notes(table: CodeTable, note_count: int, seed: int) -> Iterator[TrainingNote]:
    """Yield notes of one to five sentences, and some longer ones with a list of diagnoses under a heading."""
    generator, get_classes = random.Random(seed), FeatureExtractor(table).get_classes
    synonyms, titles = (
        [(text, table.codes[node]) for text, node in pairs if table.codes[node] in table.descriptions]
        for pairs in (
            table.terms["synonym"],
            [(table.titles[leaf], leaf) for leaf in table.leaves],
        )
    )
    synonyms += [
        (text, code)
        for text, node in table.terms["synonym"]
        if (code := add_extension(table.codes[node], "A")) in table.descriptions and code[0] in "STW"
    ]
    titles += [
        (text, table.codes[node]) for text, node in table.terms["inclusion"] if table.codes[node] in table.descriptions
    ]
    titles = [(text.removesuffix(" NOS"), code) for text, code in titles if len(text) < 45 and "ther" not in text]
    current = [pair for pair in synonyms if get_classes(pair[1]).isdisjoint(("history", "family_history"))]
    chronic = [pair for pair in synonyms if "chronic" in get_classes(pair[1])]
    acute = [pair for pair in synonyms if not get_classes(pair[1]) and pair[1][0] in "AJKL"]
    histories = [
        pair
        for pair in synonyms
        if "history" in get_classes(pair[1]) and pair[0].startswith(("s/p", "history", "former"))
    ]

    def write_sentence(templates: tuple[str, ...], pairs: list[tuple[str, str]]) -> tuple[str, list[str]]:
        chosen = generator.sample(pairs, generator.choice((1, 1, 1, 2, 3)))
        separator = generator.choice((", ", ", ", " and ", "; " if templates is _CURRENT else ", "))
        sentence = generator.choice(templates).format(separator.join(text for text, _ in chosen))
        return sentence[0].upper() + sentence[1:], [code for _, code in chosen]

    symptoms = [pair for pair in synonyms if "symptom" in get_classes(pair[1])]

    injuries, drugs, statuses = (
        [pair for pair in synonyms if name in get_classes(pair[1])] for name in ("injury", "drug_therapy", "status")
    )
    causes = [(text, code) for text, code in synonyms if code[0] == "W"]
    paired_templates = (
        ("{}, maintained on {}.", chronic, drugs),
        ("{}, takes long-term {}.", chronic, drugs),
        ("Known {}; {}.", chronic, statuses),
        ("He came in this morning after a {1}. Assessment: {0}.", injuries, causes),
        ("{} from a {}.", injuries, causes),
    )

    def write_structured_note() -> TrainingNote:
        is_inpatient = generator.random() < 0.4
        sources = generator.choices((current, chronic, symptoms, titles), (5, 3, 2, 2), k=generator.randint(1, 5))
        diagnoses = [generator.choice(pairs) for pairs in sources]
        marker = generator.choice(("{}. ", "{}. ", "", "• ", "- ", "#{} "))
        items = [
            f"{marker.format(index)}{text}{generator.choice(_ITEM_SUFFIXES)}"
            for index, (text, _) in enumerate(diagnoses, 1)
        ]

        def repeat_diagnoses(templates: tuple[str, ...]) -> list[str]:
            return [
                generator.choice(templates).format(text)
                for text, _ in generator.choices(diagnoses, k=generator.randint(0, 4))
            ]

        history, history_codes = write_sentence(("{}.",), chronic)
        sections = [
            (
                "HISTORY OF PRESENT ILLNESS",
                [
                    write_sentence(_COMPLAINTS, symptoms)[0],
                    *repeat_diagnoses(_COMPLAINTS),
                    *generator.choices(_NEUTRAL, k=12),
                ],
            ),
            ("PAST MEDICAL HISTORY", [history]),
            ("PHYSICAL EXAM", [write_sentence(_FINDINGS, symptoms)[0], *generator.sample(_NEUTRAL, 3)]),
            ("DISCHARGE DIAGNOSES" if is_inpatient else generator.choice(("ASSESSMENT", "IMPRESSION")), items),
            ("PLAN", [*repeat_diagnoses(_PLANS), *generator.choices(_NEUTRAL, k=generator.randint(2, 30))]),
        ]
        text = "\n\n".join(f"{heading}:\n" + "\n".join(lines) for heading, lines in sections)
        codes = [code for _, code in diagnoses]
        return {"text": text, "codes": codes + history_codes * is_inpatient, "principal": codes[0]}

    for _ in range(note_count):
        if generator.random() < _STRUCTURED_FRACTION:
            yield write_structured_note()
            continue
        sentence, codes = write_sentence(_CURRENT, titles if generator.random() < _TITLE_FRACTION else current)
        sentences = [sentence]
        for templates, pairs, probability in (
            (_CURRENT, current, 0.2),
            (_CHRONIC, chronic, 0.2),
            (_HISTORY_ONLY, histories, 0.1),
            (_PAST, acute, 0.15),
        ):
            if generator.random() < probability:
                sentence, sentence_codes = write_sentence(templates, pairs)
                sentences.append(sentence)
                codes += sentence_codes if templates is not _PAST else []
        sentences += generator.sample(_NEUTRAL, generator.choice((0, 0, 1, 2)))
        if generator.random() < 0.15:  # a past history alone
            sentence, codes = write_sentence(*generator.choice(((_CHRONIC, chronic), (_HISTORY_ONLY, histories))))
            sentences = [sentence]
        elif generator.random() < 0.12:  # a second code in the same sentence
            template, first_pairs, second_pairs = generator.choice(paired_templates)
            pairs = [generator.choice(first_pairs), generator.choice(second_pairs)]
            sentences, codes = [template.format(*(text for text, _ in pairs))], [code for _, code in pairs]
        yield {"text": "\n".join(sentences), "codes": codes, "principal": None}
