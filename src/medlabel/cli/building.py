"""`medlabel build-coder`: a coder from an official release or any code table, with no labelled notes."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..dataset_scripts.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--release", type=Path, help="an official ICD-10-CM release: a ZIP archive or a directory")
    source.add_argument("--descriptions", type=Path, help="a table of code and description")
    parser.add_argument("--synonyms", type=Path, help="a table of code and term; a code may have several rows")
    parser.add_argument("--language", help="of the notes; default: zh for Chinese descriptions, else en")
    parser.add_argument("--encoding", help="of the tables; default: detected")
    parser.add_argument("--output_dir", type=Path, required=True, help="directory for the model")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="replace what --output_dir holds")


def build_coder(options: Namespace) -> int:
    # Imported here, so that `--help` needs no torch.
    from transformers.utils import logging as transformers_logging

    from ..building.code_tables import build_flat_table, build_release_table
    from ..building.coders import build_table_coder
    from ..dataset_scripts.code_tables import read_code_table, read_synonyms_table
    from ..dataset_scripts.terminology.releases import read_release
    from ..training.output_directory import OutputDirectory

    def read_user_synonyms(system: str) -> list[tuple[str, str]]:
        return read_synonyms_table(options.synonyms, system, options.encoding) if options.synonyms else []

    transformers_logging.disable_progress_bar()
    with OutputDirectory(options.output_dir, overwrite=options.overwrite_output_dir) as output:
        if options.release:
            synonyms = read_user_synonyms("icd10")
            table = build_release_table(read_release(options.release), synonyms)
        else:
            descriptions, system = read_code_table(options.descriptions, encoding=options.encoding)
            synonyms = read_user_synonyms(system)
            table = build_flat_table(descriptions, system, synonyms)
        if unknown := sorted({code for _, code in synonyms if table.find_node(code) is None}):
            raise InputError(
                f"{options.synonyms} has {len(unknown):,} codes that the code table lacks, such as {unknown[0]}."
            )
        output.finish(build_table_coder(table, name=options.output_dir.resolve().name, language=options.language))
    logger.info(f"Built a coder of {len(table.descriptions):,} codes in {options.output_dir}.")
    return 0
