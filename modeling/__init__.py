"""The two models and their parts. Importing this package registers them with the Auto classes."""

import transformers

from ..configuration.configuration_dlac import DlacConfig
from ..configuration.configuration_fcn_crf import FcnCrfConfig
from .base import AUTO_CLASS_BY_TASK
from .dlac.modeling_dlac import DlacModel
from .dlac.tokenization_dlac import DlacTokenizer
from .fcn_crf.modeling_fcn_crf import FcnCrfModel

__all__ = ["DlacConfig", "DlacModel", "FcnCrfConfig", "FcnCrfModel"]

transformers.AutoTokenizer.register(DlacConfig, DlacTokenizer)
for _model_class in (DlacModel, FcnCrfModel):
    transformers.AutoConfig.register(_model_class.config_class.model_type, _model_class.config_class)
    for _auto_class in ("AutoModel", AUTO_CLASS_BY_TASK[_model_class.pipeline_entry[0]]):
        getattr(transformers, _auto_class).register(_model_class.config_class, _model_class)
