# shellcheck shell=bash
# The set-up steps that the scripts share. Each does nothing when its work is already done, prints
# only to stderr and leaves stdin unread.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/build/venv
old_e2b_sdk=$root/build/e2b-old
platforms_venv=$root/build/platforms-venv

say() { printf 'envhost: %s\n' "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# missing_packages PACKAGE... A provided name counts: pkgconf provides pkg-config.
missing_packages() {
  local installed package
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides} \n' |
    sed -n 's/^installed//p' | tr -d ',\n')
  for package in "$@"; do
    [[ $installed == *" $package "* ]] || printf '%s\n' "$package"
  done
}

# install_packages LIST... for the lists in scripts/packages/.
install_packages() {
  local list packages missing as_root=()
  for list in "$@"; do
    local stamp=$root/build/setup/$list source=$root/scripts/packages/$list.txt
    if [[ $stamp -nt $source && $stamp -nt /var/lib/dpkg/status ]]; then
      continue
    fi
    mapfile -t packages < <(sed '/^#/d; /^$/d' "$source")
    if is_debian_12; then
      mapfile -t missing < <(missing_packages "${packages[@]}")
      if ((${#missing[@]})); then
        if ((EUID != 0)); then
          command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
          as_root=(sudo)
        fi
        say "installing Debian packages: ${missing[*]}"
        "${as_root[@]}" apt-get update -qq </dev/null >&2
        # Its service would listen on every address, now and at each boot. Tests start their own.
        if [[ " ${missing[*]} " == *' docker-registry '* ]]; then
          say "the docker-registry service will be masked and stay off"
          "${as_root[@]}" mkdir -p /etc/systemd/system
          "${as_root[@]}" ln -sf /dev/null /etc/systemd/system/docker-registry.service
        fi
        # Likewise. Debian's service obeys this file, with or without systemd.
        if [[ " ${missing[*]} " == *' openssh-server '* ]]; then
          say "the ssh service will stay off until you remove /etc/ssh/sshd_not_to_be_run"
          "${as_root[@]}" mkdir -p /etc/ssh
          "${as_root[@]}" touch /etc/ssh/sshd_not_to_be_run
        fi
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
          apt-get install -qq --yes --no-install-recommends "${missing[@]}" </dev/null >&2
        # Without systemd the mask does nothing.
        if [[ " ${missing[*]} " == *' docker-registry '* && ! -d /run/systemd/system ]]; then
          "${as_root[@]}" invoke-rc.d docker-registry stop </dev/null >&2
          "${as_root[@]}" update-rc.d -f docker-registry remove </dev/null >&2
        fi
      fi
    elif ((${#packages[@]})); then
      say "this is not Debian 12, so install your system's equivalents of: ${packages[*]}"
    fi
    mkdir -p "${stamp%/*}"
    touch "$stamp"
  done
}

install_compose() {
  command -v docker >/dev/null || return 0
  if ! command -v docker-compose >/dev/null && ! docker compose version &>/dev/null; then
    install_packages compose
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

# A folder of its own, which hides the newer SDK of build/venv when it is on PYTHONPATH.
install_old_e2b_sdk() {
  local requirements=$root/tests/requirements-e2b-old.txt
  if ! cmp -s "$requirements" "$old_e2b_sdk/requirements.txt"; then
    say "installing tests/requirements-e2b-old.txt into build/e2b-old"
    rm -rf "$old_e2b_sdk"
    "$venv/bin/python" -m pip install --quiet --no-deps --no-compile --target "$old_e2b_sdk" \
      --requirement "$requirements" </dev/null >&2
    cp "$requirements" "$old_e2b_sdk/requirements.txt"
  fi
}

# Inspect and deepagents, whose pins conflict with those of build/venv. That one's pip installs them.
install_platforms() {
  local requirements=$root/tests/requirements-platforms.txt
  if ! cmp -s "$requirements" "$platforms_venv/requirements.txt"; then
    say "installing tests/requirements-platforms.txt into build/platforms-venv"
    "$venv/bin/python" -m venv --clear --without-pip "$platforms_venv" </dev/null >&2
    "$venv/bin/python" -m pip --python "$platforms_venv/bin/python" install --quiet --no-deps \
      --no-compile --requirement "$requirements" </dev/null >&2
    cp "$requirements" "$platforms_venv/requirements.txt"
  fi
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
