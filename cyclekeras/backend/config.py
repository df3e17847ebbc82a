"""Saving by convention, so that no class spells out its own `get_config`."""

import functools
import inspect
from typing import Any, Self

import keras

register = keras.saving.register_keras_serializable("cyclekeras")
"""Class decorator that lets `keras.saving.load_model` find a class in safe mode."""


class Configurable:
    """Mixin for a class that keeps each constructor argument as an attribute of that name.

    Arguments of a base class count too, where the constructor passes `**kwargs` on to it and
    does not set them itself; list the ones that it does set in `derived_arguments`.
    """

    derived_arguments: tuple[str, ...] = ()

    def get_config(self) -> dict[str, Any]:
        names = [name for name in self._argument_names() if name not in self.derived_arguments]
        config = {name: getattr(self, name) for name in names}
        if isinstance(self, keras.Layer):
            config |= {"name": self.name, "trainable": self.trainable, "dtype": self.dtype_policy}
        return keras.saving.serialize_keras_object(config)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        load = keras.saving.deserialize_keras_object
        made = cls(**{name: load(value) for name, value in config.items()})
        if isinstance(made, keras.Layer) and not made.trainable:
            # Only the setter reaches sublayers, and TensorFlow skips it for an unchanged value.
            keras.Layer.trainable.fset(made, False)
        return made

    @classmethod
    @functools.cache
    def _argument_names(cls) -> list[str]:
        names = []
        for base in cls.__mro__:
            constructor = vars(base).get("__init__")
            if constructor is None or not issubclass(base, Configurable):
                continue
            parameters = list(inspect.signature(constructor).parameters.values())[1:]
            names += [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
            if not any(p.kind == p.VAR_KEYWORD for p in parameters):
                break
        return names


def default(owner: Any, argument: str) -> Any:
    """The default of a constructor's argument, so that a preset need not repeat it."""
    return inspect.signature(owner.__init__).parameters[argument].default
