# Sourced from the repository's root: installs what the tests need into the user's cache, and puts it on PATH.
. scripts/python.sh

if [[ ! -x $cache/seaweedfs/bin/weed ]] && ! command -v weed >/dev/null; then
  echo "Installing SeaweedFS, the tests' S3 server, in $cache/seaweedfs. This needs micromamba, or weed on PATH." >&2
  micromamba create --quiet --yes --prefix "$cache/seaweedfs" --channel conda-forge seaweedfs=4.18
fi
export PATH=$PATH:$cache/seaweedfs/bin

install_debian() {
  local as_root
  as_root=$( ((EUID == 0)) || echo sudo)
  $as_root apt-get update --quiet
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
}

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && ! command -v initdb >/dev/null; then
  echo "Installing Debian's PostgreSQL for the tests. On another system, put initdb on PATH." >&2
  install_debian postgresql openssl
fi
PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail --lines 1)

mock=@sap-ux/fe-mockserver-core@1.7.16
export NODE_PATH=$cache/${mock##*/}/node_modules
if [[ ! -e $NODE_PATH/.package-lock.json ]]; then
  echo "Installing SAP's OData mock server in ${NODE_PATH%/*}. This needs Node.js 20 or later, with npm." >&2
  npm install --prefix "${NODE_PATH%/*}" --silent --ignore-scripts --no-audit --no-fund --save-exact "$mock"
fi

if [[ ! -e /usr/include/sql.h ]] || (($(odbcinst -q -d 2>/dev/null | grep -cxE '\[(PostgreSQL Unicode|SQLite3)\]') < 2)); then
  echo "Installing Debian's unixODBC, and its drivers for PostgreSQL and SQLite, for the tests." >&2
  install_debian unixodbc unixodbc-dev odbcinst odbc-postgresql libsqliteodbc
fi

if ! PATH=$PATH:/usr/sbin command -v ip >/dev/null; then
  echo "Installing Debian's iproute2, with which the manual's tests get a network of their own." >&2
  install_debian iproute2
fi

if ! command -v chromium >/dev/null; then
  echo "Installing Debian's Chromium for the monitor's tests. On another system, put chromium on PATH." >&2
  install_debian chromium
fi

driver=playwright-core@1.64.1
if [[ ! -e $cache/$driver/node_modules/.package-lock.json ]]; then
  echo "Installing Playwright, which drives Chromium, in $cache/$driver." >&2
  npm install --prefix "$cache/$driver" --silent --ignore-scripts --no-audit --no-fund --save-exact "$driver"
fi
NODE_PATH=$NODE_PATH:$cache/$driver/node_modules
