"""The callback that tracks whether an encoder and a decoder agree."""

from typing import Any

import keras
import numpy.typing as npt

from cyclekeras.theory.trained import (
    CompatibilityReport,
    ConditionalFunction,
    compatibility_report,
)


class CompatibilityMonitor(keras.callbacks.Callback):
    """Adds `relative_gap` and `relative_gap_error` to the logs of each epoch.

    Put it before any callback that monitors them. Every epoch uses the same noise, so a change
    in the gap comes from the weights.

    Args:
        x: The rows to start from, as the encoder takes them. A few hundred are enough.
        encoder: q(z|x). By default the model's `encoder`.
        decoder: p(x|z). By default the model's `decoder`.

    Attributes:
        reports: The whole report of each epoch so far.

    Example:
        >>> x, _ = ck.data.pinwheel(8)
        >>> model = ck.models.VAE(ck.layers.Gaussian(units=1), ck.layers.Gaussian(units=2))
        >>> model.compile("adam", run_eagerly=True)
        >>> monitor = ck.training.CompatibilityMonitor(x)
        >>> "relative_gap" in model.fit(x, callbacks=[monitor], verbose=0).history
        True
    """

    def __init__(
        self,
        x: npt.ArrayLike,
        encoder: ConditionalFunction | None = None,
        decoder: ConditionalFunction | None = None,
        draws: int = 4,
    ) -> None:
        super().__init__()
        self.x = x
        self.encoder = encoder
        self.decoder = decoder
        self.draws = draws
        self.reports: list[CompatibilityReport] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # Asking for the model is what brings its weights out of JAX's training loop.
        model = self.model
        encoder, decoder = self.encoder or model.encoder, self.decoder or model.decoder
        report = compatibility_report(encoder, decoder, self.x, self.draws)
        self.reports.append(report)
        if logs is not None:
            logs["relative_gap"] = report.relative_gap
            logs["relative_gap_error"] = report.relative_gap_error
