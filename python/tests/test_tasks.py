"""Tasks."""

import json
import os
from pathlib import Path

import pytest
import thalweg
from flows import flow, numbers, select

TASK = """\
task: nightly
variables: {MORE: {type: int}}
steps:
  - script: |
      $MORE = $MORE + 1;
      print('adding ' || $MORE);
  - flow: first.yaml
  - flow: second.yaml
"""


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    Path("task.yaml").write_text(TASK)
    first = flow(select(n="n + $MORE"), target={"file": "first.csv", "mode": "append"})
    second = flow(sources={"b": {"file": "b.csv", "schema": {"n": "int"}}}, target={"file": "second.csv"})
    Path("first.yaml").write_text(json.dumps(first))
    Path("second.yaml").write_text(json.dumps(second))
    Path("b.csv").write_text("n\n5\n")


def test_a_task_runs_its_flows_with_the_callers_values_and_rows():
    events, before = [], os.listdir()
    settings = {"variables": {"MORE": 9}, "inputs": {"a": numbers(2)}}
    assert thalweg.check("task.yaml", **settings) == []
    report = thalweg.run("task.yaml", **settings, on_event=events.append)
    assert (report.task, report.rows_loaded, report.variables) == ("nightly", 3, {"MORE": "10"})
    assert [each.target for each in report.flows] == ["first.csv", "second.csv"]
    assert Path("first.csv").read_text() == "n\n10\n11\n"
    assert "adding 10" in [event.get("event", event).get("line") for event in events]
    assert set(os.listdir()) - set(before) == {"first.csv", "second.csv"}


def test_a_failed_task_carries_its_cause_and_can_be_resumed():
    Path("b.csv").write_text("n\nfive\n")
    task, inputs = thalweg.Task("task.yaml"), {"a": numbers(1)}
    with pytest.raises(thalweg.RunError) as caught:
        task.run(resumable=True, variables={"MORE": 0}, inputs=inputs)
    assert (caught.value.row.value, caught.value.report.can_resume) == ("five", True)
    Path("b.csv").write_text("n\n5\n")
    assert len(task.resume(inputs=inputs).flows) == 1
    assert (Path("first.csv").read_text(), Path("second.csv").read_text()) == ("n\n1\n", "n\n5\n")


def test_an_input_that_no_flow_of_the_task_names_is_a_mistake():
    with pytest.raises(thalweg.MistakeError, match="`input: c`"):
        thalweg.run("task.yaml", variables={"MORE": 0}, inputs={"a": numbers(1), "c": numbers(1)})
    assert not Path("first.csv").exists()


def test_a_task_is_no_flow():
    with pytest.raises(TypeError, match="is a task"):
        thalweg.preview("task.yaml")


def test_a_task_gives_its_outputs_also_when_it_fails():
    Path("first.yaml").write_text(json.dumps(flow(target={"output": "first"})))
    source = {"b": {"file": "b.csv", "schema": {"n": "int"}}}
    Path("second.yaml").write_text(json.dumps(flow(sources=source, target={"output": "second"})))
    Path("inner.yaml").write_text("task: inner\nsteps: [{flow: second.yaml}]")
    task = thalweg.Task({"task": "t", "steps": [{"flow": "first.yaml"}] * 2 + [{"workflow": "inner.yaml"}]})
    outputs = task.run(inputs={"a": numbers(2)}).outputs
    assert {name: len(rows) for name, rows in outputs.items()} == {"first": 4, "second": 1}
    Path("b.csv").write_text("n\nfive\n")
    with pytest.raises(thalweg.RunError) as caught:
        task.run(inputs={"a": numbers(2)})
    assert len(caught.value.report.output) == 4


def test_a_message_speaks_of_variables_and_not_of_the_command():
    for variables in [{}, {"MORE": "x"}, {"LESS": 1, "MORE": 1}]:
        with pytest.raises(thalweg.MistakeError, match="variables") as caught:
            thalweg.run("task.yaml", variables=variables, inputs={"a": numbers(1)})
        assert "--set" not in str(caught.value)
