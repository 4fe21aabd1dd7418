"""The registry of named corpora with entity labels."""

from collections.abc import Callable
from pathlib import Path

from ..corpus import Splits
from . import bc5cdr, cmedqaner, diakg, maccrobat, ncbi_disease, resume, ruijin

TAGGED_CORPORA: dict[str, Callable[[Path], Splits]] = {
    "ruijin": ruijin.read_splits,
    "cmedqaner": cmedqaner.read_splits,
    "diakg": diakg.read_splits,
    "resume": resume.read_splits,
    "ncbi-disease": ncbi_disease.read_splits,
    "bc5cdr": bc5cdr.read_splits,
    "maccrobat": maccrobat.read_splits,
    "maccrobat-clinical": maccrobat.read_clinical_splits,
}
