"""Prints the figures of docs/starters.md: `python -m benchmarks.starters [--english MODEL] [--chinese MODEL]`."""

import argparse
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import medlabel

Span = tuple[int, int, str]
Predict = Callable[[list[str]], list[set[Span]]]

DIRECTORY = Path(__file__).parent
ENGLISH_TYPES = ("Problem", "Drug", "Test", "Procedure")
CHINESE_TYPES = ("disease", "symptom", "drug", "test", "treatment")
NAME_TEMPLATES = {
    "alone": "{}",
    "in a sentence": "Her doctor says it is {} again.",
    "in a list": "Known conditions: tendinitis, {}, gastritis.",
    "on a line": "ONGOING ISSUES\n- Tendinitis\n- {}\n- Gastritis",
}
_MARKUP = re.compile(r"\[([^\[\]/]+)/(\w+)\]")


def read_content(file_name: str) -> str:
    return re.sub(r"(?m)^#.*\n", "", (DIRECTORY / file_name).read_text(encoding="utf-8")).strip()


def parse_markup(markup: str) -> tuple[str, set[Span]]:
    """Return the text and spans of `has [gout/Problem]`."""
    spans = set()
    for match in _MARKUP.finditer(markup):
        start = len(_MARKUP.sub(r"\1", markup[: match.start()]))
        spans.add((start, start + len(match[1]), match[2]))
    return _MARKUP.sub(r"\1", markup), spans


def load_predictor(model: str) -> Predict:
    tagger = medlabel.load(model)

    def predict(texts: list[str]) -> list[set[Span]]:
        # `disease-en` calls a problem `Disease`.
        return [
            {
                (entity["start"], entity["end"], entity["entity_group"].replace("Disease", "Problem"))
                for entity in entities
            }
            for entities in tagger(texts)
        ]

    return predict


def print_scores(predict: Predict, file_name: str, types: Sequence[str], *, show_errors: bool) -> None:
    texts, gold_sets = zip(*map(parse_markup, read_content(file_name).split("\n\n")), strict=True)
    gold, predicted = (
        {(index, *span) for index, spans in enumerate(span_sets) for span in spans}
        for span_sets in (gold_sets, predict(list(texts)))
    )

    def print_row(name: str, labels: Collection[str]) -> None:
        expected, actual = ({span for span in spans if span[3] in labels} for spans in (gold, predicted))
        f1 = 200 * len(expected & actual) / (len(expected) + len(actual))
        print(f"{file_name}, {name}: strict F1 {f1:.1f} on {len(expected)} entities")

    print_row("all types", types)
    for label in types:
        print_row(label, [label])
    for index, start, end, label in sorted(gold ^ predicted) if show_errors else ():
        if label in types:
            error = "false negative" if (index, start, end, label) in gold else "false positive"
            print(f"  {error}: {texts[index][start:end]!r} as {label}")


def print_name_recall(predict: Predict, *, show_errors: bool) -> None:
    names = read_content("disease_names_en.txt").splitlines()
    for context, template in NAME_TEMPLATES.items():
        start = template.index("{}")
        predictions = zip(names, predict([template.format(name) for name in names]), strict=True)
        missed = [name for name, spans in predictions if (start, start + len(name), "Problem") not in spans]
        print(f"disease names {context}: {len(names) - len(missed)} of {len(names)}", missed if show_errors else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--english", default="clinical-en", help="an empty name skips it")
    parser.add_argument("--chinese", default="medical-zh", help="an empty name skips it")
    parser.add_argument("--show_errors", action="store_true")
    options = parser.parse_args()
    if options.english:
        predict = load_predictor(options.english)
        print_scores(predict, "notes_en.txt", ENGLISH_TYPES, show_errors=options.show_errors)
        print_name_recall(predict, show_errors=options.show_errors)
    if options.chinese:
        print_scores(load_predictor(options.chinese), "records_zh.txt", CHINESE_TYPES, show_errors=options.show_errors)


if __name__ == "__main__":
    main()
