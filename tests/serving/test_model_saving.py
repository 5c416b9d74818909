"""How save treats the file system."""

import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import assert_same_model
from support.process import try_python

import fastact as fa

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")

OLD, NEW = fa.Model(np.eye(2)), fa.Model(np.ones((3, 4000)))

# The file size limit ends the write part-way: with an error, or by a signal if that is restored.
INTERRUPTED_SAVE = """
import os, resource, signal
import numpy as np, fastact as fa
fa.load(os.environ["MODEL"])
signal.signal(signal.SIGXFSZ, getattr(signal, os.environ["ACTION"]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
fa.Model(np.ones((3, 4000))).save(os.environ["MODEL"])
"""


@pytest.fixture
def saved(tmp_path):
    OLD.save(tmp_path / "model")
    return tmp_path / "model"


def interrupted_save(path, action):
    return try_python(INTERRUPTED_SAVE, MODEL=str(path), ACTION=action)


@pytest.mark.parametrize("name", ["plain", "model.bin", "model.npz", "m" * 250])
def test_exactly_the_given_path_is_written(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    OLD.save(name)
    NEW.save(name)
    assert os.listdir() == [name]
    assert_same_model(fa.load(name), NEW)


@posix_only
def test_a_failed_write_leaves_only_the_earlier_file(saved):
    assert "File too large" in interrupted_save(saved, "SIG_IGN").stderr
    assert list(saved.parent.iterdir()) == [saved]
    assert_same_model(fa.load(saved), OLD)


@posix_only
def test_a_killed_save_leaves_the_earlier_file(saved):
    assert interrupted_save(saved, "SIG_DFL").returncode == -signal.SIGXFSZ
    assert_same_model(fa.load(saved), OLD)
    NEW.save(saved)
    assert_same_model(fa.load(saved), NEW)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_late_failure_leaves_only_the_earlier_file(saved, monkeypatch, step, error):
    def fail(*args):
        raise error

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(error):
        NEW.save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert_same_model(fa.load(saved), OLD)


@posix_only
def test_concurrent_saves_and_loads_see_whole_models(saved):
    def save_and_load(model):
        model.save(saved)
        return fa.load(saved)

    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(save_and_load, [OLD, NEW] * 10):
            assert_same_model(model, OLD if len(model.theta) == 2 else NEW)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_permissions_follow_the_umask_and_then_the_earlier_file(tmp_path, mode):
    path = tmp_path / "model"
    umask = os.umask(0o027)
    try:
        OLD.save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        path.chmod(mode)
        NEW.save(path)
    finally:
        os.umask(umask)
    assert stat.S_IMODE(path.stat().st_mode) == mode


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_root_keeps_the_owner(saved):
    os.chown(saved, 1234, 1234)
    NEW.save(saved)
    assert (saved.stat().st_uid, saved.stat().st_gid) == (1234, 1234)


@pytest.mark.skipif(os.name == "posix" and os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_kept(saved):
    saved.chmod(0o444)
    with pytest.raises(PermissionError):
        NEW.save(saved)
    assert_same_model(fa.load(saved), OLD)


@posix_only
@pytest.mark.parametrize("target", ["model", "not-yet-there"])
def test_a_link_is_written_through(saved, target):
    link = saved.with_name("current")
    link.symlink_to(target)
    NEW.save(link)
    assert link.is_symlink()
    assert_same_model(fa.load(saved.with_name(target)), NEW)


@posix_only
def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a regular file"):
        NEW.save(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        NEW.save(tmp_path)
    with pytest.raises(FileNotFoundError):
        NEW.save(tmp_path / "missing" / "model")
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]
