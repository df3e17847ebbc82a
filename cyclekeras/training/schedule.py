"""Values that change over a run."""

import itertools
from collections.abc import Sequence

from keras import ops

from cyclekeras.backend import Configurable, Tensor, register


@register
class Schedule(Configurable):
    """A piecewise linear function of a model's progress, which runs from 0 to 1.

    `Schedule([(0, 0.0), (0.3, 1.0)])` warms up over the first 30% of training and then stays at
    1, whether the run is counted in epochs, steps or minutes. Two points at the same progress
    make a jump.

    Example:
        >>> float(ck.training.Schedule([(0, 0.0), (0.5, 1.0)])(0.25))
        0.5
    """

    def __init__(self, points: Sequence[Sequence[float]]) -> None:
        self.points = [[float(progress), float(value)] for progress, value in points]
        places = [progress for progress, _ in self.points]
        if not places or places != sorted(places) or places[0] < 0 or places[-1] > 1:
            raise ValueError(f"A schedule needs points in order of progress, 0 to 1: {points}")

    @property
    def decay_start(self) -> float:
        """Where the descent that the schedule ends with begins. 1 if it ends otherwise."""
        start = 1.0
        for (begin, high), (end, low) in reversed(list(itertools.pairwise(self.points))):
            if low > high or begin == end:
                break
            start = begin if low < high else start
        return start

    def times(self, factor: float) -> "Schedule":
        """The same course, scaled."""
        return Schedule([(progress, factor * value) for progress, value in self.points])

    def __call__(self, progress: Tensor) -> Tensor:
        progress = ops.cast(progress, "float32")
        value = ops.full_like(progress, self.points[0][1])
        for (start, low), (end, high) in itertools.pairwise(self.points):
            share = ops.minimum((progress - start) / (end - start), 1.0) if end > start else 1.0
            value = ops.where(progress >= start, low * (1 - share) + high * share, value)
        return value


def value_at(setting: float | Schedule, progress: Tensor) -> Tensor:
    """The present value of a setting that is a number or a schedule."""
    return setting(progress) if isinstance(setting, Schedule) else setting


def rate_at(rate: float | Schedule, progress: Tensor) -> Tensor:
    """As `value_at`, but a progress from 1 to 2 goes through the schedule's decay again."""
    if not isinstance(rate, Schedule):
        return rate
    progress = ops.convert_to_tensor(progress)
    again = rate.decay_start + (progress - 1) * (1 - rate.decay_start)
    return rate(ops.where(progress > 1, again, progress))
