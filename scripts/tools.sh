# Sourced from the repository's root: installs what the tests need into the user's cache, and puts it on PATH.
. scripts/python.sh

if [[ ! -x $cache/seaweedfs/bin/weed ]] && ! command -v weed >/dev/null; then
  echo "Installing SeaweedFS, the tests' S3 server, in $cache/seaweedfs. This needs micromamba, or weed on PATH." >&2
  micromamba create --quiet --yes --prefix "$cache/seaweedfs" --channel conda-forge seaweedfs=4.18
fi
export PATH=$PATH:$cache/seaweedfs/bin
