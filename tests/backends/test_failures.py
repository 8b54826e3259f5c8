"""What is remembered of an engine that could not be built, and what makes it be built again."""

import logging
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from md2e_core import BackendError
from md2e_core.backends.compiled import built, entry_for
from md2e_core.backends.protocol import Target
from md2e_core.backends.source_digest import source_digest
from md2e_core.cli import main
from md2e_core.model.folder import ModelFolder

TARGET = Target("cpu", "fp32", (28, 42))


def interrupted_build(number, last_resort):
    before = set(psutil.Process().children())
    with ThreadPoolExecutor() as pool:
        build = pool.submit(built, ModelFolder(), TARGET, last_resort)
        while not (new := set(psutil.Process().children()) - before) and not build.done():
            time.sleep(0.01)
        new.pop().send_signal(number)
        return build.exception()


@pytest.mark.parametrize(
    ("number", "last_resort", "remembered"),
    [
        (signal.SIGKILL, False, True),
        (signal.SIGKILL, True, False),
        (signal.SIGTERM, False, False),
        (signal.SIGABRT, True, True),
    ],
)
def test_a_builders_death(number, last_resort, remembered, tmp_path, monkeypatch):
    monkeypatch.setenv("MD2E_CACHE", str(tmp_path))
    assert f"status -{number:d}" in str(interrupted_build(number, last_resort))
    assert bool(entry_for(ModelFolder(), TARGET).rejection()) == remembered


def test_a_failed_build_keeps_its_log_and_waits_for_a_retry(estimator, caplog):
    caplog.set_level(logging.INFO, "md2e")
    folder, impossible = ModelFolder(), Target("cpu", "fp32", (-14, 14))
    for _ in range(2):
        with pytest.raises(BackendError, match="status 1.*md2e prepare --retry"):
            built(folder, impossible)
    assert caplog.text.count("building and checking") == 1
    entry = entry_for(folder, impossible)
    assert "Traceback" in entry.log.read_text()
    assert main(["prepare", "--retry"]) == 0
    assert not entry.rejection()


def test_only_a_change_of_behaviour_rebuilds(tmp_path):
    versions = ['"""Old."""\nx = f(1)', '"""New."""\n\nx = f(\n    1,  # Why.\n)', "x = f(2)"]
    for number, text in enumerate(versions):
        (tmp_path / f"{number}.py").write_text(text)
    old, reworded, changed = map(source_digest, sorted(tmp_path.glob("*.py")))
    assert old == reworded != changed
