"""Identifies columns by the names that hospital exports use, or by the name that the user passed."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from ..errors import InputError

_ROLES_WITH_OPTION = ("text", "id", "codes", "group")
_MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Column:
    """A column's role, and how to find it in a header of normalized names.

    Attributes:
        role: What the column holds, for messages.
        tiers: Patterns for its name, by descending priority. The first tier that matches decides.
        explicit_name: The name that the user passed, which overrides `tiers`.
        interchangeable: Whether the first of several matching columns is used, rather than an error raised.
    """

    role: str
    tiers: tuple[str, ...]
    explicit_name: str | None = None
    interchangeable: bool = False

    def with_name(self, explicit_name: str | None) -> "Column":
        return replace(self, explicit_name=explicit_name)

    def matches(self, header: tuple[str, ...]) -> tuple[int, ...]:
        """Return the indices of the columns that match the best tier."""
        return _match_header(self, header)

    def is_certain(self, header: tuple[str, ...]) -> bool:
        """Return whether the header has the explicit name, or the name of the role itself."""
        return bool(self.matches(header)) and (self.explicit_name is not None or self.role in header)

    def find(self, header: tuple[str, ...], location: str) -> int | None:
        """Return the column's index, or None if the header has no such column.

        Raises:
            InputError: Several columns match, or the explicit name is missing.
        """
        indices = self.matches(header)
        if len(indices) > 1 and not self.interchangeable:
            raise self.build_ambiguous_error(location)
        if not indices and self.explicit_name is not None:
            raise self.build_missing_error(location)
        return indices[0] if indices else None

    def build_missing_error(self, location: str) -> InputError:
        # Never quote the header: in a file that has none, the first row is a patient's note.
        if self.explicit_name is not None:
            return InputError(f"{location}: there is no column {self.explicit_name!r}; check --{self.role}_column.")
        advice = f"; name it with --{self.role}_column" if self.role in _ROLES_WITH_OPTION else ""
        return InputError(f"{location}: no {self.role} column was found{advice}.")

    def build_ambiguous_error(self, location: str) -> InputError:
        has_option = self.role in _ROLES_WITH_OPTION and self.explicit_name is None
        advice = f"name one with --{self.role}_column" if has_option else "rename one"
        return InputError(f"{location}: several columns could be the {self.role}; {advice}.")


_NUMBER = "(id|no|nr|num|number|key)"
_PATIENT_ID = f"(subject|patient|person|pat|pt){_NUMBER}|mrn|(id)?paciente|nhc|(患者|病人)(id|编号)|病案号"
# Wider than `_PATIENT_ID`: these name a patient, but are not taken as the id of a text.
_PATIENT = (
    f"{_PATIENT_ID}|(u?subj|subject|patient(en)?|person|pat|pt|member|beneficiary|bene|client)"
    f"(durable|unique|source|master)?({_NUMBER}|nbr|identifier|code|uuid|guid|ref|reference)"
    f"|(patient|pat|pt|primary|hospital)?(mrn|e?mpi|(medicalrecord|medrec|chart)({_NUMBER}|nbr)){_NUMBER}?"
    "|(nhs|chi|hospital)(no|num|number)|uhid|patient|idpatient|pacienteid|(患者|病人)(号|标识|主索引)|病历号|病歷號"
)
_ENCOUNTER = f"(hadm|admission|encounter|visit|stay|case|episode){_NUMBER}|encounter|admission|csn|就诊号"
_OTHER_ENCOUNTER = "(pat)?(enc)?csn(id)?|(就诊|住院)流水号"
_ICD = "icd(9|10|11)?(cm|pcs)?"
_DIAGNOSIS_OR_PROCEDURE = "(primary|secondary|principal|main|other)?(diagnos[ie]s|diag|dx|procedures?|proc)"

TEXT = Column(
    "text",
    (
        "text",
        "(note|report|full|clinical|doc|document|raw|original)text|texto|文本|正文",
        "(clinical|medical|discharge|progress)?(notes?|report|summary|letter)|content|body|narrative|sentence"
        "|abstract|nota|informe|(病历|病例|出院)(内容|文本|记录|小结)?|内容",
    ),
)
ENCOUNTER = Column(
    "encounter",
    (_ENCOUNTER, _OTHER_ENCOUNTER, "(admit|admission)(date|time|dttm)|入院(日期|时间)"),
    interchangeable=True,
)
ADMISSION = Column("id", (f"{_ENCOUNTER}|(note|doc|document|record|report){_NUMBER}|pmid|住院号|编号",))
PATIENT = Column("group", (_PATIENT,), interchangeable=True)
ID = Column(
    "id",
    (
        "id",
        *ADMISSION.tiers,
        _OTHER_ENCOUNTER,
        _PATIENT_ID,
        f"(accession|study|exam|specimen|sample|article|text|row|unique|u|uu){_NUMBER}|file(name|id)?",
    ),
)
NO_ID = Column("id", ())
GROUP = Column("group", ("group", _PATIENT_ID, _PATIENT), interchangeable=True)
# For `--group_column id`. Where a table has none of these columns, the id of each text is its group.
GROUP_BY_ID = Column("group", ("id", *GROUP.tiers), interchangeable=True)
DATE = Column(
    "date",
    (
        "(visit|encounter|service|contact|discharge|disch|note|chart|report|document)?"
        "(date|time|datetime|dttm|year)|dateofservice|fecha|(出院|就诊|记录)?(日期|时间)",
    ),
    interchangeable=True,
)
CODES = Column(
    "codes",
    (
        "codes",
        rf"(codes?|{_ICD}(codes?)?|({_ICD})?{_DIAGNOSIS_OR_PROCEDURE}({_ICD}|({_ICD})?codes?)"
        rf"|{_ICD}{_DIAGNOSIS_OR_PROCEDURE}|c[oó]digos?|cie(9|10)?|(诊断|疾病|icd)?编码)\d*",
        rf"(labels?|{_DIAGNOSIS_OR_PROCEDURE})\d*",
    ),
)
PRINCIPAL = Column("principal", ("principal",))
ENTITIES = Column("entities", ("entities", "spans|annotations"))
EVIDENCE = Column("evidence", ("evidence",))
ICD_VERSION = Column(
    "ICD version",
    (
        "icd(code|dx)?(version|ver|type|flag|indicator)|(code|coding|dx|diagnosis)(version|system)|codetype|vocabularyid",
    ),
    interchangeable=True,
)

# The columns of a table of descriptions or synonyms.
_SUBJECT_ZH = "(疾病|诊断|診斷|手术|手術|操作|医保|标准|中文|icd(9|10)?(cm)?3?)*"
TABLE_CODE = Column(
    "codes", (*CODES.tiers[:2], f"(主要?)?{_SUBJECT_ZH}(主要?)?(编码|代码|編碼|代碼)", *CODES.tiers[2:])
)
ADDITIONAL_CODE = Column("additional code", (f"{_SUBJECT_ZH}(附加|星号)(编码|代码|码)|(additional|asterisk)code",))
DESCRIPTION = Column(
    "description",
    (
        "description",
        "long(title|desc|description)",
        f"(code|icd|short)?(desc|descrip[ct]i[oó]n|title|name)|text|{_SUBJECT_ZH}(名称|名稱|描述)",
        "(diagnosis|dx|disease|procedure|icd(9|10)(cm)?)(desc|description|title|name)",
    ),
)
TERM = Column("term", ("terms?|synonyms?", "alias|phrase|abbreviation|同义词|别名|俗称|术语", *DESCRIPTION.tiers))


def get_group_column(group_column: str | None) -> Column:
    """Return the column that the `--group_column` option selects."""
    is_id = group_column is not None and normalize_header(group_column) == "id"
    return GROUP_BY_ID if is_id else GROUP.with_name(group_column)


def normalize_header(name: object) -> str:
    """Normalize a column name, so that `Note ID`, `note_id` and `NOTE-ID` are equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)[:_MAX_NAME_LENGTH]).casefold())


