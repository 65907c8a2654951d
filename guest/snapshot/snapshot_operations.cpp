#include "guest/files/staged_file.hpp"
#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/folder_trail.hpp"
#include "guest/snapshot/read_ahead.hpp"
#include "guest/snapshot/record_sender.hpp"

namespace envhost::guest {
namespace {

Source& records_of(const Scope& scope) {
  if (scope.call.input == nullptr) {
    throw Error{Code::invalid_argument, std::string{scope.call.operation} + " needs records"};
  }
  return *scope.call.input;
}

// Checkpoints hold no owners. What root restores goes to whoever owns that name, or else its
// folder.
class Heir {
 public:
  Heir(int parent, const std::string& name, const User& user) : parent_{parent}, name_{name} {
    if (user.uid == 0) {
      owner_ = stat_at(parent, name);
      owner_ = owner_ ? owner_ : stat_at(parent, ".");
    }
  }

  // Of an open file, or else of whatever has the name now. A failure leaves it root's.
  void take_over(int fd = -1) const {
    if (owner_) {
      [[maybe_unused]] const int outcome = fd >= 0
                                               ? ::fchown(fd, owner_->st_uid, owner_->st_gid)
                                               : ::fchownat(parent_, name_.c_str(), owner_->st_uid,
                                                            owner_->st_gid, AT_SYMLINK_NOFOLLOW);
    }
  }

 private:
  int parent_;
  const std::string& name_;
  std::optional<struct stat> owner_;
};

void apply(const TreeRecord& record, FolderTrail& trail, const User& user) {
  const auto check = [&](bool worked) {
    if (!worked) {
      throw system_failure("cannot restore " + in_quotes(record.path));
    }
  };
  const int parent = trail.parent_of(record.path);
  const std::string name = last_name(record.path);
  check(parent >= 0);
  errno = EINVAL;
  check(name != ".git" && record.state.has_content() == record.content.has_value());
  trail.make_writable();
  const Heir heir{parent, name, user};
  if (record.state.kind == NodeKind::absent) {
    check(::unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT ||
          (errno == EISDIR && ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0));
  } else if (record.state.kind == NodeKind::folder) {
    check((::mkdirat(parent, name.c_str(), S_IRWXU) == 0 || errno == EEXIST) && trail.enter(name));
    heir.take_over();
    trail.set_mode_on_leaving(record.state.mode);
  } else if (record.state.kind == NodeKind::link) {
    replace_with_link(parent, name, record.path, [&](const char* staged) {
      return ::symlinkat(record.content->c_str(), parent, staged);
    });
    heir.take_over();
  } else if (record.state.kind == NodeKind::file) {
    // A new file, so that no other name of the old one is written through.
    StagedFile file{parent, name, record.path, 0600};
    file.write(*record.content);
    heir.take_over(file.fd());
    ::fchmod(file.fd(), record.state.mode);
    file.commit();
  }
}

TreeRecord as_it_is_now(TreeRecord record, FolderTrail& trail, std::int64_t max_size) {
  if (const int parent = trail.parent_of(record.path); parent >= 0) {
    read_into(record, parent, last_name(record.path), max_size, is_local(parent));
  } else if (code_of_errno(errno) == Code::busy) {
    throw system_failure("cannot read " + in_quotes(record.path));
  } else {
    record.state = errno == EACCES ? NodeState::skipped(SkipReason::unreadable) : NodeState{};
  }
  return record;
}

}  // namespace

ScanWorkspace::Result answer(const ScanWorkspace& request, Scope& scope) {
  // Asked first: a process that ends during the look may still have written beside it.
  const bool processes_running = scope.session.state.has_running_commands();
  return {scope.session.tracker.look(request, scope), processes_running, scope.session.ephemeral,
          scope.session.place, scope.session.sandbox};
}

ReadWorkspace::Result answer(const ReadWorkspace& request, Scope& scope) {
  FolderTrail trail{scope.workspace().open_top()};
  RecordSender sender{scope.sink()};
  ReadAhead ahead;
  std::vector<TreeRecord> waiting;
  std::size_t group_size = 2;  // the first few show whether the files are cached
  const auto send_waiting = [&] {
    ahead.ask_for(waiting, trail);
    for (TreeRecord& record : waiting) {
      sender.send(as_it_is_now(std::move(record), trail, request.max_file_size));
    }
    waiting.clear();
  };
  TreeRecordReader{[&](TreeRecord record) {
    record.content.reset();
    waiting.push_back(std::move(record));
    if (waiting.size() == group_size) {
      send_waiting();
      group_size = ReadAhead::files_at_once;
    }
  }}.read_all(records_of(scope));
  send_waiting();
  sender.flush();
  return {};
}

ApplyToWorkspace::Result answer(const ApplyToWorkspace& /*request*/, Scope& scope) {
  FolderTrail trail{scope.workspace().open_top()};
  ApplyToWorkspace::Result result;
  TreeRecordReader{[&](const TreeRecord& record) {
    try {
      apply(record, trail, scope.user);
      scope.session.tracker.keep_captured(record);
    } catch (const Error& error) {
      if (result.failures++ == 0) {
        result.first_failure = error.what();
      }
    }
  }}.read_all(records_of(scope));
  return result;
}

}  // namespace envhost::guest
