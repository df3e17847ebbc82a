"""The `export` method of every model."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from cyclekeras.errors import InputError
from cyclekeras.serving.endpoint import Endpoint, batch_name


class Exportable:
    """Mixin for a Keras model that names its jobs in `endpoints`."""

    def endpoints(self) -> dict[str, Endpoint]:
        """The jobs that `export` writes. The first one's plain signature is the default one."""
        raise NotImplementedError

    @property
    def exported_variables(self: keras.Model) -> list[keras.Variable]:
        """Those that an export holds."""
        return self.variables

    def export(
        self: keras.Model,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **options: Any,
    ) -> None:
        """Write a SavedModel for TF Serving into a new folder, such as `serving/1`.

        Args:
            verbose: Whether to print the signatures and what the export holds. None prints.
            options: For a graph and text model, `include_names=True` adds the graphs' names.
        """
        if format != "tf_saved_model":
            raise InputError(f"only the format tf_saved_model can be exported, not {format}")
        if input_signature is not None:
            raise InputError("export takes no input_signature: each of its signatures has its own")
        endpoints = self._checked_endpoints(options)
        from cyclekeras.serving.saved_model import write_endpoints

        write_endpoints(self, endpoints, Path(filepath))
        if verbose is None or verbose:
            contents = _contents(self, endpoints)
            held = (f"{kind.replace('_', ' ')}: {n:,}" for kind, n in contents["holds"].items())
            print(f"Saved a SavedModel at {filepath}")
            print("Signatures:", ", ".join(contents["signatures"]))
            print(f"Holds {'; '.join(held)}", *contents["notes"], sep="\n")

    def export_contents(self, **options: Any) -> dict[str, Any]:
        """An export's `signatures`, counts of what it `holds`, and `notes`, for these options."""
        return _contents(self, self._checked_endpoints(options))

    def _checked_endpoints(self: keras.Model, options: Mapping[str, Any]) -> dict[str, Endpoint]:
        if keras.backend.backend() != "tensorflow":
            raise InputError(
                "Export needs KERAS_BACKEND=tensorflow. A model saved on JAX loads there."
            )
        if not self.built:
            raise InputError("The model has no weights yet: train or build it before export.")
        if unknown := sorted(options.keys() - inspect.signature(self.endpoints).parameters):
            raise InputError(f"{unknown[0]} does not apply to an export of {type(self).__name__}")
        return self.endpoints(**options)


def _contents(model: keras.Model, endpoints: Mapping[str, Endpoint]) -> dict[str, Any]:
    holds = {"weights": model.count_params()}
    for endpoint in endpoints.values():
        holds |= endpoint.contents
    notes = [note for endpoint in endpoints.values() for note in endpoint.notes]
    return {"signatures": [*endpoints, *map(batch_name, endpoints)], "holds": holds, "notes": notes}
