"""ICD codes with their evidence, and medical entities with exact offsets, from clinical text."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__: str

# Imported on first use, so that the command line starts without torch.
_EXPORTS = {
    "load": ".loading",
    "load_dataset": ".dataset_scripts.loading",
    "detect_context": ".modeling.context.detector",
    "review": ".reports.review_page",
    "spark_udf": ".spark",
    "CodeSet": ".dataset_scripts.terminology.code_set",
    "InputError": ".dataset_scripts.errors",
    "DlacConfig": ".modeling",
    "DlacModel": ".modeling",
    "CodingPipeline": ".pipelines.pipeline_coding",
    "CodingCollator": ".training.coder.collator",
    "FcnCrfConfig": ".modeling",
    "FcnCrfModel": ".modeling",
    "TaggingPipeline": ".pipelines.pipeline_tagging",
    "TaggingCollator": ".training.tagger.collator",
}

if TYPE_CHECKING:
    from .dataset_scripts.errors import InputError as InputError
    from .dataset_scripts.loading import load_dataset as load_dataset
    from .dataset_scripts.terminology.code_set import CodeSet as CodeSet
    from .loading import load as load
    from .modeling import DlacConfig as DlacConfig
    from .modeling import DlacModel as DlacModel
    from .modeling import FcnCrfConfig as FcnCrfConfig
    from .modeling import FcnCrfModel as FcnCrfModel
    from .modeling.context.detector import detect_context as detect_context
    from .pipelines.pipeline_coding import CodingPipeline as CodingPipeline
    from .pipelines.pipeline_tagging import TaggingPipeline as TaggingPipeline
    from .reports.review_page import review as review
    from .spark import spark_udf as spark_udf
    from .training.coder.collator import CodingCollator as CodingCollator
    from .training.tagger.collator import TaggingCollator as TaggingCollator
else:
    __all__ = list(_EXPORTS)

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _EXPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_EXPORTS[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted(_EXPORTS)
