# Sourced from the repository's root: installs the pinned Python packages into the user's cache, and puts them on PATH.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/thalweg

if ! cmp -s tests/requirements.txt "$cache/python/requirements.txt"; then
  echo "Installing the tests' Python packages in $cache/python" >&2
  python3 -m venv "$cache/python"
  "$cache/python/bin/python" -m pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt
  cp tests/requirements.txt "$cache/python/"
fi
export PATH=$cache/python/bin:$PATH
# As maturin does: the module takes Python's symbols from the process that imports it.
export PYO3_BUILD_EXTENSION_MODULE=1
