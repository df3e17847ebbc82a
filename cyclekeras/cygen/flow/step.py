"""One step of a Sylvester flow: z + Q R1 tanh(R2 Q' z + b), with R1 and R2 upper triangular.

Write A = Q R1, W = R2 Q' and D = diag(tanh'). The Jacobian is I + A D W, and W A = R2 R1 is
triangular, which makes its determinant, solving with it and the inverse triangular problems.
"""

from operator import add, mul, sub
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Tensor, while_loop
from cyclekeras.cygen.flow.batched_matrices import Matrices


class SylvesterStep(NamedTuple):
    """The coefficients of a step for each example, and what can be computed from them.

    Attributes:
        inner: W transposed.
        outer: A.
        bias: b.
        gain: The diagonal of W A. Above -1, it keeps the step invertible.
    """

    inner: Matrices
    outer: Matrices
    bias: Matrices
    gain: Matrices

    def forward(self, z: Matrices) -> tuple[Matrices, Tensor]:
        """The moved points, and the log-determinant of the Jacobian at each."""
        hidden = self.hidden(z)
        diagonal = hidden.each(_diagonal, self.gain)
        return z.each(add, self.outer @ hidden), diagonal.each(ops.log).total()

    def hidden(self, z: Matrices) -> Matrices:
        return self._preactivation(z).each(ops.tanh)

    def propagate_gradient(self, z: Matrices, gradient: Matrices) -> Matrices:
        """Turns a function's gradient with respect to z into that for the moved point."""
        return gradient.each(sub, self.inner @ self._adjoint(z, gradient, of_density=False))

    def propagate_score(
        self, z: Matrices, score: Matrices, tangent: "SylvesterStep | None" = None
    ) -> tuple[Matrices, Tensor]:
        """Turns the gradient of the log-density before the step into the one after it.

        Also returns the step's share of the derivative of the log-density at a fixed output,
        along a `tangent` of its coefficients.
        """
        adjoint = self._adjoint(z, score, of_density=True)
        score = score.each(sub, self.inner @ adjoint)
        if tangent is None:
            return score, 0.0
        hidden = self.hidden(z)
        by_gain = hidden.each(
            lambda h, gain, slope: slope * (1 - h * h) / _diagonal(h, gain), self.gain, tangent.gain
        )
        by_inner = adjoint.each(mul, tangent._preactivation(z))
        by_outer = score.each(mul, tangent.outer @ hidden)
        return score, -(by_gain.total() + by_inner.total() + by_outer.total())

    def inverse(self, moved: Matrices) -> Matrices:
        """The points that `forward` takes to `moved`, for one draw an example."""
        # The preactivation a solves a + W A tanh(a) = W moved + b.
        system = self.inner.transposed_times(self.outer), self.gain, self._preactivation(moved)
        root = _find_root(*keras.tree.map_structure(ops.stop_gradient, system))
        # The search has no gradient. Each Newton step from its result doubles the order to which
        # derivatives are right, so two give the third, which the compatibility loss needs.
        for _ in range(2):
            root = _newton_step(root, *system)
        return moved.each(sub, self.outer @ root.each(ops.tanh))

    def _preactivation(self, z: Matrices) -> Matrices:
        return self.inner.transposed_times(z).each(add, self.bias)

    def _adjoint(self, z: Matrices, gradient: Matrices, of_density: bool) -> Matrices:
        """Solves (I + D A' W') u = D A' gradient, plus the log-determinant's own gradient."""
        hidden = self.hidden(z)
        slope = hidden.each(lambda h: 1 - h * h)
        diagonal = hidden.each(_diagonal, self.gain)
        right = self.outer.transposed_times(gradient)
        if of_density:
            right = right.each(lambda r, h, g, s: r - 2 * g * h / s, hidden, self.gain, diagonal)
        coupling = self.outer.transposed_times(self.inner).scale_rows(slope)
        return coupling.solve(diagonal, right.each(mul, slope), lower=True)


def _diagonal(hidden: Tensor, gain: Tensor) -> Tensor:
    """The diagonal of I + D W A, whose product is the Jacobian's determinant."""
    return 1 + gain * (1 - hidden * hidden)


def _residual(root: Matrices, coupling: Matrices, target: Matrices) -> Matrices:
    return root.each(lambda a, term, t: a + term - t, coupling @ root.each(ops.tanh), target)


def _newton_step(root: Matrices, coupling: Matrices, gain: Matrices, target: Matrices) -> Matrices:
    hidden = root.each(ops.tanh)
    jacobian = coupling.transposed.scale_rows(hidden.each(lambda h: 1 - h * h)).transposed
    diagonal = hidden.each(_diagonal, gain)
    return root.each(sub, jacobian.solve(diagonal, _residual(root, coupling, target), lower=False))


def _find_root(coupling: Matrices, gain: Matrices, target: Matrices) -> Matrices:
    """Improves all coordinates at once. The last converges first, then each above it in turn."""
    size = target.draws().shape[-1]
    tolerance = 100 * float(np.finfo(ops.dtype(target.draws())).eps)

    def improve(a: Tensor, residual: Tensor, gain: Tensor) -> Tensor:
        hidden = ops.tanh(a)
        goal = a + gain * hidden - residual
        # On the root's side of zero the function bends one way, so Newton's method converges.
        side = ops.sign(goal)
        guess = side * (a - residual / _diagonal(hidden, gain))
        return side * ops.minimum(ops.relu(guess), ops.abs(goal) + 1)

    def unconverged(state: tuple[Tensor, Matrices, Matrices]) -> Tensor:
        sweeps, root, residual = state
        errors = residual.each(lambda r, a: ops.abs(r) / (1 + ops.abs(a)), root).draws()
        return ops.logical_and(sweeps < 20 * size, ops.any(errors > tolerance))

    def sweep(state: tuple[Tensor, Matrices, Matrices]) -> tuple[Tensor, Matrices, Matrices]:
        sweeps, root, residual = state
        root = root.each(improve, residual, gain)
        return sweeps + 1, root, _residual(root, coupling, target)

    start = ops.zeros((), "int32"), target, _residual(target, coupling, target)
    return while_loop(unconverged, sweep, start)[1]
