"""Random numbers that a framework and our simulation can both be given."""

import random

import numpy as np


class Tape:
    """A seeded sequence of quantiles for each kind of draw. A certain outcome uses none.

    It has the methods of numpy's `Generator` that the transforms call.
    """

    def __init__(self, seed):
        self._values, self._coins, self._images = (random.Random(3 * seed + k) for k in range(3))

    def random(self, size=()):
        # Multiples of 2**-24, so that float32 holds them.
        drawn = [self._values.random() * 2**24 // 1 for _ in range(np.prod(size, dtype=int))]
        return np.reshape(drawn, size) / 2**24

    def uniform(self, low, high, size=()):
        low, span, _ = np.broadcast_arrays(low, np.subtract(high, low), np.empty(size))
        return low + span * self._where(span != 0)

    def integers(self, low, high, size=()):
        low, span, _ = np.broadcast_arrays(low, np.subtract(high, low), np.empty(size))
        return (low + span * self._where(span > 1) // 1).astype(np.int64)

    def _where(self, uncertain):
        quantiles = np.zeros(np.shape(uncertain))
        quantiles[uncertain] = self.random(np.count_nonzero(uncertain))
        return quantiles

    def chance(self, probability):
        return self._coins.random() < probability if 0 < probability < 1 else probability >= 1

    def image(self, count):
        return int(self._images.random() * count)

    def permutation(self, count):
        return np.argsort([self._images.random() for _ in range(count)])

    def permuted(self, values, axis):
        return values.take(self.permutation(values.shape[axis]), axis)
