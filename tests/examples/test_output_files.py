"""How the examples write their results."""

import os
import signal
import subprocess

import pytest


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(run_example, tmp_path, mode):
    dump = tmp_path / "out.dump"
    dump.write_text("earlier")
    dump.chmod(mode)
    run_example("lj", "--lattice", 3, "--steps", 0, "--dump", dump)
    assert dump.read_text().startswith("ITEM:")
    assert dump.stat().st_mode & 0o777 == mode


def test_a_table_that_cannot_be_printed_is_an_error(run_example):
    full = ["sh", "-c", '"$@" >/dev/full', "sh"]
    result = run_example("lj", "--lattice", 3, "--steps", 0, launcher=full, status=1)
    assert "cannot write to standard output" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_file_and_no_draft(build, tmp_path, number):
    (tmp_path / "out.dump").write_text("earlier")
    options = ["--lattice", "3", "--steps", "100000000", "--thermo", "1", "--dump", "out.dump"]
    with subprocess.Popen(
        [build / "bin/softwarp", "run", build / "examples/lj", *options],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a background job ignores some
    ) as process:
        try:
            process.stdout.readline()
            assert len(os.listdir(tmp_path)) == 2
            process.send_signal(number)
            assert process.wait(60) == -number
        finally:
            process.kill()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
