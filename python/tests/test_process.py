"""Threads, signals, forks, and the command."""

import functools
import http.server
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
import thalweg
from flows import endless, flow, numbers, select

NEVER_DONE = flow({"query": "q", "where": "rand() > 2"}, sources={"a": {"rows": 10**15}}, target={"file": "out.csv"})


def python(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *arguments], **pipes, **options)


def wait_for_staging(process):
    while not any(name.startswith(".out") for name in os.listdir()):
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.02)


def test_other_threads_go_on_during_a_run_and_can_cancel_it():
    started, cancel = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(thalweg.run, NEVER_DONE, cancel=cancel, on_event=lambda _: started.set())
        assert started.wait(60)
        cancel.set()
        assert isinstance(run.exception(60), thalweg.CancelledError)
    assert os.listdir() == []


@pytest.fixture
def served():
    """A flow whose source this process serves."""
    Path("a.csv").write_text("n\n1\n")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=functools.partial(server.serve_forever, 0.01)).start()
        yield thalweg.Flow(flow(sources={"a": {"file": f"http://127.0.0.1:{server.server_port}/a.csv"}}))
        server.shutdown()


def holds_in_a_fork(condition):
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(not condition())
        finally:
            os._exit(9)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def test_a_run_needs_no_gil_while_python_serves_its_source(served):
    assert len(served.run().output) == 1


def test_a_forked_worker_runs_what_its_parent_just_ran(served):
    # Whether a thread that the parent left asleep does harm is a matter of chance.
    for _ in range(20):
        assert len(served.run().output) == 1
        assert holds_in_a_fork(lambda: len(served.run().output) == 1)


def test_a_worker_forked_during_a_run_is_refused(served):
    def is_refused():
        with pytest.raises(thalweg.RunError, match="forked while its parent had a run or a stream under way"):
            served.run()
        with pytest.raises(ValueError, match="belongs to another process"):
            next(batches)
        return True

    with thalweg.stream(flow(), inputs={"a": endless()}) as rows:
        next(batches := rows.batches())
        assert holds_in_a_fork(is_refused)
    assert holds_in_a_fork(lambda: len(served.run().output) == 1)


def test_ctrl_c_cancels_a_run_and_leaves_nothing():
    with python("-c", f"import thalweg; thalweg.run({NEVER_DONE})") as process:
        wait_for_staging(process)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    assert os.listdir() == []


def test_ctrl_c_reaches_a_library_that_waits_for_a_stream():
    waiting = NEVER_DONE | {"transforms": [NEVER_DONE["transforms"][0], {"target": "t", "output": "t"}]}
    tell = "lambda event: event['type'] == 'progress' and print(flush=True)"
    script = f"import pyarrow, thalweg\nwith thalweg.stream({waiting}, on_event={tell}) as rows: pyarrow.table(rows)"
    with python("-c", script) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")


def test_events_arrive_on_the_callers_thread():
    heard = []
    thalweg.run(flow(), inputs={"a": numbers(3)}, on_event=lambda event: heard.append((threading.get_ident(), event)))
    assert {thread for thread, _ in heard} == {threading.get_ident()}
    assert (heard[0][1], heard[-1][1]["report"]["rows_loaded"]) == ({"type": "flow_started", "flow": "test"}, 3)


def test_a_listeners_exception_cancels_the_run():
    with pytest.raises(ZeroDivisionError):
        thalweg.run(flow(target={"file": "out.csv"}), inputs={"a": endless()}, on_event=lambda _: 1 / 0)
    assert os.listdir() == []


def test_eight_threads_run_one_flow_at_once():
    total = thalweg.Flow(flow(select(total="sum(n) + $MORE"), variables={"MORE": {"type": "int"}}))

    def run(number):
        count = 100_000 + number
        output = total.run(inputs={"a": numbers(count)}, variables={"MORE": number}).output
        assert pa.table(output).to_pylist() == [{"total": sum(range(count)) + number}]

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(run, range(32)))) == 32


def test_the_interpreter_ends_cleanly_with_a_stream_open():
    script = "import flows, thalweg; rows = thalweg.stream(flows.flow(), inputs={'a': flows.endless()})"
    with python("-c", script + "; next(rows.batches())", cwd=Path(__file__).parent) as process:
        assert (process.communicate(timeout=60), process.returncode) == (("", ""), 0)


def test_the_command_is_in_the_package():
    for arguments, printed, status in [(["eval", "7 / 2"], "3.5", 0), (["run", "missing.yaml"], "", 2)]:
        with python("-m", "thalweg", *arguments) as process:
            assert (process.communicate()[0][:3], process.returncode) == (printed, status)


def test_ctrl_c_cancels_the_command():
    Path("flow.yaml").write_text(str(NEVER_DONE))
    with python("-m", "thalweg", "run", "flow.yaml") as process:
        wait_for_staging(process)
        process.send_signal(signal.SIGINT)
        complaint = process.communicate(timeout=60)[1]
    assert (process.returncode, "cancelled" in complaint, "Traceback" in complaint) == (1, True, False)


def test_the_stubs_match_the_native_module():
    with python("-m", "mypy.stubtest", "thalweg._thalweg") as process:
        assert process.wait() == 0, process.stdout.read()
