# Words for cases/sync.cases.

# on_both: runs the function `scenario` on SQLite and then on PostgreSQL, each time in a copy of the case's files. The
# datastore is `db`, and $P is what stands before a table's name in the catalog.
on_both() {
  local files=$PWD
  . "$REPOSITORY/tests/servers/postgres.sh"
  cp --recursive "$files" ../sqlite
  cd ../sqlite
  on_sqlite
  scenario
  cd "$files"
  echo "== on PostgreSQL" >&2
  on_postgres
  scenario
}

on_sqlite() {
  P=
  lines thalweg.yaml 'project: p' 'datastores: {db: {type: sqlite, path: local.db}}'
  sql() { db "$1"; }
  rows() { holds "$@"; }
  # SQLite changes no type, so the column is made anew, as the last one.
  retype() { db "alter table $1 add column retyped $3; update $1 set retyped = $2; alter table $1 drop column $2; alter table $1 rename column retyped to $2"; }
}

on_postgres() {
  P=public.
  lines thalweg.yaml 'project: p' 'datastores: {db: {type: postgres, url: "${env:DATABASE}"}}'
  sql() { pg "$1"; }
  rows() { pg_holds "$@"; }
  retype() { pg "alter table $1 alter column $2 type $3"; }
}

currencies() { sql "create table currency (code text primary key, name text); insert into currency values ('EUR', 'Euro')"; }

# over STEP...: writes a flow.yaml that takes the currencies through these steps to out.csv.
over() { SOURCES='{input: {datastore: db, object: currency}}' flow "$@"; }

# repaired: each FILE.after is what FILE has become.
repaired() {
  local wanted
  for wanted in *.after; do diff --unified "$wanted" "${wanted%.after}"; done
}

# remember, untouched: no definition has changed in between.
definitions() { find . -name '*.yaml' -o -name '*.staged' | sort | xargs md5sum; }
remember() { definitions >.remembered; }
untouched() { definitions | diff --unified .remembered -; }

# answering STATUS PROMPT ANSWER... -- ARGUMENT...: as `exits`, on a terminal.
answering() {
  local status=0 words=("${@:2}") at=0
  while [[ ${words[at]} != -- ]]; do at=$((at + 1)); done
  python3 -B "$REPOSITORY/tests/terminal.py" "${words[@]:0:at+1}" "$THALWEG" "${words[@]:at+1}" >.stdout 2>.stderr || status=$?
  ((status == $1)) || stop "$(printed)" "it ended with $status instead of $1"
}
