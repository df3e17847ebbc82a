"""A TF-GNN layer as a string, and back. Call both inside `tfgnn_scope`.

TF-GNN's layers support only Keras 2's legacy format, which has no safe mode. So a string may name
only registered classes and Keras's own plain parts: no code, and no modules but TF-GNN's.
"""

import importlib
import json
from typing import Any

from cyclekeras.errors import InputError

_PACKAGE = "tensorflow_gnn."


def serialize_layer(layer: Any) -> str:
    """The config of a built layer, with the TF-GNN modules that define its parts."""
    import tf_keras

    modules = {type(part).__module__ for part in (layer, *layer.submodules)}
    serialized = {
        "modules": sorted(module for module in modules if module.startswith(_PACKAGE)),
        "layer": tf_keras.utils.legacy.serialize_keras_object(layer),
    }
    return json.dumps(serialized)


def deserialize_layer(serialized: str) -> Any:
    """A new layer, not yet built."""
    import tf_keras

    for module in json.loads(serialized)["modules"]:
        if module.startswith(_PACKAGE):
            importlib.import_module(module)
    homes = tf_keras.layers, tf_keras.initializers, tf_keras.regularizers, tf_keras.constraints
    plain = {name for home in homes for name in dir(home) if name[0].isupper()}
    plain = plain - {"Lambda"} | {"Sequential"}

    def vetted(part: dict[str, Any]) -> Any:
        if "class_name" not in part:
            return part
        if part["class_name"] == "function":
            return str(part["config"])
        name = part.get("registered_name") or part["class_name"]
        if name not in plain and tf_keras.saving.get_registered_object(name) is None:
            raise InputError(
                f"the TF-GNN layer holds a {name}, which cannot be loaded safely. Use a class "
                "marked with tf_keras.saving.register_keras_serializable, imported before loading"
            )
        # Given a module, Keras would import it.
        kept = part.keys() & {"config", "__passive_serialization__"}
        return {"class_name": name} | {key: part[key] for key in kept}

    config = json.loads(serialized, object_hook=vetted)["layer"]
    return tf_keras.layers.deserialize(config, use_legacy_format=True)
