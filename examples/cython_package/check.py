"""Calls the built example, and compares it with NumPy."""

import gated
import numpy as np

x = np.linspace(-8, 8, 1001, dtype=np.float32)
np.testing.assert_allclose(gated.swish(x), x / (1 + np.exp(-x)), rtol=1e-6)

scores = np.random.default_rng(0).normal(size=(50, 7))
expected = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
gated.normalise(scores)
np.testing.assert_allclose(scores, expected, rtol=1e-14)
print("gated agrees with NumPy")
