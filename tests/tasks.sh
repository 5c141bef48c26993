# Words for the cases about tasks.
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY

# task STEP...: writes a task.yaml with these steps, the variables of $VARIABLES, and the schedule of $SCHEDULE.
task() {
  printf '%s\n' 'task: job' "variables: {${VARIABLES-}}" ${SCHEDULE:+"schedule: {$SCHEDULE}"} 'steps:' >task.yaml
  printf '  - %s\n' "$@" >>task.yaml
}

# script LINE...: writes a task.yaml of one script, which starts on line 5.
script() { task "script: |$(printf '\n      %s' "$@")"; }

# shows LINE...: the scripts of the last command printed exactly these lines.
shows() { printf '%s\n' "$@" | diff --unified - .stdout; }

# appending NAME EXPRESSION [SOURCE]: writes NAME.yaml, which adds a line with this value to out.csv for each row of
# SOURCE, by default a file of one row.
appending() {
  lines one.csv n 1
  printf '%s\n' "flow: $1" "sources: {input: {file: \"${3:-one.csv}\", schema: {n: int}}}" 'transforms:' \
    '  - query: q' '    select:' "      - v: \"'' || $2\"" "  - {target: t, ${TARGET:-file: out.csv}, mode: append}" >"$1.yaml"
}

# until_it COMMAND...: waits for a condition.
until_it() {
  local tries
  for ((tries = 0; tries < 1200; tries++)); do
    if "$@"; then return; fi
    sleep 0.05
  done
  stop "never came true: $*"
}

# in_background ARGUMENT...: starts thalweg, whose process is $RUNNING until the case ends.
in_background() {
  "$THALWEG" "$@" >background.log 2>&1 &
  RUNNING=$!
  servers+=("$RUNNING")
  trap 'kill "${servers[@]}" 2>/dev/null || true' EXIT
}

with_sqlite() { lines thalweg.yaml 'project: p' 'datastores: {db: {type: sqlite, path: local.db}}'; }

# underlined SPOT: the last command's first diagnostic underlines exactly this.
underlined() {
  python3 -c '
import re, sys
line, marks = re.search(r"(.*)\n( *\|[^^\n]*\^+)", open(".stderr", encoding="utf-8").read()).groups()
sys.exit(line[marks.index("^") : len(marks)] != sys.argv[1])' "$1" || stop "$(printed)" "not underlined above: $1"
}
