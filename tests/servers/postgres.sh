# Words for the cases that need PostgreSQL. Each case gets a database of its own, at $DATABASE.
: "${TEST_POSTGRES:?run this through scripts/test, which starts PostgreSQL}"
# For names in the whole server. A long run uses a process id twice.
CASE=$$_$RANDOM
export DATABASE=$TEST_POSTGRES/case_$CASE HOME=$PWD
# It sorts text as a dictionary does, and keeps the time of a far zone.
psql "$TEST_POSTGRES/postgres" --quiet --set ON_ERROR_STOP=1 \
  --command "create database case_$CASE template template0 locale_provider icu icu_locale 'en'" \
  --command "alter database case_$CASE set timezone = 'Pacific/Kiritimati'" \
  --command "alter database case_$CASE set datestyle = 'German'"

# pg SQL: prints the rows, with commas between the values.
pg() { PGDATESTYLE=ISO PGTZ=UTC psql "$DATABASE" --quiet --set ON_ERROR_STOP=1 -At --field-separator , --pset null=NULL --command "$1"; }

# pg_holds QUERY ROW...
pg_holds() {
  pg "$1" >.rows
  if (($# > 1)); then printf '%s\n' "${@:2}"; fi | diff --unified - .rows
}

# pg_flow SOURCE STEP...: writes a flow.yaml with the source `input`, in which the database is `db`.
pg_flow() {
  printf '%s\n' 'flow: f' 'datastores: {db: {type: postgres, url: "${env:DATABASE}"}}' "sources: {input: $1}" 'transforms:' >flow.yaml
  printf '  - %s\n' "${@:2}" >>flow.yaml
}

# with_slots: the server has few slots for all cases, so this database's go when the case ends.
with_slots() {
  trap 'pg "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()" >/dev/null || true' EXIT
}

# following [TABLE [CHANGES]]: writes a flow.yaml that keeps the table `copy`, made alike, equal to a table by its log.
following() {
  with_slots
  FOLLOWED=${1:-t}
  pg "create table if not exists copy (like $FOLLOWED)" 2>/dev/null
  pg_flow "{datastore: db, object: $FOLLOWED, changes: {by: log${2:+, $2}}}" '{target: t, datastore: db, object: copy, mode: upsert, key: [id]}'
}

# in_step: a run succeeds, and `copy` then equals the table.
in_step() {
  ok run flow.yaml --json
  pg_holds "(select 'missing', x::text from $FOLLOWED x except all select 'missing', x::text from copy x) union all
            (select 'extra', x::text from copy x except all select 'extra', x::text from $FOLLOWED x)"
}

# slots COUNT: this database has so many, once the server has noticed who has gone.
slots() { eventually "select count(*) = $1 from pg_replication_slots where database = current_database()"; }

# eventually CONDITION
eventually() {
  local tries
  for tries in {1..600}; do [[ $(pg "$1") == t ]] && return || sleep 0.05; done
  stop "never true: $1"
}
