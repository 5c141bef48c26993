# Words for the cases that need PostgreSQL. Each case gets a database of its own, at $DATABASE.
: "${TEST_POSTGRES:?run this through scripts/test, which starts PostgreSQL}"
export DATABASE=$TEST_POSTGRES/case_$$ HOME=$PWD
# It sorts text as a dictionary does, and keeps the time of a far zone.
psql "$TEST_POSTGRES/postgres" --quiet --set ON_ERROR_STOP=1 \
  --command "create database case_$$ template template0 locale_provider icu icu_locale 'en'" \
  --command "alter database case_$$ set timezone = 'Pacific/Kiritimati'" \
  --command "alter database case_$$ set datestyle = 'German'"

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
