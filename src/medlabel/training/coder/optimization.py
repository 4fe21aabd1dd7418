"""The default head's optimizer and schedule. The head and the encoder each have a learning rate and a stage."""

import math
from collections.abc import Callable

import torch
from torch.optim import SGD, Optimizer
from torch.optim.lr_scheduler import LambdaLR
from transformers import Trainer, TrainingArguments, get_scheduler

from ...dataset_scripts.errors import InputError
from ...modeling.dlac.modeling_dlac import DlacModel

# --learning_rate is the encoder's.
HEAD_LEARNING_RATES = {"label_embedding_deltas": 1e-3, "topic_weights": 1e-3, "bias": 2e-3, "context_projection": 5e-4}
_SHARED_LEARNING_RATE = 5e-3  # of the head's other weights, which all codes share
_WARM_START_FACTOR = 0.1  # the shared weights are already trained, and a few notes would only add noise


def create_grouped_optimizer(model: DlacModel, arguments: TrainingArguments, *, is_warm_start: bool) -> Optimizer:
    """Return the optimizer that `--optim` names. Its first group is the encoder.

    Raises:
        InputError: That optimizer takes the model or selects its own parameters.
    """
    try:
        optimizer_class, options = Trainer.get_optimizer_cls_and_kwargs(arguments, model)
    except ImportError as error:
        raise InputError(f"--optim {arguments.optim.value} needs another package: {error}") from error
    if options.keys() & {"params", "model", "optimizer_dict"}:
        raise InputError(f"--optim {arguments.optim.value} cannot give the head its own learning rates.")
    shared_rate = _SHARED_LEARNING_RATE * (_WARM_START_FACTOR if is_warm_start else 1)
    weights_by_rate: dict[float, list[torch.Tensor]] = {}
    for name, weight in model.head.named_parameters():
        weights_by_rate.setdefault(HEAD_LEARNING_RATES.get(name.split(".")[0], shared_rate), []).append(weight)
    groups: list[dict[str, object]] = [
        {"params": [weight for weight in model.encoder.parameters() if weight.requires_grad]}
    ]
    groups += [{"params": weights, "lr": rate} for rate, weights in weights_by_rate.items()]
    return optimizer_class([group | {"weight_decay": arguments.weight_decay} for group in groups], **options)


def create_staged_scheduler(
    optimizer: Optimizer, arguments: TrainingArguments, step_count: int, frozen_share: float
) -> LambdaLR | None:
    """Run the schedule of `--lr_scheduler_type` and `--warmup_steps` for the head, and again for the encoder's stage.

    Returns:
        None for a schedule that follows a metric instead of the step: `Trainer` then creates it for all groups.
    """

    def create_stage(first_step: int) -> Callable[[int], float] | None:
        stage_length = step_count - first_step + 1  # the stock schedules are 0 at both ends: skip those
        scheduler = get_scheduler(
            arguments.lr_scheduler_type,
            SGD([torch.zeros(1)], lr=arguments.learning_rate),
            num_warmup_steps=arguments.get_warmup_steps(stage_length),
            num_training_steps=stage_length,
            scheduler_specific_kwargs=arguments.lr_scheduler_kwargs,
        )
        if not isinstance(scheduler, LambdaLR):
            return None
        return lambda step: scheduler.lr_lambdas[0](step + 1 - first_step) if step >= first_step else 0.0

    head_stage, encoder_stage = create_stage(0), create_stage(math.ceil(frozen_share * step_count))
    if head_stage is None or encoder_stage is None:
        return None
    return LambdaLR(optimizer, [encoder_stage, *[head_stage] * (len(optimizer.param_groups) - 1)])
