"""The pool's life: lazy start, concurrent callers, fork, idleness and exit."""

import itertools
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from support.calls import ready_calls
from support.checks import assert_same_bits
from support.process import linux_only, run_python

import fastact as fa

PRELUDE = """
        import os, signal, threading, time
        import fastact as fa
        from support.calls import ready_calls
        from support.usage import thread_count

        def run_all():
            return [call() for call in calls]

        def keep_busy():
            def loop():
                while True:
                    run_all()
            threading.Thread(target=loop, daemon=True).start()

        calls = ready_calls()
        fa.set_num_threads(3)
"""


@pytest.mark.parametrize("resizing", [False, True], ids=["fixed", "resized during calls"])
def test_many_python_threads_get_the_same_bits(resizing):
    fa.set_num_threads(2)
    calls = ready_calls() + ready_calls((5, 7))
    expected = [call() for call in calls]

    def work(start):
        for step in range(2 * len(calls)):
            index = (start + step) % len(calls)
            assert_same_bits(calls[index](), expected[index])

    with ThreadPoolExecutor(8) as executor:
        futures = [executor.submit(work, start) for start in range(8)]
        counts = itertools.cycle([1, 5, 2, 8, 3])
        while resizing and wait(futures, timeout=0.001).not_done:
            fa.set_num_threads(next(counts))
        for future in futures:
            future.result()


@linux_only
def test_threads_start_only_for_large_work_and_within_the_limit():
    run_python("""
        import numpy
        from support.usage import thread_count
        before = thread_count()
        import fastact as fa
        assert thread_count() == before, "the import started a thread"
        from support.calls import ready_calls
        for limit, shape, started in [(3, (2, 5), 0), (1, (8000, 300), 0), (3, (8000, 300), 2)]:
            fa.set_num_threads(limit)
            for call in ready_calls(shape):
                call()
            assert thread_count() - before == started, (limit, shape, thread_count() - before)
    """)


@linux_only
def test_one_long_row_uses_the_pool():
    run_python(f"""{PRELUDE}
        before = thread_count()
        ready_calls((1, 2_000_000), ["softmax"])[0]()
        assert thread_count() > before
    """)


@linux_only
@pytest.mark.parametrize("during_calls", [False, True], ids=["between calls", "during calls"])
def test_a_forked_child_gets_the_same_bits(during_calls):
    run_python(f"""{PRELUDE}
        from support.checks import assert_same_bits
        expected = run_all()
        if {during_calls}:
            keep_busy()
        for _ in range({12 if during_calls else 2}):
            child = os.fork()
            if child == 0:
                signal.alarm(30)  # a deadlocked child must not outlive the test
            for result, wanted in zip(run_all(), expected):
                assert_same_bits(result, wanted)
            if child == 0:
                os._exit(0 if thread_count() > 1 else 7)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status == 0, f"the child ended with {{status}} (7: it started no pool)"
    """)


@linux_only
@pytest.mark.parametrize("last_act", ["pass", "keep_busy(); time.sleep(0.05)"])
def test_exit_with_the_pool_alive(last_act):
    script = f"""{PRELUDE}
        import atexit
        atexit.register(lambda: print(len(run_all()) == len(calls)))
        run_all()
        assert thread_count() > 1
        {last_act}
    """
    assert run_python(script) == "True"


@linux_only
def test_idle_threads_sleep():
    run_python(f"""{PRELUDE}
        run_all()
        assert thread_count() > 1
        time.sleep(0.1)
        before = time.process_time()
        time.sleep(0.3)
        assert time.process_time() - before < 0.01
    """)
