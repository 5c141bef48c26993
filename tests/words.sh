# The vocabulary of tests/cases. A case fails at the first command that fails.
# $THALWEG is the command under test and $REPOSITORY the checkout.
set -o errexit -o errtrace -o nounset
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

# stop MESSAGE...: fails the case.
stop() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Running. The output is kept in .stdout and .stderr for the words below.

# exits STATUS ARGUMENT...
exits() {
  local status
  "$THALWEG" "${@:2}" >.stdout 2>.stderr && status=0 || status=$?
  ((status == $1)) || stop "$(printed)" "'thalweg ${*:2}' ended with $status instead of $1"
}

# ok ARGUMENT...
ok() { exits 0 "$@"; }

# What the last command printed.

printed() { cat .stdout .stderr; }
mentions() { grep --quiet --text --ignore-case --fixed-strings --regexp="$1" .stdout .stderr; }

# says TEXT...: each is somewhere in it, in any letter case.
says() {
  local phrase
  for phrase in "$@"; do mentions "$phrase" || stop "$(printed)" "missing above: $phrase"; done
}

# never_says TEXT...
never_says() {
  local phrase
  for phrase in "$@"; do ! mentions "$phrase" || stop "$(printed)" "not wanted above: $phrase"; done
}

# complains FILE: standard error is exactly that file.
complains() { diff --unified "$1" .stderr; }

# prints FILE: standard output is exactly that file.
prints() { diff --unified "$1" .stdout; }

