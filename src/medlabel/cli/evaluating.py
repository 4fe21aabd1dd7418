"""`medlabel evaluate`."""

import json
import logging
from argparse import Namespace
from typing import Any, cast

from ..dataset_scripts.corpus import Corpus
from ..dataset_scripts.errors import InputError
from ..dataset_scripts.loading import load_dataset
from ..dataset_scripts.terminology.code_set import CodeSet
from ..dataset_scripts.terminology.code_systems import normalize_code
from ..evaluation.assessment import Assessment, CoderAssessment, TaggerAssessment
from ..evaluation.tables import format_table
from ..labeller import get_task
from ..pipelines.pipeline_base import MedlabelPipeline
from ..reports.evaluation_page import render_evaluation_page
from ..reports.output_file import check_output, write_atomic
from .models import load_pipeline

logger = logging.getLogger(__name__)

_READER_FLAGS = ("text_column", "id_column", "codes_column", "codes_file", "encoding")
Descriptions = dict[str, str | None]


def evaluate_model(options: Namespace) -> int:
    """Score a model on `--test_file`, write `--output`, and print the main scores."""
    output = options.output
    if output:
        check_output(output, filter(None, [options.test_file, options.codes_file, options.model]))
    pipeline = load_pipeline(options.model, options)
    assess_model = _assess_coder if get_task(pipeline) == "codes" else _assess_tagger
    assessment, descriptions = assess_model(pipeline, options)
    if output:
        if output.suffix.lower() == ".html":
            page = render_evaluation_page(
                assessment, descriptions, model_name=options.model, test_file=options.test_file
            )
            write_atomic(output, page)
        else:
            write_atomic(output, [json.dumps(assessment.metrics, indent=2, ensure_ascii=False), "\n"])
        logger.info("Wrote %s.", output)
    print(format_table(assessment.metrics))
    return 0


def _assess_coder(coder: MedlabelPipeline, options: Namespace) -> tuple[Assessment, Descriptions]:
    config = coder.model.config
    corpus = _load_test_corpus(options, kind="coded", code_system=config.code_system)
    records = _blank_unreadable_texts(corpus["train"].to_list(), coder)
    code_set = cast(CodeSet, corpus.code_set)  # a coded corpus always has one
    code_table = coder.model.code_table
    known_descriptions = (code_table.descriptions if code_table else {}) | config.descriptions
    descriptions = {code: known_descriptions.get(code) for code in coder.labels}
    if (system := code_set.system) != config.code_system:
        # A model of format 2 or earlier stored WHO and Chinese codes under icd10, in that system's form.
        labels_by_code = {normalize_code(label, system): label for label in descriptions}
        labels_by_code |= {label: label for label in descriptions}
        records = [_rename_codes(record, labels_by_code) for record in records]
    if unknown_codes := {code for record in records for code in record["codes"]}.difference(descriptions):
        effect = "are ignored" if options.known_codes_only else "count as misses (see --known_codes_only)"
        logger.warning("Gold codes that the model lacks: %d. They %s.", len(unknown_codes), effect)
    if options.known_codes_only:
        records = [{**record, "codes": descriptions.keys() & record["codes"]} for record in records]
    return CoderAssessment(coder, records, options.threshold), code_set.descriptions | descriptions


def _assess_tagger(tagger: MedlabelPipeline, options: Namespace) -> tuple[Assessment, Descriptions]:
    records = _blank_unreadable_texts(_load_test_corpus(options, kind="tagged")["train"].to_list(), tagger)
    entity_types = tagger.model.config.entity_types
    if unknown_types := {entity["label"] for record in records for entity in record["entities"]} - set(entity_types):
        logger.warning("Gold types that the model lacks: %d. They count as misses.", len(unknown_types))
    return TaggerAssessment(tagger, records, options.threshold), dict.fromkeys(entity_types)


def _load_test_corpus(options: Namespace, **dataset_options: Any) -> Corpus:
    reader_options = {flag: getattr(options, flag) for flag in _READER_FLAGS}
    return load_dataset(options.test_file, **reader_options, **dataset_options)


def _rename_codes(record: dict[str, Any], labels_by_code: dict[str, str]) -> dict[str, Any]:
    evidence = [{**span, "code": labels_by_code.get(span["code"], span["code"])} for span in record["evidence"]]
    return {**record, "codes": [labels_by_code.get(code, code) for code in record["codes"]], "evidence": evidence}


def _blank_unreadable_texts(records: list[dict[str, Any]], pipeline: MedlabelPipeline) -> list[dict[str, Any]]:
    """Dropping such a text would raise the score. A blank one has no predictions, so its gold labels are misses."""
    reasons = {
        index: reason for index, record in enumerate(records) if (reason := pipeline.explain_unreadable(record["text"]))
    }
    if reasons and len(reasons) == len(records):
        raise InputError(f"The model cannot read --test_file: {reasons[0]}")
    if reasons:
        logger.warning("Texts that the model cannot read: %d. Their gold labels count as misses.", len(reasons))
    return [
        {**record, "text": " " * len(record["text"])} if index in reasons else record
        for index, record in enumerate(records)
    ]