@lru_cache(maxsize=256)
def find_code_columns(column: Column, header: tuple[str, ...]) -> dict[int, bool | None]:
    """Map the index of each code column to whether its name indicates procedures (True) or diagnoses (False).

    Columns such as `dx1, dx2` or `diagnosis_code, procedure_code` are combined. Alternatives, such as
    `icd9_code, icd10_code`, are ambiguous and give an empty result.
    """
    indices = column.matches(header)
    if column.explicit_name is None:
        if indices and all(_is_procedure_name(header[index]) for index in indices):
            indices = tuple(sorted({*indices, *Column(column.role, column.tiers[-1:]).matches(header)}))
        qualifiers = rf"{_DIAGNOSIS_OR_PROCEDURE}|(?<!icd)(?<!\d)\d+$"
        if len({re.sub(qualifiers, "", header[index]) for index in indices}) > 1:
            return {}
    elif not indices:
        matches = [column.with_name(name).matches(header) for name in column.explicit_name.split(",")]
        indices = tuple(index for match in matches for index in match) if all(matches) else ()
    return {index: _is_procedure_name(header[index]) for index in indices}


def _is_procedure_name(name: str) -> bool | None:
    return True if "proc" in name else False if re.search("dx|diag", name) else None


@lru_cache(maxsize=1024)
def _match_header(column: Column, header: tuple[str, ...]) -> tuple[int, ...]:
    patterns = column.tiers if column.explicit_name is None else [re.escape(normalize_header(column.explicit_name))]
    for pattern in patterns:
        if indices := tuple(index for index, name in enumerate(header) if re.fullmatch(pattern, name)):
            return indices
    return ()
