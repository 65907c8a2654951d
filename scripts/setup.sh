# shellcheck shell=bash
# The set-up steps that the scripts share. Each does nothing when its work is already done, prints
# only to stderr and leaves stdin unread.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/build/venv
old_e2b_sdk=$root/build/e2b-old
platforms_venv=$root/build/platforms-venv
rollouts_venv=$root/build/rollouts-venv
node_tools=$root/build/node-tools

say() { printf 'envhost: %s\n' "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

# This system's column of packages/names.txt, or nothing. "debian" is Debian 13 and later.
system_name() {
  local ID='' ID_LIKE='' VERSION_ID='' name
  eval "$(grep -sE '^(ID|ID_LIKE|VERSION_ID)=' "${ENVHOST_OS_RELEASE:-/etc/os-release}")"
  [[ $ID-$VERSION_ID != debian-12 ]] || ID=debian-12
  for name in $ID $ID_LIKE; do
    if [[ $name =~ ^(debian-12|debian|ubuntu|fedora)$ ]]; then
      printf '%s\n' "$name"
      return
    fi
  done
}

# local_names PACKAGE... prints this system's names for those of Debian 12's packages that it has.
local_names() {
  local system package column row name
  system=$(system_name)
  case $system in
    debian) column=1 ;;
    ubuntu) column=2 ;;
    fedora) column=3 ;;
    *) column=0 ;;
  esac
  for package in "$@"; do
    read -ra row < <(grep -m 1 "^$package " "$root/scripts/packages/names.txt") || row=()
    name=${row[column]:-=}
    [[ $name == - ]] || printf '%s\n' "${name/#=/$package}"
  done
}

# packages_in LIST, for a list in scripts/packages/.
packages_in() {
  local packages
  mapfile -t packages < <(sed '/^#/d; /^$/d' "$root/scripts/packages/$1.txt")
  local_names "${packages[@]}"
}

# install_advice LIST says how to install that list by hand.
install_advice() {
  case $(system_name) in
    fedora) printf 'sudo dnf install' ;;
    '') printf "install your system's equivalents of Debian 12's" ;;
    *) printf 'sudo apt-get install' ;;
  esac
  printf ' %s\n' "$(packages_in "$1" | paste -sd ' ')"
}

# missing_packages PACKAGE... A provided name counts: pkgconf provides pkg-config.
missing_packages() {
  local installed package
  if [[ $(system_name) == fedora ]]; then
    for package in "$@"; do
      rpm --quiet --query --whatprovides "$package" || printf '%s\n' "$package"
    done
    return
  fi
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides} \n' |
    sed -n 's/^installed//p' | tr -d ',\n')
  for package in "$@"; do
    [[ $installed == *" $package "* ]] || printf '%s\n' "$package"
  done
}

as_root() {
  if ((EUID == 0)); then
    "$@" </dev/null >&2
  else
    sudo "$@" </dev/null >&2
  fi
}

# Two of the packages bring a service that would listen on every address, now and at each boot. The
# tests start their own, so those services are kept off.
install_with_apt() {
  as_root apt-get update -qq
  if [[ " $* " == *' docker-registry '* ]]; then
    say "the docker-registry service will be masked and stay off"
    as_root mkdir -p /etc/systemd/system
    as_root ln -sf /dev/null /etc/systemd/system/docker-registry.service
  fi
  # Debian's ssh service obeys this file, with or without systemd.
  if [[ " $* " == *' openssh-server '* ]]; then
    say "the ssh service will stay off until you remove /etc/ssh/sshd_not_to_be_run"
    as_root mkdir -p /etc/ssh
    as_root touch /etc/ssh/sshd_not_to_be_run
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
  # Without systemd the mask does nothing.
  if [[ " $* " == *' docker-registry '* && ! -d /run/systemd/system ]]; then
    as_root invoke-rc.d docker-registry stop
    as_root update-rc.d -f docker-registry remove
  fi
}

