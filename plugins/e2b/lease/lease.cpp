#include "lease/lease.hpp"

#include <envhost/stable_hash.hpp>

namespace envhost::e2b {

Lease::Lease(const Setup& setup, const Settings& settings)
    : setup_{setup},
      settings_{settings},
      control_plane_{settings},
      id_{settings.sandbox_id.value_or("")} {
  if (is_attached() && !is_sandbox_id(id_)) {
    throw Error{Code::invalid_argument, "[e2b] sandbox_id " + in_quotes(id_) +
                                            " is no sandbox's id; those are letters and digits"};
  }
  if (!is_attached() && (setup.lasting || !settings.auto_remove)) {
    const std::string key =
        setup.session + '\n' + settings.template_id + '\n' + control_plane_.url();
    id_ = remembered_.emplace(setup.state_dir + "/sandbox-" + stable_hash(key)).read();
    // After a server's restart, the sandbox could expire before any call arrives for it.
    if (setup.lasting && !id_.empty()) {
      keep_alive_.emplace(control_plane_, setup_, id_, settings_.timeout,
                          KeepAlive::FirstRefresh::now);
    }
  }
}

std::string Lease::id() const {
  const std::lock_guard lock{mutex_};
  return id_;
}

std::string Lease::place() const {
  return is_attached() ? "e2b sandbox " + id() : "e2b template " + settings_.template_id;
}

void Lease::set_id(const std::string& id) {
  const std::lock_guard lock{mutex_};
  id_ = id;
  expired_id_.clear();
}

SandboxAccess Lease::acquire(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  const Fd record_lock = remembered_ ? remembered_->lock(cancel_fd) : Fd{};
  if (remembered_ && id().empty()) {
    set_id(remembered_->read());
  }
  const std::string known = id();
  std::optional<SandboxAccess> access =
      known.empty() ? control_plane_.create(cancel_fd) : control_plane_.connect(known, cancel_fd);
  if (!access) {
    keep_alive_.reset();
    std::unique_lock lock{mutex_};
    expired_id_ = known;
    lock.unlock();
    throw Error{Code::unavailable, expiry_message()};
  }
  set_id(access->id);
  // A known sandbox is recorded too, since the disk may have been full when it was created.
  if (remembered_ && remembered_->read().empty()) {
    remembered_->write(access->id);
  }
  keep_alive_.emplace(control_plane_, setup_, access->id, settings_.timeout,
                      KeepAlive::FirstRefresh::later);
  return std::move(*access);
}

SandboxState Lease::sandbox_state() {
  const std::string known = id();
  const SandboxState sandbox_state =
      known.empty() ? SandboxState::gone : control_plane_.state_of(known);
  if (sandbox_state == SandboxState::gone && !known.empty()) {
    const std::lock_guard lock{mutex_};
    expired_id_ = known;
  }
  return sandbox_state;
}

std::string Lease::expiry_message() const {
  const std::lock_guard lock{mutex_};
  if (is_attached()) {
    return "the sandbox " + id_ +
           " has expired, was killed or never existed; check [e2b] sandbox_id";
  }
  return "the sandbox " + expired_id_ +
         " has expired or was killed, with its files and processes; the next call starts a new "
         "one, which gets the last checkpoint's files if the pipeline takes checkpoints";
}

void Lease::accept_loss() {
  const auto lost = [this] {
    const std::lock_guard lock{mutex_};
    return is_attached() || id_ != expired_id_ ? std::string{} : id_;
  };
  if (!lost().empty()) {
    const std::lock_guard change{change_mutex_};
    if (const std::string id = lost(); !id.empty()) {
      forget(id);
    }
  }
}

void Lease::forget(const std::string& id) {
  keep_alive_.reset();
  if (remembered_) {
    // Another envhost may have recorded a new sandbox already.
    if (const Fd record_lock = remembered_->lock(-1); remembered_->read() == id) {
      remembered_->write("");
    }
  }
  const std::lock_guard lock{mutex_};
  id_.clear();
}

void Lease::pause(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  if (const std::string known = id(); !known.empty()) {
    control_plane_.pause(known, cancel_fd);
    keep_alive_.reset();
  }
}

void Lease::kill(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  if (const std::string known = id(); !known.empty() && !is_attached()) {
    control_plane_.kill(known, cancel_fd);
    forget(known);
  }
}

}  // namespace envhost::e2b
