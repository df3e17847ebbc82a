"""Scalars in TensorBoard's format, written on either backend."""

import time
from collections.abc import Mapping
from pathlib import Path


class EventLog:
    """A new event file, which replaces those in its folder: their last steps may be repeated."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for earlier in folder.glob("events.out.tfevents.*.cyclekeras"):
            earlier.unlink()
        self.path = folder / f"events.out.tfevents.{time.time_ns()}.cyclekeras"

    def append(self, step: int, scalars: Mapping[str, float]) -> None:
        """Write at once, so that a kill loses nothing and a full disk raises `OSError` here."""
        from tensorboard.compat.proto.event_pb2 import Event  # Slow to import.
        from tensorboard.summary.writer.record_writer import RecordWriter

        values = [{"tag": name, "simple_value": value} for name, value in scalars.items()]
        event = Event(wall_time=time.time(), step=step, summary={"value": values})
        with self.path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
