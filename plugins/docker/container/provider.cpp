#include "container/provider.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <envhost/stable_hash.hpp>
#include <memory>

#include "engine/container.hpp"
#include "link/guest_file.hpp"
#include "link/transport.hpp"
#include "text/random_id.hpp"

namespace envhost::docker {
namespace {

// The tar needs no entries for parent folders, since the engine creates them.
std::string tar_of(const std::string& path, std::string_view bytes) {
  std::string tar(bytes.size() + 16384, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer{archive_write_new(),
                                                                       archive_write_free};
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry{archive_entry_new(),
                                                                            archive_entry_free};
  archive_entry_set_pathname(entry.get(), path.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0755U);
  archive_entry_set_size(entry.get(), std::ssize(bytes));
  archive_write_set_format_ustar(writer.get());
  if (archive_write_open_memory(writer.get(), tar.data(), tar.size(), &used) != ARCHIVE_OK ||
      archive_write_header(writer.get(), entry.get()) != ARCHIVE_OK ||
      archive_write_data(writer.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      archive_write_close(writer.get()) != ARCHIVE_OK) {
    throw Error{Code::internal, "cannot pack the guest"};
  }
  tar.resize(used);
  return tar;
}

// A stream to the guest that bypasses the engine, whose two relays cost more than the work does.
//
// The container has a folder of the host's, read-only. The host listens there, and the attaching
// process connects and proves itself with a token. Where that fails, as across Docker Desktop's
// virtual machine, it serves its exec's own streams as usual.
class DirectSocket {
 public:
  // Throws if no socket can listen in `folder`.
  explicit DirectSocket(const std::string& folder);
  DirectSocket(const DirectSocket&) = delete;
  DirectSocket& operator=(const DirectSocket&) = delete;
  ~DirectSocket();

  [[nodiscard]] std::string path_inside() const {
    return std::string{socket_mount_point} + '/' + name_;
  }
  [[nodiscard]] const std::string& token() const { return token_; }

  // Returns the direct stream if the attaching process connects, and otherwise `exec`.
  [[nodiscard]] std::unique_ptr<link::Transport> choose(std::unique_ptr<link::Transport> exec,
                                                        int cancel_fd) const;

 private:
  [[nodiscard]] bool sends_token(int caller) const;

  Fd folder_;
  Fd listener_;
  std::string name_;
  std::string token_;
};

constexpr std::int64_t start_ms = 30'000;
constexpr std::int64_t token_ms = 2000;

DirectSocket::DirectSocket(const std::string& folder)
    : folder_{::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)},
      listener_{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)},
      name_{random_id()},
      token_{random_id(32)} {
  // The folder is named by its descriptor, since a socket's path can have only 107 bytes.
  sockaddr_un address{.sun_family = AF_UNIX};
  (path_of_fd(folder_.get()) + '/' + name_).copy(address.sun_path, sizeof address.sun_path - 1);
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0) {
    throw system_failure("cannot listen in " + in_quotes(folder));
  }
}

DirectSocket::~DirectSocket() { ::unlinkat(folder_.get(), name_.c_str(), 0); }

// A token is needed because the workspace's other containers mount the same folder.
bool DirectSocket::sends_token(int caller) const {
  std::string received(token_.size(), '\0');
  return wait_for(caller, POLLIN, after_ms(token_ms)) &&
         ::recv(caller, received.data(), received.size(), MSG_DONTWAIT) == std::ssize(received) &&
         received == token_;
}

std::unique_ptr<link::Transport> DirectSocket::choose(std::unique_ptr<link::Transport> exec,
                                                      int cancel_fd) const {
  for (const Deadline deadline = after_ms(start_ms); Clock::now() < deadline;) {
    std::array fds{pollfd{listener_.get(), POLLIN, 0}, pollfd{exec->ready_fd(), POLLIN, 0},
                   pollfd{cancel_fd, POLLIN, 0}};
    poll_until(fds, exec->has_buffered() ? after_ms(0) : deadline);
    Fd caller{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!caller) {
      break;
    }
    if (sends_token(caller.get())) {
      return std::make_unique<link::SocketTransport>(std::move(caller));
    }
  }
  return exec;
}

// A guest with no stream takes its host for dead after this long, which lets an engine restart.
constexpr int orphan_seconds = 120;

}  // namespace

GuestProgram::GuestProgram(const std::string& guest_dir, const std::string& architecture) {
  link::GuestFile file = link::read_guest_file(guest_dir, architecture, "image");
  host_path_ = std::move(file.path);
  bytes_ = std::move(file.bytes);
  name_ = std::move(file.name);
}

std::string GuestProgram::path_under(const std::string& parent) const {
  return std::filesystem::path{parent} / folder / name_;
}

bool GuestProgram::install(Engine& engine, const std::string& container, const std::string& parent,
                           int cancel_fd) const {
  const std::string archive = "/containers/" + container + "/archive?noOverwriteDirNonDir=1&path=";
  if (engine.send({"HEAD", archive + url_escaped(path_under(parent))}, cancel_fd).ok()) {
    return true;
  }
  const Response response = engine.send({"PUT",
                                         archive + url_escaped(parent),
                                         tar_of(path_under(""), bytes_),
                                         {{"Content-Type", "application/x-tar"}}},
                                        cancel_fd);
  if (!response.ok() && contains(response.message(), "read-only")) {
    return false;
  }
  response.check("copy the guest into the container");
  return true;
}

std::string user_for_shared_files(Engine& engine, int cancel_fd) {
  if (::geteuid() == 0 || engine.features(cancel_fd).root_is_host_user) {
    return "0:0";
  }
  return std::to_string(::geteuid()) + ':' + std::to_string(::getegid());
}

std::unique_ptr<link::Transport> attach_to_guest(const BackendContext& context,
                                                 const GuestLocation& location, int cancel_fd) {
  // A guest that stays is found again by its environment, if that lasts, or else by its session.
  // The path holds the guest's version, and the container's id keeps apart containers that share
  // the host's network, and so its socket names.
  const bool lasts = context.outlives_host();
  const bool by_session = lasts && !context.setup.lasting;
  const std::string name =
      stable_hash(location.container.id() + location.guest_path + location.guest_user +
                  (by_session ? context.setup.session : context.setup.environment_id));
  std::vector<std::string> argv{location.guest_path, "attach", name,
                                std::to_string(lasts ? 0 : orphan_seconds)};
  if (context.settings.is_routed) {
    argv.insert(argv.begin() + 1, "redirect");
  }
  std::optional<DirectSocket> direct;
  try {
    if (location.socket_folder) {
      direct.emplace(*location.socket_folder);
      argv.insert(argv.end(), {direct->path_inside(), direct->token()});
    }
  } catch (const Error& error) {
    context.setup.log(LogLevel::info, std::string{"using the engine's relay: "} + error.what());
  }
  auto exec =
      start_exec(context.engine, location.container.id(), argv, location.guest_user, cancel_fd);
  return direct ? direct->choose(std::move(exec), cancel_fd) : std::move(exec);
}

}  // namespace envhost::docker
