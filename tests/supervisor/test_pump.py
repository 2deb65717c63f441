import os

from gen_tests.supervisor.groups.pump import Pump


def test_all_output_is_in_the_log_though_a_child_keeps_the_pipe_open(tmp_path):
    log, errors, (pipe, childs_end) = tmp_path / "log", [], os.pipe()
    pump = Pump(pipe, str(log), lambda: None, errors.append)
    for lines in range(1, 100):
        os.write(childs_end, b"no licence\n")
        pump.catch_up()
        assert log.read_bytes() == b"no licence\n" * lines
    os.close(childs_end)
    pump.await_end()
    pump.catch_up()
    assert not errors
