import os
import signal
import subprocess
import sys
import threading

import combdb
import pytest

ENDLESS = """WITH n AS (SELECT posexplode(split(space(99999), ' ')) AS (i, blank))
SELECT count(*) FROM n a, n b, n c WHERE (a.i + b.i + c.i) % 7 = 9"""


def interrupted_by(stop, warehouse):
    """Another thread can run `stop` only while the query has let go of the GIL."""
    timer = threading.Timer(0.3, stop)
    timer.start()
    try:
        warehouse.sql(ENDLESS)
    finally:
        timer.join()
        assert warehouse.sql("SELECT 1").fetchall() == [(1,)]


def test_ctrl_c_cancels(warehouse):
    # A background job starts with the signal ignored, and Python then leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interrupted_by(lambda: os.kill(os.getpid(), signal.SIGINT), warehouse)


def test_another_thread_cancels(warehouse):
    with pytest.raises(combdb.CancelledError):
        interrupted_by(warehouse.cancel, warehouse)


def test_the_command_shares_the_warehouse(tmp_path):
    combdb.connect(tmp_path).sql("CREATE TABLE t AS SELECT 7 AS n")
    command = ["combdb", "--warehouse", tmp_path, "-S", "-e"]
    assert subprocess.run([*command, "SELECT n FROM t"], capture_output=True).stdout == b"7\n"
    assert subprocess.run([*command, "SELECT n FROM missing"], capture_output=True).returncode == 17


def test_a_first_answer_needs_no_other_library(tmp_path):
    code = "import sys, combdb; r = combdb.connect().sql('SELECT 1'); print(r.fetchall(), 'pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"[(1,)] False\n"
    assert list(tmp_path.iterdir()) == []


def test_a_view_keeps_its_files_when_the_folder_changes(warehouse, tmp_path, monkeypatch):
    (tmp_path / "it's.csv").write_text("n\n1\n")
    monkeypatch.chdir(tmp_path)
    warehouse.sql('CREATE VIEW v AS SELECT * FROM "it\'s.csv"')
    monkeypatch.chdir("/")
    assert warehouse.sql("SELECT n FROM v").fetchall() == [(1,)]


@pytest.mark.parametrize("turn", range(2))
def test_each_test_has_a_fresh_warehouse(warehouse, turn):
    assert warehouse.sql("CREATE TABLE t (n INT); SHOW TABLES").fetchall() == [("t",)]
