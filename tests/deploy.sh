# Words for the cases on deployments and templates. They write into $FOLDER, by default the project itself.
lines thalweg.yaml 'project: shop'

# constant NAME VALUE: a flow that appends one row with this value to NAME.csv.
constant() {
  lines "${FOLDER:-.}/flows/$1.yaml" "flow: $1" 'sources: {one: {rows: 1}}' 'transforms:' \
    '  - target: output' "    map: {value: $2}" '    mode: append' "    file: $1.csv"
}

# nesting NAME INNER: a flow that appends the rows of another to NAME.csv.
nesting() {
  lines "${FOLDER:-.}/flows/$1.yaml" "flow: $1" "sources: {inner: {flow: flows/$2.yaml}}" \
    "transforms: [{target: output, file: $1.csv, mode: append}]"
}

# task NAME FLOW...: a task with one window.
task() {
  local flow file=${FOLDER:-.}/tasks/$1.yaml
  lines "$file" "task: $1" 'schedule: {every: 1d, start: 2024-01-01, end: 2024-01-02}' 'steps:'
  for flow in "${@:2}"; do echo "  - flow: flows/$flow.yaml" >>"$file"; done
}

# due: the scheduler forgets which windows it has run.
due() { if [[ -d .thalweg ]]; then find .thalweg -mindepth 1 -maxdepth 1 ! -name 'deployments.db*' -exec rm -r {} +; fi; }

# next_window TASK: the scheduler runs it once more.
next_window() {
  due
  ok schedule "tasks/$1.yaml" --once
}

# loaded NAME VALUE...: what a flow has appended so far.
loaded() { printf '%s\n' value "${@:2}" | diff --unified - <(sed 's/.*,//' "$1.csv"); }

# version NUMBER: starts a version of the template in kit/ as a copy of the one before. Its folder is $KIT.
version() {
  if [[ -n ${KIT-} ]]; then cp -r "$KIT" "kit/$1"; fi
  KIT=kit/$1
  lines "$KIT/template.yaml" 'template: kit' "version: $1"
}

# in_template WORD ARGUMENT...: one of the words above, for that version.
in_template() { FOLDER=$KIT "$@"; }
