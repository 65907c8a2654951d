// Makes or restarts a container of envhost's own, and gets the guest and the workspace into it.
#pragma once

#include <envhost/call.hpp>
#include <envhost/fd.hpp>
#include <filesystem>

#include "container/container_spec.hpp"
#include "engine/image.hpp"

namespace envhost::docker {

// The engine finishes a create whose client has died, and until then denies that the container
// exists. A mark on disk tells the next server to wait for it.
class PendingCreate {
 public:
  // If `folder` is empty, no marker file is written.
  explicit PendingCreate(const std::filesystem::path& folder)
      : marker_{folder.empty() ? folder : folder / "creating"} {}

  // The marker is an empty file, so that it can be written on a full disk.
  void begin() const {
    std::error_code ignored;
    std::filesystem::create_directories(marker_.parent_path(), ignored);
    const Fd made{::open(marker_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  }

  void end() const { ::unlink(marker_.c_str()); }

  // The marker's folder stays after the marker is removed.
  [[nodiscard]] bool has_ever_begun() const {
    return ::access(marker_.parent_path().c_str(), F_OK) == 0;
  }

  // Repeats `lookup` while an unanswered create may still produce the container.
  template <class Lookup>
  auto await(const Call& call, Lookup lookup) const {
    constexpr std::int64_t timeout_ms = 10'000;
    auto found = lookup();
    if (::access(marker_.c_str(), F_OK) == 0) {
      for (const Deadline deadline = after_ms(timeout_ms); !found && Clock::now() < deadline;) {
        wait_for(call.cancel_fd, POLLIN, after_ms(100));
        call.throw_if_cancelled();
        found = lookup();
      }
      end();
    }
    return found;
  }

 private:
  std::filesystem::path marker_;
};

class Launcher {
 public:
  // `spec` must outlive the launcher.
  Launcher(const BackendContext& context, const ContainerSpec& spec, std::string name);

  // Inspects the container of this name, after waiting for any create that is under way.
  [[nodiscard]] std::optional<Container> look_up(const Call& call) const;
  // Whether a lasting environment has asked for a container, under this server or an earlier one.
  [[nodiscard]] bool has_requested_create() const { return pending_create_.has_ever_begun(); }

  GuestLocation make(Ports added_ports, const Call& call);
  // Returns nothing if the mounted guest is unusable, so that the container must be recreated.
  std::optional<GuestLocation> resume(const Container& container, const Call& call);

 private:
  std::string create(const GuestProgram& guest, const Ports& ports, const std::string& added_label,
                     const Call& call);
  void check_started(const Response& response, const Ports& ports) const;
  [[nodiscard]] GuestLocation prepare_guest(const std::string& id, const std::string& guest_path,
                                            const Image& image, const Call& call) const;
  [[nodiscard]] std::string guest_parent() const;

  BackendContext context_;
  const ContainerSpec& spec_;
  std::string name_;
  PendingCreate pending_create_;
  bool may_exist_;  // this run or an earlier one may have created the container
  bool mounts_guest_;
  bool mounts_sockets_;
};

}  // namespace envhost::docker
