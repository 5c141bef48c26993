"""Flows, settings, reports and errors."""

import os
import pickle
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
import thalweg
from flows import flow, numbers, select

TEXT = """\
flow: doubling
sources: {a: {file: a.csv}}
transforms:
  - {query: q, select: [{twice: n * 2}]}
  - {target: result, file: out.csv}
"""


def test_a_flow_is_a_file_a_text_or_a_dict(capfd):
    Path("a.csv").write_text("n\n1\n2\n")
    Path("flow.yaml").write_text(TEXT)
    as_dict = flow(select(twice="n * 2"), sources={"a": {"file": Path("a.csv")}}, target={"file": "out.csv"})
    for origin in ["flow.yaml", Path("flow.yaml"), TEXT, as_dict]:
        report = thalweg.run(origin)
        assert Path("out.csv").read_text() == "twice\n2\n4\n"
        assert (report.status, report.rows_loaded, report.sources["a"].rows_copied) == ("succeeded", 2, 2)
        assert [step.name for step in report.steps] == ["q", "result"]
        assert sorted(os.listdir()) == ["a.csv", "flow.yaml", "out.csv"]
        os.remove("out.csv")
    assert capfd.readouterr() == ("", "")


def test_a_flow_keeps_its_root(tmp_path):
    Path("project").mkdir()
    Path("project/a.csv").write_text("n\n1\n")
    prepared = thalweg.Flow(TEXT, root="project")
    os.chdir("/")
    prepared.run()
    assert (tmp_path / "project/out.csv").exists()


MOMENT = datetime(2024, 3, 1, 1, 2, 3, 4, timezone(timedelta(hours=2)))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("text", "it's ${x}\n"),
        ("text", ""),
        ("boolean", False),
        ("bigint", -(2**63)),
        ("double", 1e-300),
        ("decimal(20,2)", Decimal("1E+17")),
        ("date", date(24, 2, 29)),
        ("time", MOMENT.time()),
        ("timestamp", MOMENT.replace(tzinfo=None)),
        ("timestamptz", MOMENT),
    ],
)
def test_a_variable_keeps_its_value(kind, value):
    echo = flow(select(v="$V"), sources={"a": {"rows": 1}}, variables={"V": {"type": kind}})
    assert pa.table(thalweg.run(echo, variables={"V": value}).output).to_pylist() == [{"v": value}]


@pytest.mark.parametrize(
    ("settings", "kind", "words"),
    [
        ({"variables": {"V": None}}, TypeError, "`V` cannot be a NoneType"),
        ({"variables": {"V": 1.5}}, thalweg.MistakeError, "1.5"),
        ({"variables": {"W": 1}}, thalweg.MistakeError, "no variable `W`"),
        ({"inputs": {"a": [1]}}, TypeError, "has no `__arrow_c_stream__`"),
        ({"inputs": {"a": pa.chunked_array([[1]])}}, thalweg.RunError, "cannot read input a"),
        ({"inputs": numbers(1)}, TypeError, "a dict by name"),
        ({"inputs": {"b": numbers(1)}}, thalweg.MistakeError, "no input `a`"),
        ({"inputs": {"a": numbers(1), "b": numbers(1)}}, thalweg.MistakeError, "no source with `input: b`"),
        ({"input": {}}, TypeError, "no setting `input`"),
        ({"threads": 0}, ValueError, "from 1 to"),
        ({"configuration": "live"}, thalweg.MistakeError, "live"),
    ],
)
def test_a_wrong_setting_is_named(settings, kind, words):
    with pytest.raises(kind, match=words):
        thalweg.run(flow(variables={"V": {"type": "int"}}), **{"inputs": {"a": numbers(1)}} | settings)


def test_mistakes_carry_their_diagnostics():
    Path("a.csv").write_text("n\n1\n")
    Path("flow.yaml").write_text(TEXT.replace("n * 2", "m * 2").replace("file: out.csv", "file: out.csv, mod: append"))
    for call in [thalweg.check, thalweg.run, thalweg.preview]:
        with pytest.raises(thalweg.MistakeError) as caught:
            call("flow.yaml")
        error = pickle.loads(pickle.dumps(caught.value))
        places = [(each.code, Path(each.file).name, each.line, each.column) for each in error.diagnostics]
        assert places == [("T0302", "flow.yaml", 4, 33), ("T0102", "flow.yaml", 5, 37)]
        assert error.diagnostics[1].help == "did you mean `mode`?"
        assert all("^" in str(each) and str(each) in str(error) for each in error.diagnostics)
    with pytest.raises(thalweg.MistakeError, match="cannot read .*missing.yaml"):
        thalweg.run("missing.yaml")


def test_a_check_gives_warnings():
    [warning] = thalweg.check(TEXT.replace("a.csv", "a.csv, schema: {n: int}"))
    assert (warning.severity, warning.code) == ("warning", "T0501")


def test_a_failed_run_carries_its_row_and_its_report():
    narrow = flow(sources={"a": {"input": "a", "schema": {"n": "smallint"}}})
    with pytest.raises(thalweg.RunError) as caught:
        thalweg.run(narrow, inputs={"a": numbers(40_000)})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row.column, error.row.value, error.row.line) == ("n", "32768", 32_769)
    assert (error.report.status, error.report.rows_loaded) == ("failed", 0)


def test_a_preview_writes_nothing():
    chain = flow(select(half="n / 2"), target={"file": "out.csv"})
    preview = thalweg.preview(chain, inputs={"a": numbers(100)}, step="a", rows=2)
    assert (preview.columns, pl.DataFrame(preview).rows()) == ([("n", "bigint")], [(0,), (1,)])
    assert os.listdir() == []


def test_a_keyed_load_reports_its_changes():
    target = {"datastore": "db", "object": "t", "create": True, "mode": "mirror", "key": ["n"]}
    load = thalweg.Flow(flow(target=target, datastores={"db": {"type": "sqlite", "path": "local.db"}}))
    load.run(inputs={"a": numbers(5)})
    report = load.run(inputs={"a": numbers(3)})
    assert (report.rows_deleted, report.rows_unchanged, report.details["rows_deleted"]) == (2, 3, 2)
    assert os.listdir() == ["local.db"]
    with pytest.raises(AttributeError, match="kept no rows"):
        len(report.output)


def test_an_input_can_be_compared_with_its_last_snapshot():
    sources = {"a": {"input": "a", "changes": {"by": "snapshot", "key": ["n"]}}}
    load = thalweg.Flow(flow(sources=sources, target={"file": "out.csv", "mode": "upsert", "key": ["n"]}))
    load.run(inputs={"a": numbers(3).to_reader()})
    report = load.run(inputs={"a": numbers(4).slice(1).to_reader()})
    assert (report.rows_inserted, report.rows_deleted, report.rows_unchanged) == (1, 1, 0)
    assert Path("out.csv").read_text() == "n\n1\n2\n3\n"
    with pytest.raises(thalweg.MistakeError):
        thalweg.run(flow(sources=sources), inputs={"a": numbers(3)})
