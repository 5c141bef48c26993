"""Rows in and out through the Arrow PyCapsule interface."""

import gc
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import thalweg
from flows import endless, flow, numbers, reader, select

ROWS = [
    {
        "id": 1,
        "name": "a name of more than twelve bytes",
        "amount": Decimal("1.10"),
        "share": 0.5,
        "day": date(2024, 2, 29),
        "clock": time(23, 59, 59, 1),
        "seen": datetime(2024, 1, 1, 12, 0, 0, 1, UTC),
        "open": True,
        "bytes": b"\0\xff",
        "tags": ["x", None],
        "place": {"zip": "00501"},
    },
]
ROWS += [dict.fromkeys(ROWS[0]) | {"id": 2}]
TABLE = pa.Table.from_pylist(ROWS)

PRODUCERS = {
    "table": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "reader": lambda table: table.to_reader(1),
    "polars": pl.DataFrame,
    "pandas": lambda table: table.to_pandas(),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
}
CONSUMERS = {
    "pyarrow": pa.table,
    "polars": lambda rows: pl.DataFrame(rows).to_arrow(),
    "pandas": lambda rows: pa.table(pd.DataFrame.from_arrow(rows)),
    "duckdb": lambda rows: pa.table(duckdb.connect().sql("from rows")),
}


@pytest.mark.parametrize("producer", PRODUCERS)
def test_each_library_hands_in_its_values(producer):
    report = thalweg.run(flow(), inputs={"a": PRODUCERS[producer](TABLE)})
    assert pa.table(report.output).to_pylist() == ROWS


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_each_library_takes_an_output_a_stream_and_a_preview(consumer):
    output = thalweg.run(flow(), inputs={"a": TABLE}).output
    stream, preview = thalweg.stream(flow(), inputs={"a": TABLE}), thalweg.preview(flow(), inputs={"a": TABLE})
    for rows in [output, output, stream, preview]:
        assert CONSUMERS[consumer](rows).to_pylist() == ROWS
    assert stream.report().rows_loaded == 2


def test_the_libraries_own_types_are_read():
    frame = pl.DataFrame(
        {"kind": ["x", "y"], "none": [None, None], "nones": [[None], []], "small": [1, 2], "pair": [[1, 2], [3, 4]]}
    )
    frame = frame.cast({"kind": pl.Categorical, "small": pl.UInt8, "pair": pl.Array(pl.Int8, 2)})
    assert pl.DataFrame(thalweg.run(flow(), inputs={"a": frame}).output).rows() == frame.rows()
    assert pl.DataFrame(thalweg.run(flow(), inputs={"a": frame[1:]}).output).rows() == frame[1:].rows()
    frame = pd.DataFrame(
        {"kind": pd.Categorical(["x", None]), "n": pd.array([None, 2], "Int8"), "v": [float("nan"), 1]}
    )
    assert pl.DataFrame(thalweg.run(flow(), inputs={"a": frame}).output).rows() == [("x", None, None), (None, 2, 1.0)]


def test_no_value_is_copied_on_the_way():
    table = numbers(300_000).append_column("text", pa.repeat("more than twelve bytes", 300_000))
    for given in [table, pl.DataFrame(table), table.to_pandas()]:
        before = pa.table(given)
        after = pa.table(thalweg.run(flow(), inputs={"a": given}).output)
        for column, buffer in [("n", 1), ("text", 2)]:
            old, new = (rows[column].chunk(0).buffers()[buffer] for rows in (before, after))
            assert old.address == new.address, (type(given), column)


def test_buffers_are_given_back():
    gc.collect()
    held = pa.total_allocated_bytes()
    prepared = thalweg.Flow(flow())
    output = prepared.run(inputs={"a": numbers(1_000_000)}).output
    assert pa.total_allocated_bytes() >= held + 8_000_000
    del output, prepared
    assert pa.total_allocated_bytes() == held


def test_two_relations_of_one_connection_are_both_read_whole():
    connection = duckdb.connect()
    inputs = {name: connection.sql("select range as n from range(2500000)") for name in "ab"}
    both = flow({"union": "u", "from": ["a", "b"]}, select(rows="count(*)"), sources={n: {"input": n} for n in "ab"})
    assert pa.table(thalweg.run(both, inputs=inputs).output).to_pylist() == [{"rows": 5_000_000}]


def test_a_stream_goes_from_duckdb_back_to_the_same_connection():
    connection = duckdb.connect()
    rows = thalweg.stream(flow(), inputs={"a": connection.sql("select range as n from range(2500000)")})
    assert connection.sql("select count(*) from rows").fetchall() == [(2_500_000,)]
    assert rows.report().rows_loaded == 2_500_000


def test_a_reader_that_may_lack_rows_is_refused():
    rows = numbers(3).to_reader(1)
    thalweg.preview(flow(), rows=1, inputs={"a": rows})
    with pytest.raises(ValueError, match="handed in before"):
        thalweg.run(flow(), inputs={"a": rows})


def test_a_check_does_not_use_up_a_reader():
    for rows in [reader(iter(numbers(3).to_batches())), duckdb.connect().sql("from range(3)")]:
        assert thalweg.check(flow(), inputs={"a": rows}) == []
        assert len(thalweg.run(flow(), inputs={"a": rows}).output) == 3


def test_a_generator_that_fails_loads_nothing(tmp_path):
    def batches():
        yield from numbers(200_000).to_batches()
        raise OSError("the line is down")

    with pytest.raises(thalweg.RunError, match="(?s)cannot read input a.*the line is down"):
        thalweg.run(flow(target={"file": "out/a.csv"}), inputs={"a": reader(batches())})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_no_library_takes_a_failed_stream_for_a_whole_one(consumer):
    batches = reader(iter(numbers(1_100_000).to_batches(10_000)))
    stream = thalweg.stream(flow(select(n="cast(n * 2000 as int)")), inputs={"a": batches})
    for _ in range(2):
        with pytest.raises(Exception, match="refused"):
            CONSUMERS[consumer](stream)
    with pytest.raises(thalweg.RunError) as caught:
        stream.report()
    assert caught.value.row.value == "2147484000"


def test_a_stream_is_read_once():
    stream = thalweg.stream(flow(), inputs={"a": numbers(20_000)})
    assert sum(map(len, stream.batches())) == 20_000
    with pytest.raises(Exception, match="only once"):
        pa.table(stream)
    with pytest.raises(ValueError, match="only once"):
        next(stream.batches())


def test_a_stream_that_is_closed_early_does_not_end_quietly():
    with thalweg.stream(flow(), inputs={"a": endless()}) as stream:
        batches = stream.batches()
        assert next(batches).column_names == ["n"]
        assert stream.report() is None
    with pytest.raises(thalweg.CancelledError):
        next(batches)
