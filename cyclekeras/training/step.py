"""One training or test step of a `Model`: from its loss terms to new weights and metrics."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed
from cyclekeras.backend.keras_private import clear_losses, moving_averages
from cyclekeras.errors import InputError
from cyclekeras.training.schedule import rate_at

type Terms = dict[str, Tensor]


def train_step(model: Any, data: Any) -> Terms:
    def terms_and_gradients(data: Any) -> tuple[Terms, list[Tensor]]:
        seed = as_seed(model.seed_generator)

        def scaled_objective() -> tuple[Tensor, Terms]:
            terms = _objective(model, data, seed, training=True)
            return model.optimizer.scale_loss(terms["loss"]), terms

        return model.engine.differentiate(scaled_objective)

    (terms, gradients), rows = model.engine.over_replicas(terms_and_gradients, data)
    terms["loss"] = _descend(model, terms["loss"], gradients)
    end = ops.where(model.progress > 1, 2.0, 1.0)
    model.progress.assign(ops.minimum(model.progress + model.progress_per_step, end))
    return _report(model, terms, rows)


def test_step(model: Any, data: Any) -> Terms:
    # Its own noise, so that validating does not change the course of training.
    seed = as_seed(ops.cast(model.term_means[model.term_names[0]].count, "int32"))
    return _report(
        model, *model.engine.over_replicas(lambda x: _objective(model, x, seed, False), data)
    )


def _objective(model: Any, data: Any, seed: Seed, training: bool) -> Terms:
    clear_losses(model)
    data, sample_weight = model.split_sample_weight(data)
    terms = model.loss_terms(data, seed, training)
    terms = {name: _mean(name, term, sample_weight) for name, term in terms.items()}
    weights = model.term_weights(ops.minimum(model.progress if training else 1.0, 1.0))
    loss = sum(weights.get(name, 1.0) * term for name, term in terms.items())
    loss += sum(ops.sum(ops.cast(penalty, "float32")) for penalty in model.losses)
    return {"loss": loss, **terms}


def _mean(name: str, term: Tensor, sample_weight: Tensor | None) -> Tensor:
    """As in Keras, weighted values are divided by their number and not by the weights' sum."""
    if sample_weight is None or isinstance(term, float):
        return ops.mean(ops.cast(term, "float32"))
    if not ops.ndim(term):
        raise InputError(f"sample weights need a value for each row, but {name} is one number")
    weights = ops.reshape(ops.cast(sample_weight, "float32"), [-1] + [1] * (ops.ndim(term) - 1))
    return ops.mean(weights * ops.cast(term, "float32"))


def _descend(model: Any, loss: Tensor, gradients: list[Tensor]) -> Tensor:
    """Update the weights. Returns the loss, or NaN if the step had to be left out."""
    variables, optimizer = model.trainable_variables, model.optimizer
    part_of = {
        id(variable): name
        for name, part in model.parts.items()
        for layer in (part if isinstance(part, list) else [part])
        for variable in getattr(layer, "variables", ())
    }
    owners = [part_of.get(id(variable), "") for variable in variables]
    squares = dict.fromkeys(owners, 0.0)
    for owner, gradient in zip(owners, gradients, strict=True):
        squares[owner] += ops.sum(ops.square(gradient))
    # Loss scaling overflows on purpose, and has to see that to lower its scale.
    scaling = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
    healthy = ops.isfinite(loss if scaling else loss + sum(squares.values()))
    limit = optimizer.scale_loss(float(model.clip_norm or 0))
    clips = {
        owner: limit / ops.maximum(ops.sqrt(square), limit) if model.clip_norm else 1.0
        for owner, square in squares.items()
    }
    rates = {owner: rate_at(model.rates.get(owner, 1.0), model.progress) for owner in squares}
    inner = optimizer.inner_optimizer if scaling else optimizer

    def update(gradients: list[Tensor], clips: Any, rates: Any, healthy: Tensor) -> None:
        before, step = [ops.copy(variable) for variable in variables], ops.copy(inner.iterations)
        pairs = zip(owners, gradients, strict=True)
        # The optimizer would average the weights before the rates have acted on them.
        averaging, inner.use_ema = inner.use_ema, False
        try:
            model.engine.apply([ops.where(healthy, g * clips[owner], 0.0) for owner, g in pairs])
        finally:
            inner.use_ema = averaging
        # Adam ignores the scale of a gradient, so a rate has to act on the step itself.
        for owner, variable, old in zip(owners, variables, before, strict=True):
            variable.assign(old + ops.where(healthy, rates[owner], 0.0) * (variable - old))
        if averaging:
            _average(inner, variables, step)

    model.engine.fused(update, gradients, clips, rates, healthy)
    return ops.where(healthy, loss, float("nan"))


def _average(optimizer: Any, variables: Sequence[keras.Variable], step: Tensor) -> None:
    share = ops.where(step > 0, 1 - optimizer.ema_momentum, 1.0)
    for variable, average in zip(variables, moving_averages(optimizer), strict=True):
        average.assign(average + share * (variable - average))
        if every := optimizer.ema_overwrite_frequency:
            variable.assign(ops.where((step + 1) % every == 0, average.value, variable.value))


def _report(model: Any, terms: Terms, rows: Tensor) -> Terms:
    for metric in model.metrics:
        if metric.name in terms:
            metric.update_state(terms[metric.name], sample_weight=rows)
    return model.get_metrics_result()
