#include "store/store.hpp"

#include <sys/file.h>

#include <cinttypes>
#include <cstdio>
#include <thread>

#include "store/layout.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t ledger_size = 23;
constexpr const char* lock_name = "envhost-lock";
constexpr const char* commands_file = "envhost-commands";

}  // namespace

Store::Store(fs::path path, std::string workspace, const std::string& session)
    : path_{std::move(path)}, workspace_{std::move(workspace)}, log_{path_, session} {}

Store::Lock::Lock(Store& store, const std::function<void()>& while_waiting)
    : store_{store}, turn_{store.mutex_, std::defer_lock}, objects_{store.path_} {
  while (!turn_.try_lock_for(std::chrono::milliseconds{50})) {
    while_waiting();
  }
  lock_file(while_waiting);
  try {
    // If another host has been here, this may be a new store in the old one's place.
    if (!store_.lock_as_left_ || store_.lock_as_left_ != FileVersion::of(file_.get())) {
      store_.lock_as_left_.reset();
      complete_layout(store_.path_, store_.workspace_);
    }
    read_ledger();
    store_.log_.catch_up();
  } catch (...) {
    store_.log_.close();
    throw;
  }
}

Store::Lock::~Lock() {
  store_.log_.close();
  store_.lock_as_left_ = FileVersion::of(file_.get());
  // Closing is not enough while a child that is being started has a copy of the descriptor.
  ::flock(file_.get(), LOCK_UN);
}

void Store::Lock::lock_file(const std::function<void()>& while_waiting) {
  if (store_.lock_as_left_) {
    file_.reset(::open((path() / lock_name).c_str(), O_RDWR | O_CLOEXEC));
  }
  // Deleting the store is how a user frees its disk, also while a host runs.
  if (!file_) {
    store_.lock_as_left_.reset();
    file_ = open_lock_file(path());
  }
  for (std::chrono::microseconds pause{200}; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0;
       pause = std::min(pause * 2, std::chrono::microseconds{10'000})) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      throw system_failure("cannot lock the checkpoint store");
    }
    while_waiting();
    std::this_thread::sleep_for(pause);
  }
}

Fd Store::Lock::mark_command() const {
  Fd file = open_file(path() / commands_file, O_RDONLY | O_CREAT);
  ::flock(file.get(), LOCK_SH);
  return file;
}

bool Store::Lock::no_command_runs() const {
  const LockedFile file{open_file(path() / commands_file, O_RDONLY | O_CREAT)};
  return ::flock(file.fd.get(), LOCK_EX | LOCK_NB) == 0;
}

// Whatever cannot be read counts as unfinished, and a sweep then works it out again.
void Store::Lock::read_ledger() {
  std::array<char, ledger_size + 1> text{};
  if (::pread(file_.get(), text.data(), ledger_size, 0) == ledger_size) {
    char* at = text.data();
    ledger_.bytes = std::strtoll(at, &at, 10);
    ledger_.unfinished = std::string_view{at} != " 0\n";
  }
}

void Store::Lock::set_ledger(const Ledger& ledger) {
  std::array<char, 2 * ledger_size> text{};
  std::snprintf(text.data(), text.size(), "%020" PRId64 " %d\n", ledger.bytes,
                ledger.unfinished ? 1 : 0);
  if (::pwrite(file_.get(), text.data(), ledger_size, 0) != ledger_size) {
    throw system_failure("cannot write to the checkpoint store");
  }
  ledger_ = ledger;
}

}  // namespace envhost::checkpoint
