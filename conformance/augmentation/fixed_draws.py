"""Make the frameworks take their random numbers from a `Tape`."""

import random
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

# The draws of these functions move no box.
_COLOURS = {"RandomHSV.apply_image", "augment_hsv", "MixUp.get_params", "mixup"}
_COINS = {"_RandomApplyTransform.forward"}
# For each IoU crop, the variable that counts its trials, and how many it makes.
_TRIALS = {"RandomIoUCrop.make_params": "_", "MinIoURandomCrop.transform": "i"}


class _Coin:
    """A number from 0 to 1 that is only compared with a probability."""

    def __init__(self, tape):
        self.chance = tape.chance

    def __lt__(self, probability):
        return self.chance(probability)

    def __gt__(self, probability):
        return not self.chance(probability)

    __ge__ = __gt__


class _Draws:
    def __init__(self, tape):
        self.tape, self.trials = tape, None

    def quantiles(self, caller, count):
        """An IoU crop has four numbers for each trial of a round, whether it uses them or not."""
        if not (counter := _TRIALS.get(caller.f_code.co_qualname)):
            return self.tape.random(count)
        if self.trials is None:
            trials = getattr(caller.f_locals["self"], "trials", 50)
            self.trials = self.tape.random((trials, 4)).tolist()
        return np.array([self.trials[caller.f_locals[counter]].pop(0) for _ in range(count)])

    def uniform(self, low=0.0, high=1.0, size=None):
        caller = sys._getframe(1)
        if caller.f_code.co_qualname in _COLOURS:
            return np.full(size or (), (low + high) / 2)
        if isinstance(low, int) and (low, high) == (0, 1):
            return _Coin(self.tape)
        return low if low == high else low + (high - low) * float(self.quantiles(caller, 1)[0])

    def beta(self, a, b):
        return 0.5 if (a, b) != (1, 1) else float(self.tape.random())

    def integer(self, low, high=None, size=None, inclusive=False):
        low, high = (0, low) if high is None else (low, high + inclusive)
        self.trials = None
        if "get_indexes" in sys._getframe(1).f_code.co_qualname:
            return self.tape.image(high)
        return int(self.tape.integers(low, high))

    def choice(self, options, p=None):
        self.trials = None
        if p is None:
            return options[int(self.tape.integers(0, len(options)))]
        if len(options) == 2 and options[1] is None:  # whether to flip
            return options[not self.tape.chance(p[0])]
        return options[np.searchsorted(np.cumsum(p), self.tape.random(), "right")]

    def images(self, options, k):
        return [options[self.tape.image(len(options))] for _ in range(k)]

    def sample(self, options, k):
        return [options[each] for each in self.tape.permutation(len(options))[:k]]

    def shuffle(self, values):
        values[:] = self.sample(values, len(values))

    def tensor(self, count):
        caller = sys._getframe(1)
        if caller.f_code.co_qualname in _COINS:
            return _Coin(self.tape)
        return torch.tensor(self.quantiles(caller, count), dtype=torch.float32)


@contextmanager
def drawing_from(tape):
    draws = _Draws(tape)
    replacements = {
        random: {
            "random": lambda: _Coin(tape),
            "uniform": draws.uniform,
            "randint": partial(draws.integer, inclusive=True),
            "randrange": draws.integer,
            "choice": lambda options: draws.images(options, 1)[0],
            "choices": draws.images,
            "sample": draws.sample,
            "shuffle": draws.shuffle,
        },
        np.random: {
            "uniform": draws.uniform,
            "rand": tape.random,
            "random_sample": lambda: float(tape.random()),
            "randint": draws.integer,
            "choice": draws.choice,
            "beta": draws.beta,
        },
        # Copy-paste sorts many equal values, in an order that depends on the processor.
        np: {"argsort": partial(np.argsort, kind="stable")},
        torch: {"rand": draws.tensor, "randint": draws.integer},
        torch.Tensor: {"uniform_": lambda own, *ends: own.fill_(draws.integer(int(ends[1])))},
    }
    with ExitStack() as stack:
        for owner, functions in replacements.items():
            stack.enter_context(patch.multiple(owner, **functions))
        yield
