#include "link/guest_installer.hpp"

#include <set>
#include <sstream>

#include "link/guest_file.hpp"

namespace envhost::link {
namespace {

// The empty file shows whether programs may run from that file system.
constexpr const char* probe_script = R"sh(
PATH=$PATH:/usr/bin:/bin
echo "system $(uname -s)"
echo "machine $(uname -m)"
for parent in "${TMPDIR:-/tmp}" /tmp /var/tmp "${HOME:-/}"; do
  folder=$parent/envhost-$(id -u)
  mkdir -m 700 "$folder" 2>/dev/null
  if [ ! -L "$folder" ] && [ -O "$folder" ] && touch "$folder/trial" 2>/dev/null &&
    chmod 700 "$folder/trial" && [ -x "$folder/trial" ]; then
    echo "folder $folder"
    for guest in "$folder"/guest-*; do
      if [ -x "$guest" ]; then echo "guest $guest"; fi
    done
    break
  fi
done
)sh";

// The file is renamed only when complete. head reads it, as some streams cannot signal their end.
constexpr const char* upload_script = R"sh(
PATH=$PATH:/usr/bin:/bin
part=${guest%/*}/part-$$
head -c "$size" >"$part" && [ "$(wc -c <"$part")" -eq "$size" ] && chmod 755 "$part" &&
  mv -f "$part" "$guest" && exit
rm -f "$part"
echo "it did not arrive whole" >&2
exit 1
)sh";

struct Machine {
  std::string system;
  std::string architecture;
  std::string folder;
  std::set<std::string> guests;
};

std::string output_of(const Finished& run, const std::string& purpose) {
  if (run.exit_code != 0) {
    throw Error{Code::unavailable, "cannot " + purpose + " (exit code " +
                                       std::to_string(run.exit_code) + "): " + last_lines(run.err)};
  }
  return run.out;
}

Machine probe(const RunScript& run) {
  Machine machine;
  std::istringstream lines{output_of(run(probe_script, {}), "run a shell on the machine")};
  for (std::string key, value; lines >> key && std::getline(lines, value);) {
    value = value.substr(0, value.find('\r')).erase(0, 1);
    if (key == "system") {
      machine.system = value;
    } else if (key == "machine") {
      machine.architecture = architecture_named(value);
    } else if (key == "folder") {
      machine.folder = value;
    } else if (key == "guest") {
      machine.guests.insert(value);
    }
  }
  return machine;
}

}  // namespace

std::string install_guest(const std::string& guest_dir, const RunScript& run) {
  const Machine machine = probe(run);
  if (machine.system != "Linux") {
    throw Error{Code::unsupported,
                "envhost's guest needs Linux with a POSIX shell, and there "
                "`uname -s` printed " +
                    in_quotes(machine.system)};
  }
  if (machine.folder.empty()) {
    throw Error{Code::unsupported,
                "envhost's guest needs a folder that is writable and not mounted noexec, and none "
                "of $TMPDIR, /tmp, /var/tmp and $HOME is; set TMPDIR there"};
  }
  const GuestFile guest = read_guest_file(guest_dir, machine.architecture, "machine");
  std::string path = machine.folder + '/' + guest.name;
  if (!machine.guests.contains(path)) {
    output_of(run("guest=" + shell_quoted(path) + " size=" + std::to_string(guest.bytes.size()) +
                      upload_script,
                  guest.bytes),
              "copy envhost's guest to " + in_quotes(machine.folder));
  }
  return path;
}

}  // namespace envhost::link
