import keras
import numpy as np
import pytest
from keras import ops

import cyclekeras as ck
from cyclekeras.backend import register
from cyclekeras.errors import DivergenceError
from cyclekeras.training import Pace, Schedule

pytestmark = pytest.mark.core
ONES = np.ones((8, 1), "float32")


@register
class TwoSlopes(ck.training.Model):
    """Loss `a x + weight * b x`: with x = 1 the gradients are 1 and the weight."""

    term_names = ("first", "second")

    def __init__(self, weight=3.0, penalty=None, **kwargs):
        super().__init__(**kwargs)
        self.weight, self.penalty = weight, penalty
        options = {"use_bias": False, "kernel_initializer": "ones"}
        self.a = keras.layers.Dense(1, kernel_regularizer=penalty, **options)
        self.b = keras.layers.Dense(1, **options)

    @property
    def parts(self):
        return {"a": self.a, "b": self.b}

    def build(self, shape):
        self.a.build(shape)
        self.b.build(shape)

    def call(self, x):
        return self.a(x)

    def loss_terms(self, data, seed, training):
        return {"first": self.a(data), "second": self.b(data)}

    def term_weights(self, progress):
        return {"second": ck.training.schedule.value_at(self.weight, progress)}

    def moved(self):
        return [1 - float(ops.convert_to_numpy(part.kernel)[0, 0]) for part in (self.a, self.b)]


def trained(model, optimizer=None, data=ONES, batch_size=8, fit=None, **options):
    model.compile(optimizer or keras.optimizers.SGD(0.1), **options)
    history = model.fit(data, batch_size=batch_size, verbose=0, **(fit or {}))
    return model.moved(), history.history


@pytest.mark.parametrize("jit_compile", [False, True])
def test_terms_are_weighted_and_reported(jit_compile):
    moved, history = trained(TwoSlopes(), jit_compile=jit_compile)
    assert moved == pytest.approx([0.1, 0.3])
    assert history == {"loss": [4.0], "first": [1.0], "second": [1.0]}


def test_rates_scale_adams_step():
    moved, _ = trained(TwoSlopes(rates={"b": 0.25}), keras.optimizers.Adam(0.1))
    assert moved == pytest.approx([0.1, 0.025], rel=1e-3)


def test_each_part_is_clipped_alone():
    assert trained(TwoSlopes(clip_norm=2.0))[0] == pytest.approx([0.1, 0.2])


def test_clipping_sees_through_loss_scaling():
    keras.config.set_dtype_policy("mixed_float16")
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), initial_scale=64.0)
    assert trained(TwoSlopes(clip_norm=2.0), optimizer)[0] == pytest.approx([0.1, 0.2], rel=1e-2)


def test_regularizers_count():
    moved, _ = trained(TwoSlopes(penalty=keras.regularizers.L2(0.5)))
    assert moved == pytest.approx([0.2, 0.3])


@pytest.mark.parametrize("steps_per_execution", [1, 3])
def test_schedule_spans_the_fit_and_validation_uses_its_end(steps_per_execution):
    model = TwoSlopes(Schedule([(0, 0), (1, 1)]))
    fit = {"epochs": 2, "validation_data": (ONES,)}
    moved, history = trained(model, batch_size=2, fit=fit, steps_per_execution=steps_per_execution)
    assert moved[1] == pytest.approx(0.1 * sum(step / 8 for step in range(8)))
    assert float(model.progress) == pytest.approx(1)
    assert history["val_loss"][0] == pytest.approx(
        history["val_first"][0] + history["val_second"][0]
    )


def test_schedule_interpolates_holds_and_jumps():
    schedule = Schedule([(0.2, 1), (0.4, 3), (0.6, 3), (0.6, 0.5)])
    values = ops.convert_to_numpy(schedule(np.array([0, 0.3, 0.5, 0.6, 1])))
    assert values == pytest.approx([1, 2, 3, 0.5, 0.5])


def test_pace_by_the_clock_stops_at_full_progress():
    model = TwoSlopes()
    _, history = trained(model, fit={"epochs": 10**6, "callbacks": [Pace(seconds=1)]})
    assert float(model.progress) == 1
    assert len(history["loss"]) < 10**6


def test_divergence_keeps_the_last_good_weights():
    model = TwoSlopes()
    data = np.array([[1], [np.nan], [1]], "float32")
    with pytest.raises(DivergenceError, match="step 2"):
        trained(model, data=data, batch_size=1, fit={"shuffle": False})
    assert model.moved() == pytest.approx([0.1, 0.3])


def test_unknown_part_is_refused():
    with pytest.raises(ValueError, match="the parts are"):
        TwoSlopes(rates={"c": 1}).compile()
