"""BiGAN (Donahue et al. 2017) and GibbsNet (Lamb et al. 2017)."""

from typing import Any, override

import keras

from cyclekeras.backend import register
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.terms import (
    Batch,
    Terms,
    adversarial_terms,
)
from cyclekeras.samplers import Sampler
from cyclekeras.samplers.gibbs import gibbs

_NOT_ADVERSARIAL = ("kl_weight", "draws", "occlusion", "pretraining")


@register
class BiGAN(LatentModel):
    """A discriminator D tells encoded data from decoded noise, and the conditionals fool it.

        discriminator = -log D(x, z ~ q(z|x)) - log(1 - D(x ~ p(x|z), z ~ N(0, I)))

    Both sides learn in the same step, the conditionals by the non-saturating loss. A baseline of
    the CyGen paper. See `LatentModel` for further arguments.

    Args:
        discriminator: A model that maps [x, z] to one logit a row. No row may affect another.

    Example:
        >>> x, z = keras.Input((2,)), keras.Input((1,))
        >>> judge = keras.Model([x, z], keras.layers.Dense(1)(keras.layers.concatenate([x, z])))
        >>> model = ck.models.BiGAN(ck.layers.Gaussian(units=1), ck.layers.Gaussian(units=2), judge)
        >>> model.compile("adam", run_eagerly=True)
        >>> sorted(model.fit(ck.data.pinwheel(8)[0], verbose=0).history)
        ['discriminator', 'generator', 'loss']
    """

    term_names = ("discriminator", "generator")
    derived_arguments = _NOT_ADVERSARIAL

    def __init__(
        self, encoder: Conditional, decoder: Conditional, discriminator: keras.Layer, **kwargs: Any
    ) -> None:
        super().__init__(encoder, decoder, **_checked(kwargs))
        self.discriminator = discriminator

    @override
    def own_terms(self, batch: Batch) -> Terms:
        return adversarial_terms(batch, self.discriminator)


@register
class GibbsNet(LatentModel):
    """A `BiGAN` whose z is the end of a Gibbs chain from noise, so that the prior is learned.

    Args:
        chain_steps: The length of that chain. Only the decoding of its last z has a gradient.

    Example:
        >>> x, z = keras.Input((2,)), keras.Input((1,))
        >>> judge = keras.Model([x, z], keras.layers.Dense(1)(keras.layers.concatenate([x, z])))
        >>> q, p = ck.layers.Gaussian(units=1), ck.layers.Gaussian(units=2)
        >>> model = ck.models.GibbsNet(q, p, judge)
        >>> model.compile("adam", run_eagerly=True)
        >>> sorted(model.fit(ck.data.pinwheel(8)[0], verbose=0).history)
        ['discriminator', 'generator', 'loss']
    """

    term_names = BiGAN.term_names
    derived_arguments = _NOT_ADVERSARIAL

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        discriminator: keras.Layer,
        chain_steps: int = 2,
        sampler: Sampler | None = None,
        **kwargs: Any,
    ) -> None:
        sampler = sampler or Sampler("gibbs", chain_steps)
        super().__init__(encoder, decoder, sampler=sampler, **_checked(kwargs))
        self.discriminator = discriminator
        self.chain_steps = chain_steps

    @override
    def own_terms(self, batch: Batch) -> Terms:
        kernel = gibbs(*self.conditionals(batch.labels))
        return adversarial_terms(batch, self.discriminator, kernel, self.chain_steps)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if unused := [name for name in (*_NOT_ADVERSARIAL, "classes") if options.get(name) is not None]:
        raise ValueError(f"An adversarial model takes no `{unused[0]}`.")
    return options
