"""No leak, no hidden copy, and a MemoryError when memory runs out."""

import sys

import numpy as np
import pytest
from support.calls import CALLS, WITH_OUT
from support.checks import as_tuple
from support.process import linux_only, run_python


@pytest.mark.parametrize("name", CALLS)
def test_calls_keep_no_reference(name, rng):
    function, arguments = CALLS[name](rng, (3, 5), np.float32)
    options = {"out": as_tuple(function(*arguments))[-1]} if name in WITH_OUT else {}
    watched = [*arguments, *options.values()]
    before = [sys.getrefcount(array) for array in watched]
    for _ in range(10):
        function(*arguments, **options)
    assert [sys.getrefcount(array) for array in watched] == before


@linux_only
def test_a_million_calls_leak_nothing():
    run_python("""
        from contextlib import suppress
        import numpy as np, scipy.sparse
        import fastact as fa
        from support.calls import CALLS, ready_calls
        from support.usage import resident_bytes

        theta, X = np.ones((2, 4)), np.ones((2, 3))
        sparse, awkward = scipy.sparse.csr_array(X), np.ones((6, 6), np.float16)[::2, ::-2]

        def refused():
            with suppress(ValueError):
                fa.loss_and_grad(theta, X, [0, 9])

        small = [*ready_calls((2, 3), CALLS), refused, lambda: fa.softmax(awkward)]
        small.append(lambda: fa.loss_and_grad(theta, sparse, [0, 1]))
        fa.set_num_threads(2)
        # Leaking malloc's smallest block, 32 bytes, in each small call would pass 600 kB.
        plans = [(small, 10**6 // len(small), 300_000), (ready_calls(), 100, 5_000_000)]
        for calls, repeats, allowance in plans:
            for call in calls:
                for _ in range(repeats // 10):
                    call()
                before = resident_bytes()
                for _ in range(repeats):
                    call()
                growth = resident_bytes() - before
                assert growth < allowance, (call, growth)
    """)


@linux_only
def test_a_result_that_cannot_be_allocated_is_a_memory_error():
    run_python("""
        import numpy as np, pytest
        import fastact as fa
        from support.usage import memory_headroom

        x, y = np.zeros((2**14, 2**12), np.float32), np.zeros(2**14, int)
        calls = [
            lambda: fa.sigmoid(x),
            lambda: fa.softmax(x),
            lambda: fa.log_softmax_backward(x, x, 0),
            lambda: fa.cross_entropy(x, y, return_grad=True),
            lambda: fa.linear(x[:, :3], x[:, :2]),
            lambda: fa.loss_and_grad(x, x[:2, 1:], y[:2]),
        ]
        for call in calls:
            with memory_headroom(2**25), pytest.raises(MemoryError):
                call()
        assert fa.softmax([0, 0]).tolist() == [0.5, 0.5]
    """)


@linux_only
def test_scarce_memory_gives_the_right_bits_or_a_memory_error():
    # A fixed threshold stops glibc from serving later calls out of memory that it kept.
    script = """
        import fastact as fa
        from support.calls import ready_calls
        from support.checks import assert_same_bits
        from support.usage import memory_headroom

        fa.set_num_threads(1)
        calls = ready_calls() + ready_calls((3, 200_000))
        expected = [call() for call in calls]
        fa.set_num_threads(4)
        outcomes = set()
        for headroom in [0, *(2**power for power in range(16, 29, 2))]:
            for call, wanted in zip(calls, expected):
                try:
                    with memory_headroom(headroom):
                        result = call()
                except MemoryError:
                    outcomes.add("refused")
                else:
                    assert_same_bits(result, wanted)
                    outcomes.add("finished")
        print(*sorted(outcomes))
    """
    assert run_python(script, MALLOC_MMAP_THRESHOLD_="65536") == "finished refused"


@linux_only
def test_large_work_needs_no_temporary_of_its_size():
    run_python("""
        import numpy as np, scipy.sparse
        import fastact as fa
        from support.usage import memory_headroom

        fa.set_num_threads(1)
        rows = 2**17
        X, y = np.zeros((rows, 256), np.float32), np.zeros(rows, int)
        sparse = scipy.sparse.eye_array(rows, 4096, format="csr")
        halves = np.zeros(X.shape, np.float16)
        fa.loss_and_grad(np.zeros((256, 257)), X[:999], y[:999])
        with memory_headroom(X.nbytes // 4):
            fa.loss_and_grad(np.zeros((256, 3)), X[:, :2], y)
            for data in (X, X.reshape(256, rows).T, halves, sparse):
                fa.loss_and_grad(np.zeros((2, data.shape[1] + 1)), data, y)
            fa.cross_entropy(X, y)
            fa.logsumexp(halves, 1)
            fa.softmax(X, 0, out=X)
        np.testing.assert_allclose(X[-1], 1 / rows, rtol=1e-6)
    """)


@linux_only
def test_large_results_reuse_pages_only_in_a_loop_and_only_once_dropped():
    run_python("""
        import resource
        import numpy as np
        import fastact as fa
        from numpy._core.multiarray import get_handler_name
        from support.usage import resident_bytes

        def faults():
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt

        fa.set_num_threads(1)
        x = np.linspace(-1, 1, 2**23)
        before = resident_bytes()
        fa.relu(x)
        assert resident_bytes() - before < x.nbytes / 8

        fa.relu(x)
        start = faults()
        for _ in range(10):
            fa.relu(x)
        assert faults() - start < 32  # one fresh result takes that many even in huge pages

        kept = [fa.relu(x), fa.relu(-x), *fa.squared_error(x, 0, return_grad=True)]
        for found, wanted in zip(kept, [x.clip(0), (-x).clip(0), x * x / 2, x]):
            np.testing.assert_array_equal(found, wanted)
        del found, kept
        assert resident_bytes() - before < 3.2 * x.nbytes  # two spares at most, and `wanted`

        shorter = fa.relu(x[2**20:])
        assert shorter.flags.owndata and get_handler_name() == "default_allocator"
        shorter.resize(2**24)
        np.testing.assert_array_equal(shorter[: 7 * 2**20], x[2**20:].clip(0))
    """)
