"""Routes texts to a model and isolates the invalid ones. The command line, the service and Spark share it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from .dataset_scripts.errors import InputError
from .modeling.context.scripts import detect_script
from .pipelines.results import Code, Entity
from .reports.rows import Task

if TYPE_CHECKING:
    from .pipelines.pipeline_base import MedlabelPipeline

logger = logging.getLogger(__name__)

Results = list[Code] | list[Entity]

COMMANDS: dict[Task, str] = {"codes": "code", "entities": "tag"}
DEFAULT_STARTERS: dict[Task, dict[str, str]] = {
    "codes": {"Latin": "icd10-en"},
    "entities": {"Latin": "clinical-en", "Chinese": "medical-zh"},
}


def get_task(pipeline: "MedlabelPipeline") -> Task:
    """Return the key under which the results of `pipeline` are written."""
    return "codes" if pipeline.task == "text-classification" else "entities"


def predict_valid_texts(
    pipeline: "MedlabelPipeline", texts: Sequence[str], parameters: Mapping[str, object]
) -> list[Results | InputError]:
    """Run `pipeline` on one batch, with the error in place of the results of each text that it refuses."""
    errors = {}
    for index, text in enumerate(texts):
        try:
            pipeline.validate_text(text)
        except ValueError as error:
            errors[index] = InputError(str(error))
    results = iter(pipeline([text for index, text in enumerate(texts) if index not in errors], **parameters))
    return [errors[index] if index in errors else next(results) for index in range(len(texts))]


class Labeller:
    """Labels texts for one task, with one model or with the starter for each text's script.

    Args:
        task: "codes" or "entities".
        model_name: A directory, Hub repository or starter. None selects starters, each loaded on first use.
        load_pipeline: Returns the pipeline of a model name.
    """

    def __init__(self, task: Task, model_name: str | None, load_pipeline: Callable[[str], "MedlabelPipeline"]) -> None:
        self.task = task
        self.model_name = model_name
        self.pipelines: dict[str, MedlabelPipeline] = {}
        self._load_pipeline = load_pipeline

    @property
    def model_names(self) -> list[str]:
        """Every model that a text can be routed to."""
        return [self.model_name] if self.model_name else list(DEFAULT_STARTERS[self.task].values())

    def get_pipeline(self, name: str) -> "MedlabelPipeline":
        """Return the pipeline of the model `name`, loading it once.

        Raises:
            InputError: The model is for the other task.
        """
        if name not in self.pipelines:
            if not self.model_name:
                language = "Chinese" if name.endswith("-zh") else "English"
                logger.info("No --model given: picked the %s starter, which reads %s.", name, language)
            pipeline = self._load_pipeline(name)
            if (task := get_task(pipeline)) != self.task:
                model_type = "coder" if task == "codes" else "tagger"
                raise InputError(f"{name} is a {model_type}: use `medlabel {COMMANDS[task]}`.")
            self.pipelines[name] = pipeline
        return self.pipelines[name]

    def label_texts(self, texts: Sequence[str], parameters: Mapping[str, object]) -> list[Results | InputError]:
        """Return the results of each text, or the error that refuses it.

        Args:
            texts: The texts of one batch.
            parameters: Keyword arguments of the pipeline call.
        """
        outcomes: dict[int, Results | InputError] = {}
        indices_by_model = defaultdict(list)
        starters = DEFAULT_STARTERS[self.task]
        for index, text in enumerate(texts):
            if self.model_name:
                indices_by_model[self.model_name].append(index)
            elif (script := detect_script(text)) is None:
                outcomes[index] = []
            elif script in starters:
                indices_by_model[starters[script]].append(index)
            else:
                outcomes[index] = InputError(
                    f"The text is not in {' or '.join(starters)} script, so no starter reads it: pass a --model."
                )
        for name, indices in indices_by_model.items():
            results = predict_valid_texts(self.get_pipeline(name), [texts[index] for index in indices], parameters)
            outcomes.update(zip(indices, results, strict=True))
        return [outcomes[index] for index in range(len(texts))]
