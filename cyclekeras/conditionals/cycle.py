"""The two cycle-consistency losses for a many-to-one map from x to y."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cyclekeras.backend import Distribution, Seed, Tensor, as_seed, split_seed
from cyclekeras.backend.noise import draw


class Fork(NamedTuple):
    """The decoder and the prior at one batch of y: the way from each y to its many x.

        z ~ p(z|y),  x ~ p(x | y, z)

    The latent z carries what y lacks, as in "Fork or Fail" by Guo et al. (2021, arXiv:2012.07412).

    Attributes:
        decode: Maps z to p(x | y, z).
        prior: p(z | y), with a row for each y. None in a plain cycle, whose z is None.

    Example:
        >>> normal, y = ck.layers.Gaussian(scale=1.0), ops.full((20_000, 1), 5.0)
        >>> fork = ck.objectives.Fork(decode=lambda z: normal(y + z), prior=normal(0 * y))
        >>> means = fork.draw(seed=0).mean()
        >>> round(float(ops.mean(means)), 1), round(float(ops.std(means)), 1)
        (5.0, 1.0)
    """

    decode: Callable[[Tensor | None], Distribution]
    prior: Distribution | None = None

    def draw(self, seed: Seed) -> Distribution:
        """p(x | y, z) at a z drawn from the prior."""
        return self.decode(None if self.prior is None else draw(self.prior, as_seed(seed)))


def x_cycle(x: Any, fork: Fork, posterior: Distribution | None, seed: Seed) -> dict[str, Tensor]:
    """The loss of the cycle x -> y' -> x, as named terms with a value for each row.

        x_cycle = -log p(x | y', z)  at one  z ~ q(z|x)
        kl = KL(q(z|x) || p(z|y'))

    This is the x-cycle of Guo et al. (2021, arXiv:2012.07412): see section 8.2 of the
    supplement, and its equation 13 for the affine case.

    Args:
        fork: The decoder and the prior at the y' inferred from x.
        posterior: q(z|x). None in a plain cycle, which has no `kl`.

    Example:
        A perfect reconstruction costs log(2 pi) / 2, and KL(N(2, 1) || N(0, 1)) = 2:

        >>> normal, zero = ck.layers.Gaussian(scale=1.0), ops.zeros((1, 1))
        >>> fork = ck.objectives.Fork(decode=lambda z: normal(zero), prior=normal(zero))
        >>> terms = ck.objectives.x_cycle(zero, fork, posterior=normal(zero + 2), seed=0)
        >>> {name: round(float(term[0]), 4) for name, term in terms.items()}
        {'x_cycle': 0.9189, 'kl': 2.0}
    """
    if posterior is None:
        return {"x_cycle": -fork.decode(None).log_prob(x)}
    z = posterior.sample(seed=as_seed(seed))
    return {"x_cycle": -fork.decode(z).log_prob(x), "kl": posterior.kl_divergence(fork.prior)}


def y_cycle(
    y: Any,
    fork: Fork,
    realise: Callable[[Distribution, Seed], Any],
    y_given_x: Callable[[Any], Distribution],
    seed: Seed,
) -> dict[str, Tensor]:
    """The loss of the cycle y -> x' -> y, as one named term with a value for each row.

        y_cycle = -log p(y | x'),  where x' comes from p(x | y, z) at one z ~ p(z|y)

    This is the y-cycle of Guo et al. (2021, arXiv:2012.07412): see section 8.2 of the
    supplement, and its equation 21 for the affine case.

    Args:
        fork: The decoder and the prior at y.
        realise: Makes x' from p(x | y, z) and a seed. Gradients flow through x' unless it is
            discrete or this function stops them.

    Example:
        A cycle that returns y + 2 costs 2^2 / 2 + log(2 pi) / 2:

        >>> normal, zero = ck.layers.Gaussian(scale=1.0), ops.zeros((1, 1))
        >>> fork = ck.objectives.Fork(decode=lambda z: normal(zero + 2))
        >>> terms = ck.objectives.y_cycle(zero, fork, lambda p, seed: p.mean(), normal, seed=0)
        >>> round(float(terms["y_cycle"][0]), 4)
        2.9189
    """
    z_seed, x_seed = split_seed(seed)
    return {"y_cycle": -y_given_x(realise(fork.draw(z_seed), x_seed)).log_prob(y)}
