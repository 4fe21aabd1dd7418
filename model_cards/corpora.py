"""The credit and terms of each named corpus, and of the mixed corpora of the starters."""

from typing import NamedTuple


class Source(NamedTuple):
    """What a model card says about its training data."""

    title: str
    language: str
    credit: str
    terms: str


_NO_LICENCE = "No licence is published. Use this model for measurement, and do not share it."
_CODIESP = Source(
    "CodiEsp",
    "es",
    "Miranda-Escalada et al. 2020, Barcelona Supercomputing Center (zenodo.org/record/3837305). "
    "The English text is a machine translation of the Spanish.",
    "CC BY 4.0.",
)
_MIMIC_III = Source(
    "MIMIC-III",
    "en",
    "MIT Laboratory for Computational Physiology, PhysioNet. Splits by Mullenbach et al. 2018.",
    "PhysioNet's credentialed licence and data use agreement. Check them before you share this model.",
)
_MIMIC_IV = _MIMIC_III._replace(title="MIMIC-IV", credit="MIT Laboratory for Computational Physiology, PhysioNet.")
_MACCROBAT = Source(
    "MACCROBAT", "en", "MACCROBAT2020, Caufield et al. (doi 10.6084/m9.figshare.9764942).", "CC BY 4.0."
)
_CMEDQANER = Source(
    "cMedQANER",
    "zh",
    "ChineseBLUE, Zhang et al. 2020.",
    'Apache-2.0. Its authors describe it as "for technical research purposes".',
)

SOURCES = {
    "codiesp": _CODIESP,
    "codiesp-50": _CODIESP._replace(title="CodiEsp-50"),
    "mimic3-full": _MIMIC_III,
    "mimic3-50": _MIMIC_III._replace(title="MIMIC-III-50"),
    "mimic4-icd9": _MIMIC_IV._replace(title="MIMIC-IV (ICD-9)"),
    "mimic4-icd10": _MIMIC_IV._replace(title="MIMIC-IV (ICD-10)"),
    "ruijin": Source("Ruijin", "zh", "Ruijin Hospital MMC competition, Tianchi 2018.", _NO_LICENCE),
    "resume": Source("Resume", "zh", "Zhang and Yang 2018.", _NO_LICENCE),
    "cmedqaner": _CMEDQANER,
    "ncbi-disease": Source("NCBI disease corpus", "en", "Doğan, Leaman and Lu, NCBI.", "Public domain."),
    "bc5cdr": Source("BC5CDR", "en", "The BioCreative V CDR corpus, Li et al. 2016.", "Public domain."),
    "maccrobat": _MACCROBAT,
    "maccrobat-clinical": _MACCROBAT._replace(title="MACCROBAT (four clinical types)"),
    "diakg": Source("DiaKG", "zh", "Chang et al. 2021.", _NO_LICENCE),
    "clinical-en": Source(
        "MACCROBAT, BC5CDR, NCBI disease and synthetic notes, and scored on MACCROBAT",
        "en",
        f"{_MACCROBAT.credit} BC5CDR, Li et al. 2016. The NCBI disease corpus, Doğan, Leaman and Lu 2014. The synthetic"
        " notes are model-written and model-labelled, with names from ICD-10-CM (CDC/NCHS).",
        "MACCROBAT is CC BY 4.0. The others are in the public domain.",
    ),
    "medical-zh": Source(
        "cMedQANER and synthetic records, and scored on cMedQANER",
        "zh",
        f"{_CMEDQANER.credit} The synthetic records are model-written and model-labelled, with names from the CHS-DRG"
        " diagnosis and procedure tables of China's national health agencies.",
        f"cMedQANER is {_CMEDQANER.terms} No terms were found for the tables, which the model does not include.",
    ),
}