# install_packages LIST... for the lists in scripts/packages/.
install_packages() {
  local list packages wanted=() missing stamps=()
  for list in "$@"; do
    local stamp=$root/build/setup/$list
    if [[ $stamp -nt $root/scripts/packages/$list.txt && $stamp -nt /var/lib/dpkg/status ]]; then
      continue
    fi
    stamps+=("$stamp")
    if [[ -z $(system_name) ]]; then
      say "this script does not know your system, so $(install_advice "$list")"
    else
      mapfile -t packages < <(packages_in "$list")
      wanted+=("${packages[@]}")
    fi
  done
  ((${#stamps[@]})) || return 0
  mapfile -t missing < <(((${#wanted[@]} == 0)) || missing_packages "${wanted[@]}")
  if ((${#missing[@]})); then
    ((EUID == 0)) || command -v sudo >/dev/null || fail "as root, install: ${missing[*]}"
    say "installing packages: ${missing[*]}"
    if [[ $(system_name) == fedora ]]; then
      as_root dnf install --assumeyes "${missing[@]}"
    else
      install_with_apt "${missing[@]}"
    fi
  fi
  mkdir -p "$root/build/setup"
  touch "${stamps[@]}"
}

install_compose() {
  command -v docker >/dev/null || return 0
  if ! command -v docker-compose >/dev/null && ! docker compose version &>/dev/null; then
    install_packages compose
  fi
}

# Debian 12 has only version 1 of Compose.
install_newer_compose() {
  [[ ! -x $root/build/compose/bin/docker-compose ]] || return 0
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$root/build/compose" --channel conda-forge docker-compose
  else
    say "micromamba is not installed, so Compose v2 is tested only if it is \`docker compose\`"
  fi
}

install_python_tools() {
  local requirements=$root/tests/requirements.txt
  if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    say "installing tests/requirements.txt into build/venv"
    python3 -m venv "$venv" </dev/null >&2
    "$venv/bin/python" -m pip install --quiet --requirement "$requirements" </dev/null >&2
    cp "$requirements" "$venv/requirements.txt"
  fi
}

# install_apart NAME FOLDER puts just the packages of tests/requirements-NAME.txt in that folder.
install_apart() {
  local requirements=$root/tests/requirements-$1.txt
  if ! cmp -s "$requirements" "$2/requirements.txt"; then
    say "installing tests/requirements-$1.txt into ${2#"$root/"}"
    rm -rf "$2"
    "$venv/bin/python" -m pip install --quiet --no-deps --no-compile --target "$2" \
      --requirement "$requirements" </dev/null >&2
    cp "$requirements" "$2/requirements.txt"
  fi
}

# This folder hides the newer SDK of build/venv when it is on PYTHONPATH.
install_old_e2b_sdk() { install_apart e2b-old "$old_e2b_sdk"; }

install_openai_agents() { install_apart openai-agents "$root/build/openai-agents"; }

install_agents() {
  install_apart codex "$root/build/agents/codex"
  [[ ${ENVHOST_TEST_CLAUDE:-} != 1 ]] || install_apart claude "$root/build/agents/claude"
}

# install_venv NAME FOLDER PYTHON makes a venv of just the packages of
# tests/requirements-NAME.txt. The pip of build/venv installs them.
install_venv() {
  local requirements=$root/tests/requirements-$1.txt
  if ! cmp -s "$requirements" "$2/requirements.txt"; then
    say "installing tests/requirements-$1.txt into ${2#"$root/"}"
    "$3" -m venv --clear --without-pip "$2" </dev/null >&2
    "$venv/bin/python" -m pip --python "$2/bin/python" install --quiet --no-deps \
      --no-compile --requirement "$requirements" </dev/null >&2
    cp "$requirements" "$2/requirements.txt"
  fi
}

# Inspect and deepagents, whose pins conflict with those of build/venv.
install_platforms() { install_venv platforms "$platforms_venv" "$venv/bin/python"; }

# Harbor and mini-swe-agent. Harbor needs Python 3.12, and with none there is no such venv.
install_rollouts() {
  local python=$venv/bin/python
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
    python=$root/build/python3.12/bin/python
  fi
  if [[ ! -x $python ]]; then
    if ! command -v micromamba >/dev/null; then
      say "neither Python 3.12 nor micromamba is here, so Harbor and mini-swe-agent are not checked"
      return
    fi
    say "installing Python 3.12 into build/python3.12"
    micromamba create --quiet --yes --prefix "$root/build/python3.12" --channel conda-forge \
      python=3.12 </dev/null >&2
  fi
  install_venv rollouts "$rollouts_venv" "$python"
}

# Debian's nodejs package has Node's type definitions, and other makers' packages of that name lack
# them. It is unpacked and not installed, so the machine's own Node stays.
unpack_node_types() {
  local scratch version versions
  scratch=$(mktemp -d)
  chmod 777 "$scratch" # apt downloads as a user of its own
  mapfile -t versions < <(apt-cache madison nodejs 2>/dev/null | awk '/dfsg/ { print $3 }')
  for version in "${versions[@]}"; do
    if (cd "$scratch" && apt-get download -qq "nodejs=$version" && dpkg-deb --extract ./*.deb .) \
      </dev/null >&2 && [[ -d $scratch/usr/share/nodejs/@types/node ]]; then
      mv "$scratch/usr/share/nodejs/@types" "$node_tools/types"
      break
    fi
  done
  rm -rf "$scratch"
  [[ -d $node_tools/types ]]
}

# Says why a step is left out. In CI nothing may be.
skip_or_fail() {
  [[ -z ${CI:-} ]] || fail "$1"
  say "$1, so $2"
}

has_node_tools() { [[ -f $node_tools/installed ]]; }

# The oldest Node that the client supports, tsc and Biome, in build/node-tools/bin.
install_node_tools() {
  local wanted=(nodejs=20 typescript=5.9 biome=2.4) lock
  local left_out="TypeScript and JavaScript are not linted, tested or packed"
  mkdir -p "$root/build"
  # Stages that run side by side all ask for these.
  exec {lock}>"$root/build/.node-tools.lock"
  flock "$lock"
  if [[ $(cat "$node_tools/installed" 2>/dev/null) == "${wanted[*]}" ]]; then
    :
  elif ! command -v micromamba >/dev/null; then
    skip_or_fail "micromamba is not installed" "$left_out"
  else
    say "installing Node, tsc and Biome into build/node-tools"
    rm -rf "$node_tools"
    micromamba create --quiet --yes --prefix "$node_tools" --channel conda-forge "${wanted[@]}" \
      </dev/null >&2
    # conda-forge's launcher works only in an activated environment.
    rm "$node_tools/bin/tsc"
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/sh' 'bin=$(dirname "$(readlink -f "$0")")' \
      'exec "$bin/node" "$bin/../lib/node_modules/typescript/bin/tsc" "$@"' >"$node_tools/bin/tsc"
    chmod +x "$node_tools/bin/tsc"
    if unpack_node_types; then
      printf '%s\n' "${wanted[*]}" >"$node_tools/installed"
    else
      skip_or_fail "apt has no nodejs package with Node's type definitions (try apt-get update)" \
        "$left_out"
    fi
  fi
  exec {lock}>&-
}

# A real source tree for the tests to work on.
download_source_package() {
  if [[ ! -f $root/build/downloads/six-1.17.0.tar.gz ]]; then
    say "downloading the source of six 1.17.0 into build/downloads"
    "$venv/bin/python" -m pip download --quiet --no-deps --no-binary six \
      --dest "$root/build/downloads" six==1.17.0 </dev/null >&2
  fi
}

# with_test_cluster COMMAND... runs it, beside a cluster where there can be one. One that was up
# before stays up.
with_test_cluster() {
  local cluster=$root/scripts/test-cluster was_up=true status=0 variable
  "$cluster" env &>/dev/null || was_up=false
  "$cluster" up || status=$?
  if ((status == 77)); then
    "$@"
    return
  elif ((status == 0)); then
    while read -r variable; do
      local -x "${variable?}"
    done < <("$cluster" env)
    "$@" || status=$?
  fi
  "$was_up" || "$cluster" down
  return "$status"
}

build_dir_of() {
  if [[ $1 == release ]]; then
    printf '%s\n' "$root/build"
  else
    printf '%s\n' "$root/build/$1"
  fi
}

# in_build_dir PRESET COMMAND... Takes turns, since several agents may start scripts/run at once.
in_build_dir() {
  local dir
  dir=$(build_dir_of "$1")
  mkdir -p "$dir"
  # With relative paths and no directory in the hash, all checkouts share one compiler cache.
  (cd "$dir" && CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 flock --close .lock "${@:2}") </dev/null
}

configure() {
  local dir
  dir=$(build_dir_of "$1")
  command -v cmake >/dev/null || fail "CMake is missing: $(install_advice build)"
  if [[ ! -f $dir/build.ninja || $root/CMakePresets.json -nt $dir/build.ninja ]]; then
    in_build_dir "$1" cmake -S "$root" --preset "$1" >&2
    touch "$dir/build.ninja"
  fi
}

# build PRESET TARGET... One job for each core: a compiler can take 1 GB.
build() {
  configure "$1"
  in_build_dir "$1" ninja -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}" |
    sed --unbuffered '/^ninja: no work to do/d' >&2
}
