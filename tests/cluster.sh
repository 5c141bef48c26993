# Words for a cluster of real processes on loopback. They end with the case.

unset THALWEG_CLUSTER_KEY
export XDG_CONFIG_HOME=$PWD/.config
members=()
trap 'kill -KILL "${members[@]}" "${servers[@]}" 2>/dev/null || true' EXIT
servers=()

# eventually COMMAND...
eventually() {
  local tries
  for ((tries = 0; tries < 1200; tries++)); do
    if "$@" 2>/dev/null; then return; fi
    sleep 0.05
  done
  stop "$(tail -n 20 ./*.log)" "never happened: $*"
}

is_gone() { [[ ! -e /proc/$1/fd/1 ]]; }

# member NAME ARGUMENT...: starts `thalweg cluster ARGUMENT...` in a folder of its own, with NAME.log as its output.
member() {
  mkdir -p ".$1"
  TMPDIR=$PWD/.$1 env --chdir=".$1" "$THALWEG" cluster "${@:2}" >"$1.log" 2>&1 &
  members+=($!)
  disown
  eventually grep --quiet '^Listening on' "$1.log"
}

# scheduler ARGUMENT...: its address is $CLUSTER.
scheduler() {
  member scheduler scheduler --port 0 "$@"
  CLUSTER=$(sed --quiet 's/^Listening on //p' scheduler.log)
}

# executor NAME ARGUMENT...
executor() { member "$1" executor --scheduler "$CLUSTER" --threads 2 "${@:2}"; }

# cluster ARGUMENT...: a scheduler with these arguments, and the executors `one` and `two`. Their ids are in $members.
cluster() {
  scheduler "$@"
  executor one
  executor two
}

# How many shares the executors have begun.
begun() { cat one.log two.log | grep --count ' began ' || true; }

# alike FILE ARGUMENT...: flow.yaml gives the same FILE, counts and rejects on the cluster as without, and uses the cluster.
# $ORDER may be `sort`, for rows in no particular order. It leaves the cluster's report in .stdout.
alike() {
  local way before
  before=$(begun)
  for way in local cluster; do
    rm -rf "$1" rejects.jsonl
    if [[ $way == local ]]; then ok run flow.yaml --json "${@:2}"; else ok run flow.yaml --json "${@:2}" --cluster "$CLUSTER"; fi
    python3 -c '
import json, os
def counts(value):
    if isinstance(value, dict):
        return {key: counts(part) for key, part in value.items() if key.startswith("rows_") or isinstance(part, (dict, list))}
    return [counts(part) for part in value] if isinstance(value, list) else value
print(json.dumps(counts(json.load(open(".stdout"))), indent=1))
if os.path.exists("rejects.jsonl"):
    print(*sorted(json.dumps({**json.loads(line), "run": ""}) for line in open("rejects.jsonl")), sep="\n")' >".$way.counts"
    if [[ $1 == *.csv || $1 == *.json* || $1 == *.xml || $1 == *.txt ]]; then
      gzip --decompress --force <"$1" | ${ORDER:-cat} >".$way.rows"
    else
      printf '%s\n' 'flow: back' "sources: {back: {file: $1}}" 'transforms: [{target: rows, file: "-", format: {type: jsonl}}]' >.back.yaml
      "$THALWEG" run .back.yaml 2>/dev/null | ${ORDER:-cat} >".$way.rows"
    fi
  done
  diff --unified .local.counts .cluster.counts || stop "$(cat flow.yaml)"
  [[ -s .local.rows ]] && cmp .local.rows .cluster.rows || stop "$(cat flow.yaml)"
  (($(begun) > before)) || stop "$(cat flow.yaml)" "no executor had a share"
}

# fails_alike STATUS: flow.yaml fails on the cluster in the same words as without.
fails_alike() {
  exits "$1" run flow.yaml
  mv .stderr .local.error
  exits "$1" run flow.yaml --cluster "$CLUSTER"
  complains .local.error
}

# placed NAME=PLACE...: where `explain` says that these sources and steps of flow.yaml run.
placed() {
  ok explain flow.yaml --cluster "$CLUSTER" --json
  python3 -c '
import json, sys
places = [step["name"] + "=" + step["runs_on"] for step in json.load(open(".stdout"))["cluster"]]
sys.exit(None if set(sys.argv[1:]) <= set(places) else f"{places}")' "$@" || stop "$(cat flow.yaml)"
}

# table PATH ROWS HEADER EXPRESSION: writes a file whose lines a Python expression makes from `n`.
table() { python3 -c 'import sys; line = eval("lambda n: " + sys.argv[3]); print(sys.argv[2], *map(line, range(int(sys.argv[1]))), sep="\n")' "${@:2}" >"$1"; }
