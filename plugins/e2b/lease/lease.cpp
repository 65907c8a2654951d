#include "lease/lease.hpp"

#include <envhost/stable_hash.hpp>

namespace envhost::e2b {

Lease::Lease(const Setup& setup, const Settings& settings)
    : setup_{setup}, settings_{settings}, cloud_{settings}, id_{settings.sandbox_id.value_or("")} {
  if (is_attached() && !is_sandbox_id(id_)) {
    throw Error{Code::invalid_argument, "[e2b] sandbox_id " + in_quotes(id_) +
                                            " is no sandbox's id; those are letters and digits"};
  }
  if (!is_attached() && (setup.lasting || !settings.auto_remove)) {
    const std::string key = setup.session + '\n' + settings.template_id + '\n' + cloud_.url();
    id_ = record_.emplace(setup.state_dir + "/sandbox-" + stable_hash(key)).read();
    // A server that has restarted may not get a call for this one in time.
    if (setup.lasting && !id_.empty()) {
      keep_alive_.emplace(cloud_, setup_, id_, settings_.timeout, KeepAlive::First::now);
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

void Lease::hold(const std::string& id) {
  const std::lock_guard lock{mutex_};
  id_ = id;
  expired_id_.clear();
}

Access Lease::acquire(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  const Fd record_lock = record_ ? record_->lock(cancel_fd) : Fd{};
  if (record_ && id().empty()) {
    hold(record_->read());
  }
  const std::string known = id();
  std::optional<Access> access =
      known.empty() ? cloud_.create(cancel_fd) : cloud_.connect(known, cancel_fd);
  if (!access) {
    keep_alive_.reset();
    std::unique_lock lock{mutex_};
    expired_id_ = known;
    lock.unlock();
    throw Error{Code::unavailable, expiry_message()};
  }
  hold(access->id);
  // Also of a known one, since the disk may have been full when that was made.
  if (record_ && record_->read().empty()) {
    record_->write(access->id);
  }
  keep_alive_.emplace(cloud_, setup_, access->id, settings_.timeout, KeepAlive::First::later);
  return std::move(*access);
}

Life Lease::life() {
  const std::string known = id();
  const Life life = known.empty() ? Life::gone : cloud_.life_of(known);
  if (life == Life::gone && !known.empty()) {
    const std::lock_guard lock{mutex_};
    expired_id_ = known;
  }
  return life;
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
  if (record_) {
    // Another envhost may have replaced it already.
    if (const Fd record_lock = record_->lock(-1); record_->read() == id) {
      record_->write("");
    }
  }
  const std::lock_guard lock{mutex_};
  id_.clear();
}

void Lease::pause(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  if (const std::string known = id(); !known.empty()) {
    cloud_.pause(known, cancel_fd);
    keep_alive_.reset();
  }
}

void Lease::kill(int cancel_fd) {
  const std::lock_guard change{change_mutex_};
  if (const std::string known = id(); !known.empty() && !is_attached()) {
    cloud_.kill(known, cancel_fd);
    forget(known);
  }
}

}  // namespace envhost::e2b
