# Words for the cases that need an OData service.
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY

# erp SETTING...: makes the service at $URL the datastore `erp`, with three rows to a page.
erp() {
  rm -rf catalog requests.log
  printf '%s\n' 'project: p' 'datastores:' '  erp:' >thalweg.yaml
  printf '    %s\n' 'type: odata' "url: $URL" 'client: "100"' 'user: ann' "password: ${PASSWORD:-hunter2}" \
    "page_size: ${PAGE_SIZE:-3}" "$@" >>thalweg.yaml
}

# simulating ARGUMENT...: our own service.
simulating() {
  serving odata.py "$@"
  erp
}

# mocking METADATA: SAP's mock server, with a document of tests/servers.
mocking() {
  serving sap_mock.js "$REPOSITORY/tests/servers/$1"
  erp
}

# reading SET STEP...: writes a flow.yaml whose source `input` is this entity set.
reading() { SOURCES="{input: {datastore: erp, object: $1}}" flow "${@:2}"; }

# reads_all ROWS: a run gives each of so many made-up orders once, in order.
reads_all() {
  reading Orders '{query: q, select: [Id]}'
  ok run flow.yaml
  gives Id $(seq --format %04g "$1")
}

# stops TEXT...: reading the orders fails with these words, and loads nothing.
stops() {
  rm -f out.csv
  reading Orders
  exits 1 run flow.yaml
  says "$@"
  absent out.csv
}

# selects 'KEYS OF AN ABAP STEP' FILTER ID...: the service is sent this $filter, and just these orders are loaded.
selects() {
  rm -f requests.log
  reading Orders "{abap: a, select: [Id], $1}"
  ok run flow.yaml
  asked "\$filter=$2&"
  gives Id "${@:3}"
}

# asked TEXT...: each is in a request. never_asked: none is.
asked() {
  local text
  for text in "$@"; do grep --quiet --fixed-strings -- "$text" requests.log || stop "$(<requests.log)" "not asked: $text"; done
}
never_asked() {
  local text
  for text in "$@"; do ! grep --fixed-strings -- "$text" requests.log || stop "asked above: $text"; done
}

# sending FILE SET KEY...: writes a flow.yaml that loads a file into an entity set.
sending() {
  printf '%s\n' 'flow: send' "sources: {input: {file: $1}}" "rejects: {file: rejects.jsonl, max: 10}" 'transforms:' \
    '  - target: output' >flow.yaml
  printf '    %s\n' 'datastore: erp' "object: $2" 'unmapped: allow' "${@:3}" >>flow.yaml
}

# changed LINE...: the service has made just these changes.
changed() { printf '%s\n' "$@" | diff --unified - changes.log; }

# Change feeds.

# tracking ARGUMENT...: the delta queue, with the sales 1 to 4, and a flow.yaml that keeps out.csv equal to them.
# $CHANGES has more keys for `changes`.
tracking() {
  rm -rf .thalweg out.csv .out.csv* faults queue.csv
  simulating --odp "$@"
  queued C,1,1,a,10 C,1,2,b,20 C,1,3,c,30 C,1,4,d,40
  printf '%s\n' 'flow: sales' "sources: {input: {datastore: erp, object: EntityOfSales, changes: {by: odp${CHANGES:+, $CHANGES}}}}" \
    'transforms:' '  - {query: q, select: [Id, Customer, Amount]}' \
    '  - {target: output, file: out.csv, mode: upsert, key: [Id]}' >flow.yaml
}

# queued IMAGE...: see odp.py.
queued() { printf '%s\n' "$@" >>queue.csv; }

# sales ROW...: a run succeeds, and leaves these rows.
sales() {
  ok run flow.yaml --json
  gives_unordered Id,Customer,Amount "$@"
}

# halts TEXT...: a run fails with these words, and leaves the target as it was.
halts() {
  local before
  before=$(cat out.csv 2>&1) || true
  exits 1 run flow.yaml
  says "$@"
  [[ $(cat out.csv 2>&1) == "$before" ]] || stop "the target has changed"
}

# as_another PATH: a tracked request of another reader with the same user.
as_another() {
  curl --silent --fail --output /dev/null --user ann:hunter2 --header 'Prefer: odata.track-changes, odata.maxpagesize=99' \
    "$URL/$1?sap-client=100"
}
