# Words for loads that meet a fault of the outside world. A target is the keys that name it, such as `file: t/out.csv`.
LOCAL_TARGETS=(
  'file: t/out.csv'
  'file: t/out.csv, mode: append'
  'file: t/out.parquet, mode: upsert, key: [n]'
  'file: t/out.xlsx'
  'file: t/out.xml.gz'
  'file: t/parts, format: {type: arrow}, partition_by: [half]'
  'datastore: sqlite, object: rows, create: true, mode: mirror, key: [n]'
  'datastore: odbc, object: rows, create: true, mode: replace'
  'datastore: delta, object: rows, create: true'
)
DATASTORES='sqlite: {type: sqlite, path: t/local.db}, odbc: {type: odbc, connection: "Driver=SQLite3;Database=t/odbc.db"},
  delta: {type: delta, path: t/lake}, pg: {type: postgres, url: "${env:DATABASE}"}'

# aim TARGET: loads two rows into it, and writes a flow.yaml that would load $ROWS rows of in.csv after those of more.csv.
aim() {
  rm -rf catalog more.csv
  cat >flow.yaml <<YAML
flow: load
datastores: {$DATASTORES}
sources:
  input: {file: in.csv, schema: {n: int}}
  more: {file: more.csv, schema: {n: int}}
transforms:
  - {union: both, from: [more, input]}
  - {query: q, select: [n, half: n % 2, noise: md5(cast(n as text))]}
  - {target: output, $1}
YAML
  local place=${1%%, mode*}
  place=${place%%, create*}
  printf '%s\n' 'flow: look' "datastores: {$DATASTORES}" "sources: {input: {${place%%, partition_by*}}}" \
    'transforms: [{query: q, select: [n], order_by: [n]}, {target: output, file: out.csv}]' >look.yaml
  lines more.csv n 1
  lines in.csv n 2
  ok run flow.yaml
  { echo n; seq 3 "${ROWS:-12000}"; } >in.csv
}

# is_as_it_was: the target has its two rows, and no others.
is_as_it_was() {
  ok run look.yaml
  gives n 1 2
}

# on_a_small_disk FUNCTION: calls it with each local target, while t is an empty file system of 160 KiB.
on_a_small_disk() {
  mkdir t
  unshare --map-root-user --mount bash -c ". \"\$REPOSITORY/tests/words.sh\"; . \"\$REPOSITORY/tests/faults.sh\"; $(declare -f "$1")
    for target in \"\${LOCAL_TARGETS[@]}\"; do
      echo \"-- \$target\"
      mount --types tmpfs --options size=160k none t
      aim \"\$target\"
      $1
      umount t
    done"
}

# while_the_source_changes: a run during which in.csv grows must fail. Sources are opened in order, so the pipe tells when.
while_the_source_changes() {
  rm more.csv
  mkfifo more.csv
  { echo 0 >>in.csv && printf 'n\n-1\n'; } >more.csv &
  exits 1 run flow.yaml
  says 'in.csv changed'
}

# with_a_small_server_disk SIZE FUNCTION SERVER: calls it while a server of its own runs, and `disk` is an empty file system.
# The inner namespace gives up root, as PostgreSQL demands.
with_a_small_server_disk() {
  mkdir disk
  unshare --map-root-user --mount bash -ec 'mount --types tmpfs --options "size=$0" none disk
    exec unshare --map-user=nobody --map-group=65534 "$@"' "$1" python3 "$REPOSITORY/tests/servers/$3" \
    bash -c ". \"\$REPOSITORY/tests/words.sh\"; . \"\$REPOSITORY/tests/faults.sh\"; $(declare -f "$2"); $2"
}

# fill_the_disk: until disk/ballast is removed.
fill_the_disk() { ! cat /dev/zero >disk/ballast 2>/dev/null; }
