"""The Trainer of both models: it validates on whole documents, and resumes after being killed at any point."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from safetensors.torch import load_model, save_model
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainerState, TrainingArguments

from .task import Record, Task

_WEIGHTS_FILE = "model.safetensors"


class SingleDeviceArguments(TrainingArguments):
    """One GPU per process. With more, Trainer uses `nn.DataParallel`, which cannot split a packed batch."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


class _ProgressBar(ProgressCallback):
    """One bar on stderr, with the latest loss and validation F1."""

    def on_log(self, args: Any, state: TrainerState, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if self.training_bar is not None:
            latest = {name: value for entry in state.log_history for name, value in entry.items()}
            self.training_bar.set_postfix({name: latest[name] for name in ("loss", "eval_f1") if name in latest})


class _CheckpointStore(TrainerCallback):
    """Moves each checkpoint from Trainer's `output_dir` to its parent once complete; keeps the last and the best."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def get_path(self, step: int) -> Path:
        return self.directory / f"checkpoint-{step}"

    def list_steps(self) -> list[int]:
        return [int(path.name.partition("-")[2]) for path in self.directory.glob("checkpoint-*")]

    def on_save(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        args.distributed_state.wait_for_everyone()
        if args.should_save:
            latest = self.get_path(state.global_step)
            if not latest.exists():
                Path(args.output_dir, latest.name).rename(latest)
            for step in set(self.list_steps()) - {state.global_step, find_best_step(state)}:
                shutil.rmtree(self.get_path(step))
        args.distributed_state.wait_for_everyone()


def find_best_step(state: TrainerState) -> int | None:
    """Return the step with the best validation F1. The later of a tie wins: a small validation set saturates early."""
    scores = [(entry["eval_f1"], entry["step"]) for entry in state.log_history if "eval_f1" in entry]
    return max(scores)[1] if scores else None


class LabelTrainer(Trainer):
    """Trains `model` by the recipe of `task`. Complete checkpoints go to the parent of `arguments.output_dir`."""

    model: Any
    control: Any
    lr_scheduler: Any

    def __init__(self, task: Task, model: Any, examples: Sequence[Any], arguments: TrainingArguments) -> None:
        self.task = task
        self.checkpoints = _CheckpointStore(Path(arguments.output_dir).parent)
        self.validation_records: list[Record] = task.corpus["validation"].to_list()
        super().__init__(
            model,
            arguments,
            data_collator=task.build_collator(model),
            train_dataset=examples,
            eval_dataset=self.validation_records,
            optimizers=(task.create_optimizer(model, arguments), None),
            callbacks=[self.checkpoints],
        )
        self.remove_callback(PrinterCallback)
        if self.pop_callback(ProgressCallback):
            self.add_callback(_ProgressBar)

    def fit(self) -> None:
        """Train, from the last checkpoint if there is one, and end with the best weights in the model."""
        last_step = max(self.checkpoints.list_steps(), default=None)
        last_checkpoint = None if last_step is None else self.checkpoints.get_path(last_step)
        if last_checkpoint is not None:
            self.state = TrainerState.load_from_json(last_checkpoint / "trainer_state.json")
        if not self._should_stop_early():
            self.train(resume_from_checkpoint=last_checkpoint and str(last_checkpoint))
        self.model = self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        if (best_step := find_best_step(self.state)) is not None and best_step in self.checkpoints.list_steps():
            load_model(self.model, self.checkpoints.get_path(best_step) / _WEIGHTS_FILE)
        self.task.on_train_end(self.model.eval())

    def predict_documents(self, records: list[Record]) -> list[Any]:
        """Return the task's predictions, in order. Each rank computes one shard."""
        rank, world_size = self.args.process_index, self.args.world_size
        # accelerate wraps `forward` in autocast for training; validation must see the model as users get it.
        autocast_forward = vars(self.model).pop("forward", None)
        shard = self.task.predict(self.model.eval(), [record["text"] for record in records[rank::world_size]])
        if autocast_forward is not None:
            self.model.forward = autocast_forward
        shards = gather_object([shard])
        return [shards[index % world_size][index // world_size] for index in range(len(records))]

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        predictions = self.predict_documents(self.validation_records)
        metrics = {"eval_f1": self.task.tune_thresholds(self.model, self.validation_records, predictions)}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        self.control.should_training_stop |= self._should_stop_early()
        is_best = find_best_step(self.state) == self.state.global_step
        self.control.should_save |= is_best and self.args.save_strategy != "no"
        return metrics

    def _should_stop_early(self) -> bool:
        # Read from the log, which checkpoints contain, so that a resumed run stops where an uninterrupted one does.
        scores = [entry["eval_f1"] for entry in self.state.log_history if "eval_f1" in entry]
        patience = self.task.options.patience or self.task.patience
        return any(scores) and len(scores) - 1 - scores.index(max(scores)) >= patience

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> torch.Tensor:
        progress, run_pass = self.state.global_step / self.state.max_steps, super().training_step
        self.task.on_step_begin(self.model, progress)
        inputs = self.task.prepare_inputs(self.model, inputs, progress)
        passes = self.task.iterate_passes(self.model, progress)
        loss = torch.stack([run_pass(model, inputs, *args, **options) for _ in passes]).mean()
        if not torch.isfinite(loss):
            raise FloatingPointError(
                f"The loss is not finite at step {self.state.global_step + 1}: try a lower --learning_rate."
            )
        return loss

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the stock estimate iterates over every parameter at every step

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        self.lr_scheduler = self.task.create_scheduler(optimizer or self.optimizer, num_training_steps)
        return super().create_scheduler(num_training_steps, optimizer)

    def save_model(self, output_dir: str, **_: Any) -> None:
        """Save the weights only: the stock method also pickles the arguments, which contain paths and the Hub token."""
        self.state.best_global_step = None  # or Trainer writes that checkpoint's path into trainer_state.json
        if self.args.should_save:
            Path(output_dir).mkdir(parents=True, exist_ok=True)
            save_model(self.model, str(Path(output_dir) / _WEIGHTS_FILE))
