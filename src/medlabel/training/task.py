"""The interface between a model's recipe and the shared training run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from transformers import TrainingArguments

from ..dataset_scripts.corpus import Corpus
from ..modeling.base import MedlabelPreTrainedModel
from .vocabulary import select_privacy_rule

Record = dict[str, Any]


class Task(ABC):
    """One model's recipe on one corpus, which has a train and a validation split."""

    record_type: ClassVar[str]  # "coded" or "tagged"
    patience = 3  # early stopping: validations without improvement; --patience overrides it

    def __init__(self, options: Any, corpus: Corpus, seed: int) -> None:
        self.options = options
        self.corpus = corpus
        self.seed = seed
        self.privacy_rule = select_privacy_rule(corpus, three_group_rule=getattr(options, "three_group_rule", False))
        self.overrides: dict[str, Any] = {}  # the `TrainingArguments` that the user set; filled before `build_model`
        self.encoder_name: str | None = options.encoder  # for the card
        self.base_model_card: str | None = None  # of --model_name_or_path: its credits carry over

    @classmethod
    def create(cls, options: Any, corpus: Corpus, seed: int) -> "Task":
        """Return the task for these options. A subclass may select another recipe."""
        return cls(options, corpus, seed)

    @abstractmethod
    def build_model(self) -> MedlabelPreTrainedModel:
        """Return the model before training, with its `tokenizer` set. The same seed must give the same model."""

    @abstractmethod
    def get_labels(self, model: Any) -> list[str]:
        """Return the codes or entity types that the model predicts."""

    @abstractmethod
    def build_examples(self, model: Any) -> Sequence[Any]:
        """Return the training examples. Called after `build_model`."""

    @abstractmethod
    def build_collator(self, model: Any) -> Callable[[list[Any]], dict[str, Any]]:
        """Return the function that turns a list of examples into the model's keyword arguments."""

    @abstractmethod
    def get_training_defaults(self) -> dict[str, Any]:
        """Return the recipe's `TrainingArguments`; the user's flags override them. Called after `build_examples`."""

    def create_optimizer(self, model: Any, arguments: TrainingArguments) -> Optimizer | None:
        """Return the optimizer, or None for the one that `arguments` selects."""
        return None

    def create_scheduler(self, optimizer: Optimizer, step_count: int) -> LRScheduler | None:
        """Return the learning rate scheduler, or None for the one that `TrainingArguments` selects."""
        return None

    def on_step_begin(self, model: Any, progress: float) -> None:  # noqa: B027
        """Called before each step, with the completed fraction of training."""

    def prepare_inputs(self, model: Any, inputs: dict[str, Any], progress: float) -> dict[str, Any]:
        """Return the batch to train on. Called before each step, with the collator's batch."""
        return inputs

    def iterate_passes(self, model: Any, progress: float) -> Iterator[None]:
        """Yield once before each forward and backward pass that a step makes over its batch."""
        yield

    def on_train_end(self, model: Any) -> None:  # noqa: B027
        """Called with the best weights, before the last call of `tune_thresholds`."""

    @abstractmethod
    def predict(self, model: Any, texts: list[str]) -> list[Any]:
        """Return one prediction for each whole text, through the pipeline, before any threshold is applied."""

    @abstractmethod
    def tune_thresholds(self, model: Any, records: list[Any], predictions: list[Any]) -> float:
        """Fit the thresholds in the model's config to validation data, and return the F1 that they give."""

    @abstractmethod
    def compute_metrics(self, model: Any, records: list[Any], predictions: list[Any]) -> dict[str, Any]:
        """Return all metrics of one split, at the tuned thresholds."""
