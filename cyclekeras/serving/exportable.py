"""The `export` method of every model."""

import os
from pathlib import Path

import keras

from cyclekeras.errors import InputError
from cyclekeras.serving.endpoint import Endpoint


class Exportable:
    """Mixin for a Keras model that names its serving signatures in `endpoints`."""

    def endpoints(self) -> dict[str, Endpoint]:
        """The signatures that `export` writes. The first is also the default one."""
        raise NotImplementedError

    def export(self, filepath: str | os.PathLike[str], format: str = "tf_saved_model") -> None:
        """Write a SavedModel for TF Serving into a new folder, such as `serving/1`."""
        if format != "tf_saved_model":
            raise ValueError(f"Only the format tf_saved_model can be exported, not {format}.")
        if keras.backend.backend() != "tensorflow":
            raise InputError(
                "Export needs KERAS_BACKEND=tensorflow. A model saved on JAX loads there."
            )
        from cyclekeras.serving.saved_model import write_endpoints

        write_endpoints(self, self.endpoints(), Path(filepath))
