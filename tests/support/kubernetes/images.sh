# shellcheck shell=bash
# Puts images into the test cluster's containerd. The current folder is the cluster's.

# in_node COMMAND...
in_node() { nsenter --target "$(<node.pid)" --mount --net --pid "$@"; }

# load NAME VERSION COMMAND... imports the archive that the command prints, unless it has already.
load() {
  local stamp=images/${1//\//_}
  if [[ ! -f $stamp || $(<"$stamp") != "$2" ]]; then
    "${@:3}" | in_node ctr --namespace k8s.io images import - >/dev/null
    echo "$2" >"$stamp"
  fi
}

load_from_docker() {
  local id
  id=$(docker image inspect --format '{{.Id}}' "$1")
  load "$1" "$id" docker save "$1"
}

digest_of() { sha256sum <"$1" | cut -d' ' -f1; }

# print_image NAME PROGRAM prints, as `docker save` would, an image that holds one static program.
print_image() {
  local file=${2##*/} architecture
  architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  mkdir -p archive
  tar --create --owner 0 --group 0 --mode 755 --file archive/layer.tar --directory "${2%/*}" "$file"
  cat >archive/config.json <<END
{"os": "linux", "architecture": "$architecture", "config": {"Entrypoint": ["/$file"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest_of archive/layer.tar)"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" \
    >archive/manifest.json
  tar --create --directory archive manifest.json config.json layer.tar
}

# load_program NAME PROGRAM
load_program() { load "$1" "$(digest_of "$2")" print_image "$1" "$2"; }