# reports PATH VALUE: standard output is JSON with this value at a path such as steps.0.rows_out.
reports() {
  local value
  value=$(python3 -c '
import json, sys
value = json.load(open(".stdout"))
for key in sys.argv[1].split("."):
    value = value[int(key) if isinstance(value, list) else key]
print(value)' "$1")
  [[ $value == "$2" ]] || stop "$(cat .stdout)" "$1 is $value instead of $2"
}

# Files.

# gives LINE...: out.csv has these lines and no others.
gives() { printf '%s\n' "$@" | diff --unified - out.csv; }

# gives_unordered LINE...
gives_unordered() { printf '%s\n' "$@" | LC_ALL=C sort | diff --unified - <(LC_ALL=C sort out.csv); }

# absent PATH
absent() { if [[ -e $1 ]]; then stop "$1 should not exist"; fi; }

# lines PATH LINE...: writes a file, and its folders. A line may hold escapes such as \t and \xFF.
lines() {
  mkdir -p -- "$(dirname -- "$1")"
  printf '%b\n' "${@:2}" >"$1"
}

# copying PATH 'COLUMN: TYPE'...: writes a flow.yaml that copies PATH to out.csv. $FORMAT is the source's format.
copying() {
  local source=("file: \"$1\"") column
  if [[ -n ${FORMAT-} ]]; then source+=("format: $FORMAT"); fi
  if (($# > 1)); then source+=("schema:"); fi
  for column in "${@:2}"; do source+=("  $column"); done
  cat >flow.yaml <<YAML
flow: copy
sources:
  input:
$(printf '    %s\n' "${source[@]}")
transforms:
  - target: output
    file: out.csv
YAML
}

# loading PATH 'KEY: VALUE'...: gives the flow.yaml of `copying` another target, with these keys.
loading() {
  sed --in-place '/^  - target: output$/q' flow.yaml
  printf '    %s\n' "file: \"$1\"" "${@:2}" >>flow.yaml
}

# holds_only FOLDER NAME...: the folder has these entries, hidden ones too, and no others.
holds_only() { printf '%s\n' "${@:2}" | diff --unified - <(LC_ALL=C ls --almost-all "$1"); }

# selecting PATH ENTRY...: writes a flow.yaml that selects these entries from PATH into out.csv.
selecting() {
  cat >flow.yaml <<YAML
flow: select
sources: {input: {file: "$1"}}
transforms:
  - query: q
    select:
$(printf '      - %s\n' "${@:2}")
  - {target: output, file: out.csv}
YAML
}

# Servers.

# serving SCRIPT ARGUMENT...: runs a server of tests/servers until the case ends. Its address is $URL.
serving() {
  local pipe language=python3
  if [[ $1 == *.js ]]; then language=node; fi
  exec {pipe}< <(exec $language "$REPOSITORY/tests/servers/$1" "${@:2}" 2>>server.log)
  servers+=($!)
  trap 'kill "${servers[@]}"' EXIT
  read -r -u "$pipe" URL
}

# SQLite.

# db STATEMENTS: runs them on local.db.
db() { python3 -c 'import sqlite3, sys; sqlite3.connect("local.db").executescript(sys.argv[1])' "$1"; }

# holds QUERY ROW...: on local.db the query gives these rows, with commas between the values.
holds() {
  python3 -c '
import sqlite3, sys
for row in sqlite3.connect("local.db").execute(sys.argv[1]):
    print(*("NULL" if value is None else value for value in row), sep=",")' "$1" >.rows
  if (($# > 1)); then printf '%s\n' "${@:2}"; fi | diff --unified - .rows
}

# Constants.

# evaluates EXPRESSION VALUE
evaluates() {
  ok eval "$1"
  [[ $(<.stdout) == "$2" ]] || stop "$1 is $(<.stdout) instead of $2"
}

# computes: each line of standard input is `EXPRESSION => VALUE`, or `EXPRESSION => exit STATUS: TEXT` for one that fails.
computes() {
  local line wanted
  while IFS= read -r line; do
    wanted=${line##* => }
    if [[ $wanted =~ ^exit\ ([0-9]):\ (.*) ]]; then
      exits "${BASH_REMATCH[1]}" eval "${line% => *}"
      says "${BASH_REMATCH[2]}"
    else
      evaluates "${line% => *}" "$wanted"
    fi
  done
}

# fails EXPRESSION TEXT...: it passes the check, and then fails with these words.
fails() {
  exits 1 eval "$1"
  says "${@:2}"
}

# SQL.

# asking SQL: writes a flow.yaml with this `sql` step. If it names `t`, that is a source of five rows; $N is 2.
asking() {
  lines t.csv k,v a,2 b,5 a,1 b, a,2
  {
    echo 'flow: question'
    echo 'variables: {N: {type: int, default: 2}}'
    if [[ $1 =~ (from |[a-z]\(|, |to )t([^\(a-z]|$) ]]; then echo 'sources: {t: {file: t.csv, schema: {k: text, v: int}}}'; fi
    printf 'transforms:\n  - query: q\n    sql: |\n      %s\n' "${1//$'\n'/$'\n      '}"
    echo '  - {target: output, file: out.csv}'
  } >flow.yaml
}

# answers SQL LINE...
answers() {
  asking "$1"
  ok run flow.yaml
  gives "${@:2}" || stop "the answer to: $1"
}

# underlines SPOT SQL TEXT...: `check` refuses the one line of SQL, marks just this part of it, and says each text.
underlines() {
  asking "$2"
  exits 2 check flow.yaml
  python3 -c '
import re, sys
line, marks = re.search(r"(.*)\n( *\|[^^\n]*\^+)", open(".stderr", encoding="utf-8").read()).groups()
sys.exit(line[marks.index("^") : len(marks)] != sys.argv[1])' "$1" || stop "$(printed)" "not underlined above: $1"
  says "${@:3}"
}

# flow STEP...: writes a flow.yaml with these steps, which loads out.csv. Its sources are $SOURCES, or a.csv and any b.csv.
flow() {
  local files="a: {file: a.csv}" step
  if [[ -e b.csv ]]; then files+=', b: {file: b.csv}'; fi
  files="{$files}"
  printf '%s\n' 'flow: steps' "sources: ${SOURCES:-$files}" 'transforms:' >flow.yaml
  for step in "$@" '{target: output, file: out.csv}'; do printf '  - %s\n' "$step" >>flow.yaml; done
}

# conforms TARGET CHECK...: see tests/conformance/main.py.
conforms() { python3 -B "$REPOSITORY/tests/conformance/main.py" "$@"; }

# Memory.

# spills_alike LIMIT [FILE]: under this limit flow.yaml needs the disk, leaves nothing there, and gives the same
# out.csv and counts as without one. Each run starts from the FILE that is there now.
spills_alike() {
  local out=${2:-out.csv} counts='"rows_[a-z]*": [0-9]*'
  if [[ -e $out ]]; then cp "$out" .before; else rm -f .before; fi
  TMPDIR=/nonexistent exits 1 run flow.yaml --memory "$1" --threads 2
  says TMPDIR
  ok run flow.yaml --json
  grep --only-matching "$counts" .stdout >.counts
  mv "$out" .expected
  if [[ -e .before ]]; then mv .before "$out"; fi
  mkdir -p .spill
  TMPDIR=.spill ok run flow.yaml --json --memory "$1" --threads 2
  cmp .expected "$out"
  grep --only-matching "$counts" .stdout | diff --unified .counts -
  rmdir .spill
}

# Changes.

# survives_kills TARGET CAPTURE...: see tests/conformance/kills.py.
survives_kills() { python3 -B "$REPOSITORY/tests/conformance/kills.py" "$@"; }

# replicating 'SOURCE KEYS' 'CHANGES KEYS' STEP...: writes a flow.yaml whose source `input` has changes. It upserts
# out.csv by `id`, unless $TARGET has other keys. $MORE is one more line of the flow, and `local` is local.db.
replicating() {
  printf '%s\n' 'flow: replicate' "sources: {input: {$1, changes: {$2}}${OTHER:+, $OTHER}}" "${MORE-}" \
    'datastores: {local: {type: sqlite, path: local.db}}' 'transforms:' >flow.yaml
  printf '  - %s\n' "${@:3}" "{target: output, ${TARGET:-file: out.csv, mode: upsert, key: id}}" >>flow.yaml
}

# replicates LINE...: a run leaves these lines in out.csv, in any order.
replicates() {
  ok run flow.yaml --json
  gives_unordered "$@"
}

# stops_at_position TEXT...: a run refuses to go on, with these words and the ways out.
stops_at_position() {
  exits 1 run flow.yaml
  says 'subscriptions reset' 'subscriptions keep' "$@"
}
