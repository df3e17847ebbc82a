"""The cases that every model shares: saving, loading and exporting."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from timing import clocks


class Stored:
    """A model as a run folder and as a SavedModel, each written when it is first needed."""

    def __init__(self, model: Callable[[], Any], folder: Path, settings: dict[str, Any]) -> None:
        self.model, self.folder, self.settings = model, folder, settings
        self.path = folder / "run" / "model.keras"

    @functools.cached_property
    def run(self) -> Path:
        self.path.parent.mkdir()
        self.model().save(self.path)
        self.path.with_name("settings.json").write_text(json.dumps(self.settings))
        return self.path.parent

    @functools.cached_property
    def _export(self) -> clocks.Row:
        return clocks.once(functools.partial(self.model().export, self.folder / "1", verbose=False))

    @functools.cached_property
    def _served(self) -> Any:
        import tensorflow as tf

        assert self._export
        return tf.saved_model.load(self.folder / "1")

    def request(self, signature: str, **inputs: Any) -> clocks.Work:
        import tensorflow as tf

        function = self._served.signatures[signature]
        specs = function.structured_input_signature[1]
        tensors = {name: tf.constant(value, specs[name].dtype) for name, value in inputs.items()}
        return lambda: [output.numpy() for output in function(**tensors).values()]

    def cases(self) -> clocks.Cases:
        yield (
            "save",
            lambda: clocks.once(functools.partial(self.model().save, self.run / "b.keras")),
        )
        load = functools.partial(keras.saving.load_model, compile=False)
        yield "load", lambda: clocks.once(functools.partial(load, self.run / self.path.name))
        if clocks.ON_TENSORFLOW:
            yield "export", lambda: self._export
