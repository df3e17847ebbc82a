"""The two cycles between a side x with many forms and a side y with one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cyclekeras.backend import Distribution, Seed, Tensor, split_seed
from cyclekeras.backend.noise import draw


class Fork(NamedTuple):
    """The way from one batch of y to its many x.

    Attributes:
        decode: Maps z to p(x | y, z).
        prior: p(z | y), with a row for each y. None in a plain cycle, whose z is None.
    """

    decode: Callable[[Tensor | None], Distribution]
    prior: Distribution | None = None

    def draw(self, seed: Seed) -> Distribution:
        """p(x | y, z) at a z drawn from the prior."""
        return self.decode(None if self.prior is None else draw(self.prior, seed))


def x_cycle(x: Any, fork: Fork, posterior: Distribution | None, seed: Seed) -> dict[str, Tensor]:
    """x -> y' -> x. Terms a row: `x_cycle`, -log p(x | y', z), and `kl`, KL(q(z|x) || prior).

    Args:
        fork: The fork at the y' inferred from x.
        posterior: q(z|x). None in a plain cycle, which has no `kl`.
    """
    if posterior is None:
        return {"x_cycle": -fork.decode(None).log_prob(x)}
    z = posterior.sample(seed=seed)
    return {"x_cycle": -fork.decode(z).log_prob(x), "kl": posterior.kl_divergence(fork.prior)}


def y_cycle(
    y: Any,
    fork: Fork,
    realise: Callable[[Distribution, Seed], Any],
    y_given_x: Callable[[Any], Distribution],
    seed: Seed,
) -> dict[str, Tensor]:
    """y -> x' -> y. The term a row: `y_cycle`, -log p(y | x').

    Args:
        fork: The fork at y.
        realise: Makes x' from p(x | y, z) and a seed. Gradients flow through x' unless it is
            discrete or this function stops them.
    """
    z_seed, x_seed = split_seed(seed)
    return {"y_cycle": -y_given_x(realise(fork.draw(z_seed), x_seed)).log_prob(y)}
