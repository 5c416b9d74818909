"""The training problems: four public data sets, and generated problems of the same kinds.

Fashion-MNIST: Zalando Research (Xiao, Rasul and Vollgraf 2017), MIT; the Debian package
dataset-fashion-mnist. The others are read from the --data folder:

    banking77/train.csv             PolyAI (Casanueva et al. 2020), CC BY 4.0
    banking77/minilm.npz            X_train, y_train: those texts through all-MiniLM-L6-v2
    dry_bean/Dry_Bean_Dataset.csv   Koklu and Ozkan 2020, UCI data set 602, CC BY 4.0

Generated problems ignore --seed, because the peers' tuned settings belong to one draw.
"""

import gzip
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

# Objective per row, in float64.
REFERENCE_OPTIMA = {
    "fashion-mnist": 0.3498928,
    "banking77 embeddings": 0.0998983,
    "banking77 tf-idf": 0.5120062,
    "dry bean": 0.2224185,
}


@dataclass(frozen=True)
class Problem:
    X: Any
    y: np.ndarray
    l2: float = 1.0
    unit: str = "softmax"


def fashion_mnist(folder: Path) -> Problem:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return Problem(pixels / np.float32(255), read("train-labels-idx1-ubyte.gz", 8).astype(np.int64))


def _codes(labels: Any) -> np.ndarray:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def _banking_embeddings(data: Path) -> Problem:
    with np.load(data / "banking77/minilm.npz") as archive:
        return Problem(archive["X_train"].astype(np.float32), _codes(archive["y_train"]), 0.01)


def _banking_tfidf(data: Path) -> Problem:
    table = pd.read_csv(data / "banking77/train.csv")
    X = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(table["text"])
    return Problem(X, _codes(table["category"]), 0.1)


def _dry_bean(data: Path) -> Problem:
    table = pd.read_csv(data / "dry_bean/Dry_Bean_Dataset.csv")
    labels = table.pop("Class")
    return Problem(np.ascontiguousarray(table, np.float64), _codes(labels))


def _features(kind: str, m: int, n: int, rng: np.random.Generator) -> Any:
    if kind == "text":
        words = (n ** rng.random(m * 30)).astype(np.int32) - 1  # Zipf's law
        rows = np.repeat(np.arange(m, dtype=np.int32), 30)
        counts = sparse.csr_matrix((np.ones(m * 30), (rows, words)), shape=(m, n))
        return TfidfTransformer().fit_transform(counts)
    if kind == "plain":
        return rng.standard_normal((m, n))
    X = (rng.standard_normal((m, n)) / np.arange(1, n + 1) ** 0.6) @ rng.standard_normal((n, n))
    X /= X.std()
    if kind == "pixels":
        return np.clip(0.3 + 0.3 * X, 0, 1).astype(np.float32)
    if kind == "embeddings":
        X += rng.standard_normal(n) / 2
        return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    return X


def generated(
    kind: str, m: int, n: int, k: int, l2: float = 1.0, unit: str = "softmax", seed: Any = 0
) -> Problem:
    """Features of one kind, with targets drawn from a linear model of them."""
    rng = np.random.default_rng(seed)
    X = _features(kind, m, n, rng)
    z = X @ rng.standard_normal((n, k))
    z = 4 * (z - z.mean(0)) / z.std(0)
    if kind == "table":
        X = (X + rng.uniform(0, 10, n)) * 10 ** rng.uniform(-2, 3, n)
    if unit == "softmax":
        y = _codes((z + rng.gumbel(size=z.shape)).argmax(1))
    elif unit == "sigmoid":
        y = (z + rng.logistic(size=z.shape) > 1).astype(np.int64).squeeze()
    else:
        y = (z + rng.standard_normal(z.shape)).astype(X.dtype).squeeze()
    return Problem(X, y, l2, unit)


def _bundled(name: str, unit: str = "softmax") -> Problem:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return Problem(np.ascontiguousarray(X), y, unit=unit)


def catalogue(options: Namespace) -> dict[tuple[str, str], Callable[[], Problem]]:
    """Loaders by (group, name). The data sets in --data are left out without it."""
    reference = {"fashion-mnist": lambda: fashion_mnist(options.fashion)}
    if options.data:
        reference |= {
            "banking77 embeddings": lambda: _banking_embeddings(options.data),
            "banking77 tf-idf": lambda: _banking_tfidf(options.data),
            "dry bean": lambda: _dry_bean(options.data),
        }
    return {("reference", name): load for name, load in reference.items()} | {
        ("generated", "pixels"): lambda: generated("pixels", 20_000, 256, 10),
        ("generated", "embeddings"): lambda: generated("embeddings", 8_000, 256, 40, 0.01),
        ("generated", "text"): lambda: generated("text", 10_000, 20_000, 20, 0.1),
        ("generated", "unscaled table"): lambda: generated("table", 20_000, 24, 6),
        ("tiny", "iris"): lambda: _bundled("iris"),
        ("tiny", "wine"): lambda: _bundled("wine"),
        ("tiny", "digits"): lambda: _bundled("digits"),
        ("binary", "breast cancer"): lambda: _bundled("breast_cancer", "sigmoid"),
        ("binary", "tall"): lambda: generated("plain", 200_000, 50, 1, unit="sigmoid"),
        ("binary", "pixels"): lambda: generated("pixels", 20_000, 256, 1, unit="sigmoid"),
        ("binary", "text"): lambda: generated("text", 30_000, 50_000, 1, 0.1, "sigmoid"),
        ("multi-label", "embeddings"): lambda: generated(
            "embeddings", 8_000, 256, 12, 0.1, "sigmoid"
        ),
        ("linear", "diabetes"): lambda: _bundled("diabetes", "linear"),
        ("linear", "tall"): lambda: generated("table", 200_000, 100, 1, unit="linear"),
        ("linear", "ten targets"): lambda: generated("pixels", 30_000, 400, 10, unit="linear"),
        ("linear", "wide"): lambda: generated("plain", 500, 10_000, 1, 100, "linear"),
        ("linear", "sparse"): lambda: generated("text", 30_000, 50_000, 1, unit="linear"),
    }
