"""What only the framework knows: the device, its memory, and what XLA has compiled."""

import importlib
import os
import platform
import resource
from collections.abc import Callable
from pathlib import Path

import keras

_ON_JAX = keras.backend.backend() == "jax"


def count_compilations(folder: Path) -> Callable[[], int]:
    """A counter of XLA's compilations of the training step. Call this before any op runs."""
    if _ON_JAX:
        import jax

        names: list[str] = []

        def listen(event: str, seconds: float, fun_name: str = "", **_: object) -> None:
            if event.endswith("backend_compile_duration") and "step" in fun_name:
                names.append(fun_name)

        jax.monitoring.register_event_duration_secs_listener(listen)
        return lambda: len(names)
    # TensorFlow compiles for a new shape without tracing again, so only its dumps tell.
    dump = f"--xla_dump_to={folder} --xla_dump_hlo_module_re=step"
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {dump}"
    return lambda: len([*folder.glob("*before_optimizations.txt")])


def gpu() -> tuple[str, int] | None:
    """The name of the first GPU, and the most bytes that this process has had in use on it."""
    if _ON_JAX:
        import jax

        device = jax.devices()[0]
        if device.platform == "cpu":
            return None
        return device.device_kind, device.memory_stats()["peak_bytes_in_use"]
    import tensorflow as tf

    if not (devices := tf.config.list_physical_devices("GPU")):
        return None
    name = tf.config.experimental.get_device_details(devices[0]).get("device_name", "GPU")
    return name, tf.config.experimental.get_memory_info("GPU:0")["peak"]


def peak_bytes() -> int:
    """On the GPU, or without one, of the whole process."""
    if found := gpu():
        return found[1]
    unit = 1 if platform.system() == "Darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def machine() -> str:
    backend, found = keras.backend.backend(), gpu()
    return (
        f"{found[0] if found else 'No GPU'}, {os.cpu_count()} CPU cores; "
        f"{backend} {importlib.import_module(backend).__version__}, Keras {keras.__version__}, "
        f"Python {platform.python_version()}"
    )
