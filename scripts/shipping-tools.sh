# Sourced: installs cargo-deny, actionlint and ShellCheck into the user's cache, and puts them on PATH.
shipping=${XDG_CACHE_HOME:-$HOME/.cache}/thalweg/shipping
export PATH=$PATH:$shipping/bin

if ! hash cargo-deny actionlint shellcheck 2>/dev/null; then
  echo "Installing cargo-deny, actionlint and ShellCheck in $shipping. This needs micromamba, or those on PATH." >&2
  micromamba create --quiet --yes --prefix "$shipping" --channel conda-forge cargo-deny=0.19 actionlint=1.7 shellcheck
fi
