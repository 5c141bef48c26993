# Sourced from the repository's root: installs what the tests need into the user's cache, and puts it on PATH.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/thalweg

if ! cmp -s tests/requirements.txt "$cache/python/requirements.txt"; then
  echo "Installing the tests' Python packages in $cache/python" >&2
  python3 -m venv "$cache/python"
  "$cache/python/bin/python" -m pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt
  cp tests/requirements.txt "$cache/python/"
fi
export PATH=$cache/python/bin:$PATH

if [[ ! -x $cache/seaweedfs/bin/weed ]] && ! command -v weed >/dev/null; then
  echo "Installing SeaweedFS, the tests' S3 server, in $cache/seaweedfs. This needs micromamba, or weed on PATH." >&2
  micromamba create --quiet --yes --prefix "$cache/seaweedfs" --channel conda-forge seaweedfs=4.18
fi
export PATH=$PATH:$cache/seaweedfs/bin
