#include <envhost/limits.hpp>

#include "confinement.hpp"
#include "link/program_transport.hpp"
#include "link/run_program.hpp"
#include "wire/foreground.hpp"

namespace envhost::local {
namespace {

using Kind = Mount::Kind;

constexpr std::int64_t start_ms = 30'000;
// Without a limit, one environment's /tmp could take half of the machine's memory.
constexpr std::int64_t usual_scratch_bytes = 4096 * limits::mib;

constexpr const char* alternatives =
    "use the docker backend, or set [local] confine = false to run commands unconfined";

void add(link::ChildSpec& spec, std::initializer_list<std::string> words) {
  spec.argv.insert(spec.argv.end(), words);
}

// Returns the number that the descriptor has in the child.
std::string pass_on(link::ChildSpec& spec, const Fd& fd) {
  spec.more_fds.push_back(fd.get());
  return std::to_string(STDERR_FILENO + spec.more_fds.size());
}

Fd file_holding(std::string_view bytes) {
  Fd file = link::memory_file();
  write_all(file.get(), bytes);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

void add_mount(link::ChildSpec& spec, const Mount& mount, std::int64_t scratch_bytes,
               std::vector<Fd>& files) {
  const std::string bind = mount.kind == Kind::read_only ? "--ro-bind" : "--bind";
  if (mount.handle) {
    add(spec, {bind + "-fd", pass_on(spec, mount.handle), mount.target});
  } else if (mount.kind >= Kind::text) {
    add(spec, {"--perms", mount.kind == Kind::script ? "755" : "644",
               mount.kind == Kind::new_file ? "--file" : "--ro-bind-data",
               pass_on(spec, files.emplace_back(file_holding(mount.source))), mount.target});
  } else if (mount.kind == Kind::read_only || mount.kind == Kind::read_write) {
    add(spec, {bind, mount.source, mount.target});
  } else if (mount.kind == Kind::link) {
    add(spec, {"--symlink", mount.source, mount.target});
  } else if (mount.kind == Kind::hidden_file) {
    add(spec, {"--ro-bind", "/dev/null", mount.target});
  } else {
    add(spec, {"--size", std::to_string(scratch_bytes), "--tmpfs", mount.target});
  }
}

// If bubblewrap fails, its message arrives on the stream in place of the guest's greeting.
void check_started(link::Transport& transport, int cancel_fd) {
  std::array fds{pollfd{transport.ready_fd(), POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
  poll_until(fds, after_ms(start_ms));
  std::string start(wire::greeting.size(), '\0');
  if (::recv(transport.ready_fd(), start.data(), start.size(), MSG_PEEK | MSG_DONTWAIT) < 0 ||
      start.starts_with("envhost-guest ")) {
    return;
  }
  wait_for(transport.ready_fd(), POLLRDHUP, after_ms(1000));
  std::array<char, 2000> buffer{};
  std::string message{buffer.data(), transport.read(buffer).value_or(0)};
  message.erase(message.find_last_not_of(".\n") + 1);
  const auto mentions = [&](const char* words) { return message.find(words) != std::string::npos; };
  const char* remedy =
      "Confinement needs user namespaces. On Ubuntu 24.04 and later, load the AppArmor profile "
      "share/envhost/apparmor/envhost (see docs/reference/confinement.md). Elsewhere check the "
      "sysctls "
      "user.max_user_namespaces and kernel.unprivileged_userns_clone, and inside a container its "
      "seccomp and AppArmor profiles";
  if (mentions("Unknown option")) {
    remedy = "Install bubblewrap 0.10, or an older one with its security updates";
  } else if (mentions("nftables")) {
    remedy = "Load that module, or name a pipeline without \"network\"";
  } else if (mentions("Can't ") && !mentions("/proc")) {
    remedy = "Check that path, and read_only, read_write and working_dir";
  }
  throw Error{Code::unavailable, "cannot confine commands (" +
                                     (message.empty() ? "bwrap ended" : message) + "). " + remedy +
                                     "; or " + alternatives};
}

}  // namespace

std::string find_bubblewrap(const Writable& writable) {
  if (std::string program = writable.safe_program("bwrap"); !program.empty()) {
    return program;
  }
  throw Error{Code::unavailable,
              "confinement needs bubblewrap, and bwrap is not in PATH; install it "
              "(apt install bubblewrap), " +
                  std::string{alternatives}};
}

std::unique_ptr<link::Transport> start_confined_guest(const Setup& setup,
                                                      const Confinement& confinement,
                                                      const View& view, const ControlGroup& group,
                                                      int cancel_fd) {
  // The environment is empty, since a variable like LD_PRELOAD would act on bubblewrap itself.
  link::ChildSpec spec{.environment = std::vector<std::string>{}};
  const std::string guest = link::local_guest_program(setup.guest_dir);
  for (const std::string& folder : group.folders()) {
    add(spec, {guest, "join", folder + "/cgroup.procs"});
  }
  // The network is made outside bubblewrap, so that nothing inside has any right over it.
  if (confinement.is_routed) {
    add(spec, {guest, "unshare"});
  }
  add(spec, {find_bubblewrap(writable_folders(setup, confinement))});
  // The guest is pid 1, so the kernel ends all other processes inside when the guest ends.
  add(spec, {"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
             "--unshare-cgroup-try", "--as-pid-1", "--cap-drop", "ALL", "--proc", "/proc", "--dev",
             "/dev", "--ro-bind", guest, wire::confined_guest});
  if (!confinement.network && !confinement.is_routed) {
    add(spec, {"--unshare-net"});
  }
  // Root owns the kernel's settings, so it could write them here or in a /proc that it mounts.
  if (::getuid() == 0) {
    add(spec, {"--remount-ro", "/proc", "--disable-userns"});
  }
  std::vector<Fd> files;
  if (confinement.filter_calls) {
    add(spec, {"--seccomp", pass_on(spec, files.emplace_back(file_holding(call_filter())))});
  }
  // A control group counts these files too, and a folder that took all would get the guest killed.
  const std::int64_t scratch_bytes =
      confinement.memory ? confinement.memory->bytes / (group.limits_memory() ? 2 : 1)
                         : usual_scratch_bytes;
  for (const Mount& mount : view.mounts) {
    add_mount(spec, mount, scratch_bytes, files);
  }
  // Hidden folders become read-only last, since mount points had to be made in them first.
  for (const Mount& mount : view.mounts) {
    if (mount.kind == Kind::hidden_folder) {
      add(spec, {"--remount-ro", mount.target});
    }
  }
  add(spec, {"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", wire::confined_guest,
             "confined"});
  auto transport = link::start_program(std::move(spec), /*with_errors=*/true);
  check_started(*transport, cancel_fd);
  return transport;
}

}  // namespace envhost::local
