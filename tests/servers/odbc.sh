# Words for the cases that go through ODBC.

# through postgres|sqlite: $ODBC reaches the database of the word `pg`, or that of the word `db`.
through() {
  export ODBC="Driver=SQLite3;Database=local.db"
  if [[ $1 == postgres ]]; then
    . "$REPOSITORY/tests/servers/postgres.sh"
    [[ $DATABASE =~ ://(.*):(.*)@(.*):(.*)/(.*) ]]
    printf -v ODBC 'Driver=PostgreSQL Unicode;UID=%s;PWD=%s;Server=%s;Port=%s;Database=%s' "${BASH_REMATCH[@]:1}"
  fi
}

# odbc_flow SOURCE STEP...: writes a flow.yaml with the source `input`, in which the database is `db`.
odbc_flow() {
  printf '%s\n' 'flow: f' 'datastores: {db: {type: odbc, connection: "${env:ODBC}"}}' "sources: {input: $1}" \
    'rejects: {file: rejects.jsonl}' 'transforms:' >flow.yaml
  printf '  - %s\n' "${@:2}" >>flow.yaml
}

# extracts TABLE [STEP...]: runs a flow from this table to out.csv.
extracts() {
  odbc_flow "{datastore: db, object: $1}" "${@:2}" '{target: output, file: out.csv}'
  ok run flow.yaml --json
}

# rejected TEXT...: each is in the reject file.
rejected() {
  local phrase
  for phrase in "$@"; do grep --quiet --fixed-strings -- "$phrase" rejects.jsonl || stop "$(cat rejects.jsonl)" "missing: $phrase"; done
}
