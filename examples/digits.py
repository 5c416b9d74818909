"""Trains on scikit-learn's handwritten digits, and times prediction beside NumPy."""

import time
import timeit

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastact as fa

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X.astype(np.float32), y, random_state=0)

began = time.perf_counter()
model = fa.fit(X_train, y_train)
seconds = time.perf_counter() - began
accuracy = np.mean(model.predict(X_test) == y_test)
print(f"back end: {fa.backend()}, {fa.get_num_threads()} threads")
print(f"fit: {len(X_train)} digits in {seconds * 1e3:.1f} ms; test accuracy {accuracy:.1%}")

weights = np.ascontiguousarray(model.theta[:, :-1].T, np.float32)
bias = model.theta[:, -1].astype(np.float32)


def numpy_proba(rows: np.ndarray) -> np.ndarray:
    z = rows @ weights + bias
    z -= z.max(axis=1, keepdims=True)
    np.exp(z, out=z)
    z /= z.sum(axis=1, keepdims=True)
    return z


for rows in X_test[:1], X_test:
    np.testing.assert_allclose(model.predict_proba(rows), numpy_proba(rows), atol=1e-4)
    timers = [
        timeit.Timer(lambda f=f, rows=rows: f(rows)) for f in (model.predict_proba, numpy_proba)
    ]
    ours, theirs = np.min([[timer.timeit(200) / 200 for timer in timers] for _ in range(7)], axis=0)
    print(f"predict_proba, {len(rows):3} rows: {ours * 1e6:.1f} µs, {theirs / ours:.1f}x NumPy")
