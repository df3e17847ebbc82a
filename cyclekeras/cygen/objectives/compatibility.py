"""How far two conditionals are from sharing a joint distribution."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Seed, Tensor, grad, split_seed, vjp
from cyclekeras.backend.noise import normal_like
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen.flow.distribution import SylvesterDistribution

Form = Literal["exact", "probe_x", "probe_z", "base_noise", "rectangle"]
FORMS: tuple[Form, ...] = get_args(Form)


class Compatibility(NamedTuple):
    """The loss of each row, with q(z|x), the z at which it was taken, and log p(x|z) there."""

    loss: Tensor
    posterior: Distribution
    z: Tensor
    log_likelihood: Tensor


def compatibility_loss(
    decoder: ConditionalFunction,
    encoder: ConditionalFunction,
    x: Tensor,
    seed: Seed,
    form: Form = "probe_x",
) -> Tensor:
    """The compatibility loss of Liu et al. (2021, arXiv:2106.15962), for each row of x.

        C = || d2 r / dx dz ||_F^2,  where  r = log p(x|z) - log q(z|x)  and  z ~ q(z|x)

    It vanishes everywhere exactly when p(x|z) / q(z|x) = a(x) b(z), as it must for the conditionals
    of one joint. It takes one draw of z, and can be differentiated.

    Args:
        decoder: z -> p(x|z): a conditional layer, or any function that returns a distribution.
        encoder: x -> q(z|x), continuous and reparameterised. In both, no row may affect another.
        form: "exact" takes a pass for each coordinate of the smaller side. "probe_x" and
            "probe_z" are Hutchinson's unbiased estimates in one pass, with random signs on that
            side. "base_noise" is "probe_x" differentiated by the encoder's noise instead of z:
            another value with the same zeros, cheaper for a flow, and free of the scale of z.
            "rectangle" needs no derivative, and no change of variables in x or z alters it. It
            goes on to x' ~ p(x|z) and z' ~ q(z|x'), takes the mixed difference
            g = r(x, z) - r(x, z') - r(x', z) + r(x', z'), and gives 2 sqrt(1 + g^2) - 2.

    Example:
        For N(az, 1) and N(bx, 1) it is (a - b)^2:

        >>> normal = ck.layers.Gaussian(scale=1.0)
        >>> p, q = (lambda z: normal(3 * z)), (lambda x: normal(1 * x))
        >>> np.array(ck.objectives.compatibility_loss(p, q, ops.ones((2, 1)), seed=0)).tolist()
        [4.0, 4.0]
    """
    return compatibility(decoder, encoder, x, seed, form).loss


def compatibility(
    decoder: ConditionalFunction,
    encoder: ConditionalFunction,
    x: Tensor,
    seed: Seed,
    form: Form = "probe_x",
) -> Compatibility:
    """`compatibility_loss`, with the by-products that save a likelihood term its own pass."""
    if form not in FORMS:
        raise ValueError(f"The form must be one of {', '.join(FORMS)}, not {form!r}.")
    x = ops.convert_to_tensor(x)
    posterior = encoder(x)
    x = ops.cast(x, posterior.dtype)
    if form == "rectangle":
        return _on_rectangle(decoder, encoder, posterior, x, seed)
    draw_seed, probe_seed = split_seed(seed)
    term = _flow_term if isinstance(posterior, SylvesterDistribution) else _autodiff_term
    posterior, z, mixed_derivative = term(encoder, posterior, x, draw_seed, form == "base_noise")

    def log_likelihood_and_score(z: Tensor) -> tuple[Tensor, Tensor]:
        log_likelihood, pull_back = vjp(decoder(z).log_prob, x)
        return log_likelihood, pull_back(ops.ones_like(log_likelihood))[0]

    (log_likelihood, _), pull_back = vjp(log_likelihood_and_score, z)

    def along_x(probe: Tensor) -> Tensor:
        return mixed_derivative(probe, pull_back((ops.zeros_like(log_likelihood), probe))[0])

    if form == "probe_z" or (form == "exact" and _size(z) < _size(x)):
        # The product from the other side is the transpose of this linear map.
        transpose = vjp(along_x, ops.zeros_like(x))[1]
        product, like = (lambda probe: transpose(probe)[0]), z
    else:
        product, like = along_x, x
    probes = _basis(like) if form == "exact" else [_rademacher(like, probe_seed)]
    squares = (ops.reshape(ops.square(product(probe)), (ops.shape(x)[0], -1)) for probe in probes)
    loss = sum(ops.sum(square, axis=-1) for square in squares)
    return Compatibility(loss, posterior, z, log_likelihood)


def _on_rectangle(
    decoder: ConditionalFunction,
    encoder: ConditionalFunction,
    posterior: Distribution,
    x: Tensor,
    seed: Seed,
) -> Compatibility:
    z_seed, x_seed, other_seed = split_seed(seed, 3)
    likelihood = decoder(z := posterior.sample(seed=z_seed))
    other_x = ops.stop_gradient(likelihood.sample(seed=x_seed))
    other_posterior = encoder(other_x)
    other_likelihood = decoder(other_z := other_posterior.sample(seed=other_seed))
    p = likelihood.log_prob(xs := ops.stack([x, other_x]))
    p_odds = p - other_likelihood.log_prob(xs)
    q_odds = posterior.log_prob(zs := ops.stack([z, other_z])) - other_posterior.log_prob(zs)
    gap = (p_odds[0] - p_odds[1]) - (q_odds[0] - q_odds[1])
    # The square of a small gap. A rare long step has a huge one, which must not rule the batch.
    return Compatibility(2 * ops.sqrt(1 + ops.square(gap)) - 2, posterior, z, p[0])


# The encoder's term comes in two ways. Each returns q(z|x), a draw z, and a function from a probe v
# and the decoder's term d/dz (v . d/dx log p) to d/dz (v . dr/dx). `by_noise` puts the noise for z.
type _MixedDerivative = Callable[[Tensor, Tensor], Tensor]


def _autodiff_term(
    encoder: ConditionalFunction, posterior: Distribution, x: Tensor, seed: Seed, by_noise: bool
) -> tuple[Distribution, Tensor, _MixedDerivative]:
    z = posterior.sample(seed=seed)
    pull_back = vjp(lambda z: grad(lambda x: encoder(x).log_prob(z))(x), z)[1]

    def mixed_derivative(probe: Tensor, decoder_term: Tensor) -> Tensor:
        difference = decoder_term - pull_back(probe)[0]
        # The noise of a plain encoder is z in units of its standard deviations.
        return difference * posterior.stddev() if by_noise else difference

    return posterior, z, mixed_derivative


def _flow_term(
    encoder: ConditionalFunction, posterior: Distribution, x: Tensor, seed: Seed, by_noise: bool
) -> tuple[Distribution, Tensor, _MixedDerivative]:
    """Never inverts the flow, and nests no reverse pass but the one that gives the result."""
    noise = posterior.noise(seed)
    coefficients, pull_back = vjp(lambda x: encoder(x).coefficients, x)
    flow = SylvesterDistribution(coefficients)
    # The transpose of a vector-Jacobian product is the Jacobian-vector product.
    zeros = keras.tree.map_structure(ops.zeros_like, coefficients)
    push_forward = vjp(lambda cotangent: pull_back(cotangent)[0], zeros)[1]

    def mixed_derivative(probe: Tensor, decoder_term: Tensor) -> Tensor:
        (tangent,) = push_forward(probe)
        gradient = flow.mixed_gradient(noise, tangent, decoder_term)
        return gradient if by_noise else flow.latent_gradient(noise, gradient)

    return flow, flow.transform(noise[None])[0], mixed_derivative


def _size(rows: Tensor) -> int:
    return math.prod(rows.shape[1:])


def _basis(like: Tensor) -> list[Tensor]:
    units = np.eye(_size(like), dtype=ops.dtype(like)).reshape(-1, *like.shape[1:])
    return [ops.zeros_like(like) + unit for unit in units]


def _rademacher(like: Tensor, seed: Seed) -> Tensor:
    return 2 * ops.cast(normal_like(like, seed) > 0, like.dtype) - 1
