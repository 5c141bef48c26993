# Words for the cases that use rest.py. They see no proxy of whoever runs them.
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY

# shop ARGUMENT...: starts the service, and declares it.
shop() {
  serving rest.py "$@"
  cp "$REPOSITORY/tests/servers/shop.yaml" api.yml
  settings
}

# settings 'KEY: VALUE'...: writes a thalweg.yaml in which the datastore `shop` has these settings too.
settings() {
  printf '%s\n' 'project: web' 'datastores:' '  shop:' >thalweg.yaml
  printf '    %s\n' 'type: rest' "url: $URL" "openapi: ${OPENAPI:-api.yml}" "$@" >>thalweg.yaml
}

# reading OPERATION ['KEY: VALUE, ...']: writes a flow.yaml that gives the ids of an operation's rows in out.csv.
reading() { SOURCES="{a: {datastore: shop, object: $1, ${2-}}}" flow '{query: q, select: [id]}'; }

# sending OPERATION ['KEY: VALUE, ...']: writes a flow.yaml that loads a.csv into an operation.
sending() {
  lines flow.yaml 'flow: send' 'sources: {a: {file: a.csv}}' "transforms: [{target: t, datastore: shop, object: $1, ${2-}}]"
}

with_rejects() { echo "rejects: {file: rejects.jsonl, max: ${1:-10}}" >>flow.yaml; }

# faults LINE...: what becomes of the next requests.
faults() { printf '%s\n' "$@" >faults; }

# noted NAME LINE...: NAME.log has these lines and no others. It then starts anew.
noted() {
  touch "$1.log"
  if (($# > 1)); then printf '%s\n' "${@:2}"; fi | diff --unified - "$1.log"
  rm "$1.log"
}

# asked COUNT: so many requests came since the last time.
asked() {
  touch requests.log
  (($(wc --lines <requests.log) == $1)) || stop "$(cat requests.log)" "these are not $1 requests"
  rm requests.log
}

# certify NAME [AUTHORITY]: makes NAME.crt, NAME.key and NAME.pem with both. Without an authority, it is one.
certify() {
  local signed=(${2:+-CA $2.crt -CAkey $2.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE})
  openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 1 -subj "/CN=$1" \
    -keyout "$1.key" -out "$1.crt" "${signed[@]}" 2>>openssl.log
  cat "$1.crt" "$1.key" >"$1.pem"
}
