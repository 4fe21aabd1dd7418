"""Runs in medspaCy's own environment: a JSON list of [text, spans] in; assertions and CPU seconds out."""

import json
import sys
import time

import medspacy
from loguru import logger

ASSERTIONS = {
    "is_negated": "absent",
    "is_family": "family",
    "is_hypothetical": "hypothetical",
    "is_uncertain": "possible",
    "is_historical": "historical",
}


def detect_assertions(nlp, text, spans):
    document = nlp.get_pipe("medspacy_pyrush")(nlp.make_doc(text))
    entities = [document.char_span(start, end, "FINDING", alignment_mode="expand") for start, end in spans]
    document.spans["medspacy_spans"] = [entity for entity in entities if entity is not None]
    nlp.get_pipe("medspacy_sectionizer")(nlp.get_pipe("medspacy_context")(document))
    return [
        next((name for flag, name in ASSERTIONS.items() if entity is not None and entity._.get(flag)), "present")
        for entity in entities
    ]


def main():
    logger.remove()
    nlp = medspacy.load(medspacy_enable=["medspacy_tokenizer", "medspacy_pyrush"])
    for component in ("medspacy_context", "medspacy_sectionizer"):
        nlp.add_pipe(component, config={"input_span_type": "group"})
    documents = json.load(sys.stdin)
    detect_assertions(nlp, *documents[0])
    start = time.process_time()
    assertions = [detect_assertions(nlp, text, spans) for text, spans in documents]
    json.dump({"assertions": assertions, "seconds": time.process_time() - start}, sys.stdout)


if __name__ == "__main__":
    main()
