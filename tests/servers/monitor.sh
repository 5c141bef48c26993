# Words for the cases on the history and the monitor.
unset THALWEG_TOKEN http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait' EXIT

# in_background ARGUMENT...: runs the command until the case ends. Its process is $!.
in_background() {
  "$THALWEG" "$@" >>background.log 2>&1 &
  started+=($!)
}

# monitoring ARGUMENT...: runs `serve` on a free port until the case ends. Its address is $URL, and its process $SERVER.
monitoring() {
  local pipe
  exec {pipe}< <(exec "$THALWEG" serve --listen 0 "$@" 2>>serve.log)
  SERVER=$!
  started+=($!)
  read -r -u "$pipe" URL || stop "$(cat serve.log)"
  export URL
}

# eventually WORD...: these words come to hold within two minutes.
eventually() {
  local deadline=$((SECONDS + 120))
  until ("$@") >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { "$@" && return; stop "never came to hold: $*"; }
    sleep 0.1
  done
}

# replies STATUS PATH CURL_OPTION...: the reply is kept for `says` and `reports`, with its headers in .stderr.
replies() {
  local status
  status=$(curl --silent --globoff --output .stdout --dump-header .stderr --write-out '%{http_code}' "${@:3}" "$URL$2") || true
  [[ $status == "$1" ]] || stop "$(printed)" "$2 gave $status instead of $1"
}

# run_has RUN PATH VALUE: as `reports`, on that run's JSON.
run_has() { ok runs "$1" --json && reports "$2" "$3"; }

# is_under_way RUN: it has read some rows.
is_under_way() { run_has "$1" status running && ! (reports rows_read 0); }

# endless: writes endless.yaml, a flow that reads for hours and loads nothing.
endless() {
  cat >endless.yaml <<YAML
flow: endless
sources: {numbers: {rows: 1000000000000}}
transforms:
  - {query: none, where: n < 0}
  - {target: output, file: endless.csv}
YAML
}

# never_kept TEXT...: none is in any file of the history.
never_kept() {
  local text
  for text in "$@"; do ! grep --recursive --text --fixed-strings --files-with-matches -- "$text" .thalweg/history || stop "kept: $text"; done
}

# browsing: standard input is a script for tests/browser.js.
browsing() { node "$REPOSITORY/tests/browser.js"; }
