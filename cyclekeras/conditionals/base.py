"""The base of layers that map a tensor to a distribution."""

import math
from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Configurable, Distribution, Seed, Shape, Tensor, as_seed


def _symbolic(inputs: Any) -> bool:
    return any(isinstance(x, keras.KerasTensor) for x in keras.tree.flatten(inputs))


def _side_by_side(tensors: list[Tensor]) -> Tensor:
    return ops.concatenate([ops.reshape(x, (-1, math.prod(x.shape[1:]))) for x in tensors], -1)


class Conditional(Configurable, keras.Layer):
    """A network whose output parameterises a distribution. Subclasses say which.

    `layer(x)` is a float32 TFP distribution with batch shape `(batch,)`. `sample`, `mean`, `mode`,
    `centre` and `log_prob` give tensors instead, so they also work on the symbolic tensors of a
    Functional model, where `layer(x)` stands for `layer.sample(x)`.

    The input may be a tuple of tensors. A Functional network with that many inputs gets them as
    they are; any other network gets them flattened and side by side.

    Args:
        network: Any Keras layer or model. None passes the input on.
        units: If given, a dense head makes the parameters of this many values from the network's
            features. Otherwise the network's output is the parameters, of any shape.

    Example:
        >>> class Laplace(ck.layers.Conditional):
        ...     def distribution(self, parameters):
        ...         return ck.backend.tfd.Independent(ck.backend.tfd.Laplace(parameters, 0.5), 1)
        >>> float(Laplace().log_prob(np.ones((1, 1)), given=np.zeros((1, 1), "float32"))[0])
        -2.0
    """

    parameters_per_value = 1
    lacks: tuple[str, ...] = ()

    def __init__(
        self, network: keras.Layer | None = None, units: int | None = None, **kwargs: Any
    ) -> None:
        # The network casts its own inputs; values to score must not lose their precision.
        super().__init__(autocast=False, **kwargs)
        self.network = network
        self.units = units
        self.head = None
        if units is not None:
            width = units * self.parameters_per_value
            self.head = keras.layers.Dense(width, dtype=self.dtype_policy, name="head")
        self.seed_generator = keras.random.SeedGenerator()

    def distribution(self, parameters: Tensor) -> Distribution:
        """The distribution for float32 `parameters`, with everything past the batch as event."""
        raise NotImplementedError

    def sample(self, given: Tensor, seed: Seed | None = None, **kwargs: Any) -> Tensor:
        """One draw a row. Without a seed, the layer's own generator moves on."""
        return self(given, result="sample", seed=seed, **kwargs)

    def mean(self, given: Tensor, **kwargs: Any) -> Tensor:
        """The mean of each row's distribution."""
        return self(given, result="mean", **kwargs)

    def mode(self, given: Tensor, **kwargs: Any) -> Tensor:
        """The most likely value of each row's distribution."""
        return self(given, result="mode", **kwargs)

    def centre(self, given: Tensor, **kwargs: Any) -> Tensor:
        """A value without noise for each row: the mean, or for a flow the image of zero noise."""
        return self(given, result="centre", **kwargs)

    def log_prob(self, value: Tensor, given: Tensor, **kwargs: Any) -> Tensor:
        """The log-density of each row of `value`, of shape `(batch,)`."""
        return self(given, result="log_prob", value=value, **kwargs)

    def __call__(self, inputs: Tensor, **kwargs: Any) -> Any:
        if _symbolic(inputs):
            kwargs.setdefault("result", "sample")
        if kwargs.get("result") in self.lacks:
            raise NotImplementedError(
                f"The {kwargs['result']} of a {type(self).__name__} has no closed form; `centre` "
                "gives a fixed value for each row."
            )
        return super().__call__(inputs, **kwargs)

    def build(self, inputs_shape: Shape) -> None:
        inputs = keras.tree.map_shape_structure(keras.KerasTensor, inputs_shape)
        *leading, last = self._parameters(inputs).shape[1:]
        if last % self.parameters_per_value:
            raise ValueError(
                f"{self.name} needs {self.parameters_per_value} parameters a value, but its "
                f"network's last axis has size {last}. Pass `units` to add a head."
            )
        self.event_shape = (*leading, last // self.parameters_per_value)

    def call(
        self,
        inputs: Tensor,
        result: str | None = None,
        value: Tensor | None = None,
        seed: Seed | None = None,
        training: bool | None = None,
    ) -> Any:
        # Layers further in inherit `training` from this call.
        distribution = self.distribution(ops.cast(self._parameters(inputs), "float32"))
        if result is None:
            return distribution
        if result == "log_prob":
            return distribution.log_prob(ops.cast(value, "float32"))
        if result == "sample":
            return distribution.sample(seed=as_seed(self.seed_generator if seed is None else seed))
        return getattr(distribution, result, distribution.mean)()

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return None, *self.event_shape

    def compute_output_spec(self, inputs: Tensor, result: str = "sample", **_: Any) -> Tensor:
        event = () if result == "log_prob" else self.event_shape
        return keras.KerasTensor((keras.tree.flatten(inputs)[0].shape[0], *event), "float32")

    def _parameters(self, inputs: Tensor) -> Tensor:
        if isinstance(inputs, tuple | list):
            separate = isinstance(self.network, keras.Function) and len(self.network.inputs) > 1
            inputs = list(inputs) if separate else _side_by_side(list(inputs))
        features = inputs if self.network is None else self.network(inputs)
        return features if self.head is None else self.head(features)
