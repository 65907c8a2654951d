#include <envhost/limits.hpp>
#include <envhost/variable.hpp>
#include <sstream>

#include "confinement.hpp"
#include "link/program_transport.hpp"
#include "paths/real_path.hpp"

namespace envhost::local {
namespace {

using Kind = Mount::Kind;

constexpr const char* guest_inside = "/.envhost/envhost-guest";
constexpr std::int64_t start_ms = 30'000;
// Without a limit, one environment's /tmp could take half of the machine's memory.
constexpr std::int64_t usual_scratch_bytes = 4096 * limits::mib;

constexpr const char* alternatives =
    "use the docker backend, or set [local] confine = false to run commands unconfined";

void add(link::ChildSpec& spec, std::initializer_list<std::string> words) {
  spec.argv.insert(spec.argv.end(), words);
}

void add_mount(link::ChildSpec& spec, const Mount& mount, const Confinement& confinement) {
  const std::string bind = mount.kind == Kind::read_only ? "--ro-bind" : "--bind";
  if (mount.handle) {
    add(spec,
        {bind + "-fd", std::to_string(STDERR_FILENO + 1 + spec.more_fds.size()), mount.target});
    spec.more_fds.push_back(mount.handle.get());
  } else if (mount.kind == Kind::read_only || mount.kind == Kind::read_write) {
    add(spec, {bind, mount.source, mount.target});
  } else if (mount.kind == Kind::link) {
    add(spec, {"--symlink", mount.source, mount.target});
  } else if (mount.kind == Kind::hidden_file) {
    add(spec, {"--ro-bind", "/dev/null", mount.target});
  } else {
    const std::int64_t bytes = confinement.memory ? confinement.memory->bytes : usual_scratch_bytes;
    add(spec, {"--size", std::to_string(bytes), "--tmpfs", mount.target});
  }
}

// If bubblewrap fails, its message arrives on the stream in place of the guest's greeting.
void check_started(link::Transport& transport, int cancel_fd) {
  std::array fds{pollfd{transport.ready_fd(), POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
  poll_until(fds, after_ms(start_ms));
  char first = 0;
  if (::recv(transport.ready_fd(), &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 || first == 'e') {
    return;
  }
  wait_for(transport.ready_fd(), POLLRDHUP, after_ms(1000));
  std::array<char, 2000> buffer{};
  std::string message{buffer.data(), transport.read(buffer).value_or(0)};
  message.erase(message.find_last_not_of(".\n") + 1);
  const auto mentions = [&](const char* words) { return message.find(words) != std::string::npos; };
  const char* remedy =
      "Confinement needs user namespaces: check the sysctls user.max_user_namespaces, "
      "kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns, and "
      "inside "
      "a container its seccomp and AppArmor profiles";
  if (mentions("Unknown option")) {
    remedy = "Install bubblewrap 0.10, or an older one with its security updates";
  } else if (mentions("Can't ") && !mentions("/proc")) {
    remedy = "Check that path, and read_only, read_write and working_dir";
  }
  throw Error{Code::unavailable, "cannot confine commands (" +
                                     (message.empty() ? "bwrap ended" : message) + "). " + remedy +
                                     "; or " + alternatives};
}

}  // namespace

std::string find_bubblewrap(const Setup& setup) {
  std::istringstream folders{variable("PATH").value_or("/usr/bin:/bin")};
  const std::string workspace = real_path(setup.workspace);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string program = folder + "/bwrap";
    // A command could have planted a bwrap in the workspace, as in a virtual environment's bin.
    const bool is_suspect = workspace != "/" && (lies_in(folder, setup.workspace) ||
                                                 lies_in(real_path(folder).native(), workspace));
    if (folder.starts_with('/') && !is_suspect && ::access(program.c_str(), X_OK) == 0) {
      return program;
    }
  }
  throw Error{Code::unavailable,
              "confinement needs bubblewrap, and bwrap is not in PATH; install it "
              "(apt install bubblewrap), " +
                  std::string{alternatives}};
}

std::unique_ptr<link::Transport> start_confined_guest(const Setup& setup,
                                                      const Confinement& confinement,
                                                      const View& view, int cancel_fd) {
  // The environment is empty, since a variable like LD_PRELOAD would act on bubblewrap itself.
  link::ChildSpec spec{.argv = {find_bubblewrap(setup)}, .environment = std::vector<std::string>{}};
  // The guest is pid 1, so the kernel ends all other processes inside when the guest ends.
  add(spec, {"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
             "--unshare-cgroup-try", "--as-pid-1", "--cap-drop", "ALL", "--proc", "/proc", "--dev",
             "/dev", "--ro-bind", link::local_guest_program(setup.guest_dir), guest_inside});
  if (!confinement.network) {
    add(spec, {"--unshare-net"});
  }
  // Root owns the kernel's settings, so it could write them here or in a /proc that it mounts.
  if (::getuid() == 0) {
    add(spec, {"--remount-ro", "/proc", "--disable-userns"});
  }
  for (const Mount& mount : view.mounts) {
    add_mount(spec, mount, confinement);
  }
  // Hidden folders become read-only last, since mount points had to be made in them first.
  for (const Mount& mount : view.mounts) {
    if (mount.kind == Kind::hidden_folder) {
      add(spec, {"--remount-ro", mount.target});
    }
  }
  add(spec,
      {"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", guest_inside, "confined"});
  auto transport = link::start_program(std::move(spec), /*with_errors=*/true);
  check_started(*transport, cancel_fd);
  return transport;
}

}  // namespace envhost::local
