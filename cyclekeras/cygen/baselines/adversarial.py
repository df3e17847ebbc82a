"""BiGAN (Donahue et al. 2017) and GibbsNet (Lamb et al. 2017)."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Seed, Shape, Tensor, register, split_seed, vjp
from cyclekeras.backend.noise import normal_like
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.base import LatentModel
from cyclekeras.samplers import Sampler, State, gibbs, run_chains


@register
class BiGAN(LatentModel):
    """A discriminator tells encoded data from decoded noise, and the conditionals fool it.

    Both sides learn in the same step, the conditionals by the non-saturating loss. See
    `LatentModel` for further arguments.

    Args:
        discriminator: A model that maps [x, z] to one logit a row. No row may affect another.
    """

    term_names = ("discriminator", "generator")
    chain_steps = 0

    def __init__(
        self, encoder: Conditional, decoder: Conditional, discriminator: keras.Layer, **kwargs: Any
    ) -> None:
        super().__init__(encoder, decoder, **kwargs)
        if self.classes:
            raise ValueError(f"{type(self).__name__} cannot be class-conditional.")
        self.discriminator = discriminator

    @property
    def parts(self) -> Mapping[str, keras.Layer]:
        return {**super().parts, "discriminator": self.discriminator}

    def build(self, input_shape: Shape | dict[str, Shape]) -> None:
        super().build(input_shape)
        shapes = self.row_shape, (self.latent_size,)
        self.discriminator([keras.KerasTensor((None, *shape)) for shape in shapes])

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        x, labels = self._unpack(data)
        decoder, encoder = self.conditionals(labels, training)
        code_seed, noise_seed, start_seed, chain_seed, x_seed = split_seed(seed, 5)
        code = encoder(x).sample(seed=code_seed)
        z = normal_like(code, noise_seed)
        if self.chain_steps:
            start = State(decoder(z).sample(seed=start_seed), z)
            kernel = gibbs(*self.conditionals(labels))
            z = ops.stop_gradient(run_chains(kernel, start, self.chain_steps, chain_seed).z)
        real = self._judge(State(x, code), 1, training)
        made = self._judge(State(decoder(z).sample(seed=x_seed), z), -1, training)
        return {name: a + b for name, a, b in zip(self.term_names, real, made, strict=True)}

    def _judge(self, pair: State, side: int, training: bool) -> tuple[Tensor, Tensor]:
        """The two players' losses on one side's pairs. Each has a gradient for its player only."""

        def margins(*pair: Tensor) -> Tensor:
            logits = self.discriminator(list(pair), training=training)
            return side * ops.reshape(ops.cast(logits, "float32"), (-1,))

        held = [ops.stop_gradient(part) for part in pair]
        margin, pull_back = vjp(margins, *held)
        fooling = ops.stop_gradient(ops.softplus(margin))
        for part, value, gradient in zip(pair, held, pull_back(ops.sigmoid(margin)), strict=True):
            # Zero in value; it hands the part its gradient, past the discriminator's weights.
            link = ops.stop_gradient(gradient) * (part - value)
            fooling += ops.sum(link, axis=list(range(1, ops.ndim(link))))
        return ops.softplus(-margin), fooling


@register
class GibbsNet(BiGAN):
    """A `BiGAN` whose z is the end of a Gibbs chain from noise, so that the prior is learned.

    Args:
        chain_steps: The length of that chain. Only the decoding of its last z has a gradient.
    """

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
        super().__init__(encoder, decoder, discriminator, sampler=sampler, **kwargs)
        self.chain_steps = chain_steps
