# Words for cases/delta.cases. The table is `t` in the datastore `lake`, whose path is $LAKE.

# with_lake SOURCE STEP...: writes a flow.yaml.
with_lake() {
  printf '%s\n' 'flow: delta' "datastores: {lake: {type: delta, path: '${LAKE:-lake}'}}" "sources: {input: {$1}}" \
    "${REJECTS:+rejects: {file: rejects.jsonl\}}" 'transforms:' >flow.yaml
  printf '  - %s\n' "${@:2}" >>flow.yaml
}

# into KEYS: writes a flow.yaml that loads the table from in.csv, or from the source $FROM.
into() { with_lake "${FROM:-file: in.csv}" "{target: output, datastore: lake, object: t, $1}"; }

# extracting STEP...: writes a flow.yaml that takes the table through these steps to out.csv.
extracting() { with_lake 'datastore: lake, object: t' "$@" '{target: output, file: out.csv}'; }

# has LINE...: the table has these rows, in this order.
has() {
  extracting
  ok run flow.yaml
  gives "$@"
}

# peer: runs standard input as Python, with deltalake at hand. `rows()` reads the table through both of its readers.
peer() {
  python3 -W ignore::DeprecationWarning -c '
import json, os, sys
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path
import pyarrow as pa, pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

def table() -> DeltaTable:
    return DeltaTable("lake/t")

def write(columns: object, **options: object) -> None:
    write_deltalake("lake/t", pa.table(columns), **options)

def rows(where: str = "true") -> list[dict[str, object]]:
    found = pa.table(QueryBuilder().register("t", table()).execute(f"select * from t where {where} order by id").read_all())
    assert where != "true" or repr(found.to_pylist()) == repr(table().to_pyarrow_table().sort_by("id").to_pylist())
    return found.to_pylist()

def edit_log(old: str, new: str, version: int = 0) -> None:
    entry = Path(f"lake/t/_delta_log/{version:020}.json")
    assert old in entry.read_text(), entry.read_text()
    entry.write_text(entry.read_text().replace(old, new))

exec(sys.stdin.read())
sys.stdout.flush()
os._exit(0)'
}
