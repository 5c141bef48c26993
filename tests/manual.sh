# Words for cases/manual.cases. A KEY is any text that only one snippet of the page holds. Write it in single quotes.
unset THALWEG_TOKEN THALWEG_CLUSTER_KEY XDG_CONFIG_HOME http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
export HOME=$PWD

snippets() { python3 "$REPOSITORY/tests/snippets.py" "$@"; }

# page NAME: the words below take from this page, and each line `<<< KEY` in the case's files becomes that snippet.
page() {
  export PAGE=$1
  snippets fill "$PAGE"
}

# snippet KEY: prints it.
snippet() { snippets show "$PAGE" "$1"; }

# shown KEY: standard input reads as the snippet does.
shown() { snippets compare "$PAGE" "$1"; }

# typed KEY: runs its commands. Where they follow a `$`, they must print what stands below them.
typed() {
  local text line
  text=$(snippet "$1")
  if [[ $text != '$ '* ]]; then
    # `thalweg` itself puts a server in the background, once it is ready.
    eval "${text// & / }"
    return
  fi
  while IFS= read -r line; do
    if [[ $line == '$ '* ]]; then
      echo "$line"
      eval "${line#$ }" </dev/null 2>&1 || grep --quiet '^error' <<<"$text" || echo "(it failed)"
    fi
  done <<<"$text" >.transcript
  shown "$1" <.transcript
}

thalweg() {
  if [[ $1 != serve && $1 != cluster ]]; then
    "$THALWEG" "$@"
    return
  fi
  [[ ${APART-} ]] || stop "a server on a fixed port needs the word \`apart\`"
  local log
  log=$(mktemp -p . .server.XXXX)
  "$THALWEG" "$@" >"$log" 2>&1 &
  until grep --quiet --extended-regexp '^(Listening on|http://)' "$log"; do
    kill -0 $! || stop "$(<"$log")"
    sleep 0.05
  done
  cat "$log"
}

# apart: runs the words on standard input with a network and processes of their own, so that all ports are free.
apart() {
  APART=1 unshare --map-root-user --net --pid --fork --kill-child bash -c '
    . "$REPOSITORY/tests/words.sh"; . "$REPOSITORY/tests/manual.sh"
    PATH=$PATH:/usr/sbin; ip link set lo up
    '"$(cat)"
}

# swap FILE OLD NEW: for what a snippet names and the tests lack, such as a host.
swap() {
  local text
  text=$(<"$1")
  [[ $text == *"$2"* ]] || stop "$1 does not hold $2"
  printf '%s\n' "${text//"$2"/"$3"}" >"$1"
}

# loads FLOW FILE LINE...: a run of it leaves these lines in that file.
loads() {
  ok run "$1"
  printf '%s\n' "${@:3}" | diff --unified - <(as_text "$2")
}

# as_text FILE: its rows as CSV.
as_text() {
  if [[ $1 == *.csv ]]; then
    cat "$1"
  else
    printf '%s\n' 'flow: look' "sources: {it: {file: $1}}" 'transforms: [{target: rows, file: "-"}]' >.look.yaml
    "$THALWEG" run .look.yaml 2>/dev/null
  fi
}

# stepping KEY: writes a flow.yaml that takes in.csv, or the $SOURCES, through the snippet's steps into out.csv.
stepping() {
  {
    printf '%s\n' 'flow: steps' "sources: {${SOURCES:-in: {file: in.csv\}}}" 'transforms:'
    snippet "$1"
    echo '- {target: out, file: out.csv}'
  } >flow.yaml
}
