"""Flows and inputs for the tests."""

import itertools

import pyarrow as pa


def flow(*steps, sources=None, target=None, **keys):
    """From the input `a` through these steps to an output, unless the keys say otherwise."""
    target = {"target": "result", **(target or {"output": "result"})}
    return {"flow": "test", "sources": sources or {"a": {"input": "a"}}, "transforms": [*steps, target], **keys}


def select(**columns):
    return {"query": "q", "select": [{name: value} for name, value in columns.items()]}


def numbers(count):
    return pa.table({"n": pa.arange(0, count)})


def reader(batches):
    return pa.RecordBatchReader.from_batches(numbers(0).schema, batches)


def endless():
    return reader(itertools.repeat(numbers(10_000).to_batches()[0]))
