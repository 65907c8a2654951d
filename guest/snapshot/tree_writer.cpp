// apply_to_workspace: writes, renames and deletes what a stream of records asks for.
#include "guest/files/staged_file.hpp"
#include "guest/operations.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/folder_trail.hpp"
#include "guest/snapshot/metadata.hpp"
#include "paths/access_lists.hpp"

namespace envhost::guest {
namespace {

class TreeWriter {
 public:
  explicit TreeWriter(Scope& scope) : scope_{scope} {}

  void take(const TreeRecord& record) {
    try {
      record.payload >= Payload::end ? continue_file(record) : apply(record);
    } catch (...) {
      file_.reset();
      scope_.session.tracker.distrust_watches();
      if (const Error error = current_error(); result.failures++ == 0) {
        result.first_failure = error.what();
        result.first_code = name_of(error.code());
      }
    }
  }

  // Each new link changes the stamp of all of a file's names, so they are noted after the last.
  void note_linked_files() {
    for (const auto& [first_name, file] : linked_) {
      for (const std::string& path : file.names) {
        note_if_dated(trail_.parent_of(path), path, file.modified);
      }
    }
  }

  ApplyToWorkspace::Result result;

 private:
  // A file that was written, and has then been given more names.
  struct LinkedFile {
    timespec modified{};
    std::vector<std::string> names;
  };

  void check(bool worked) const {
    // A folder that has gained a file, or a mount, is not as the caller saw it.
    if (!worked && (errno == ENOTEMPTY || errno == EXDEV)) {
      throw changed_meanwhile();
    }
    if (!worked) {
      throw system_failure("cannot restore " + in_quotes(shown_path(path_)));
    }
  }

  [[nodiscard]] Error changed_meanwhile() const {
    return {Code::conflict, in_quotes(shown_path(path_)) + " changed while it was being restored"};
  }

  // No scan sees into a pristine folder. Nor does it see the image's files that fuse-overlayfs
  // brings back, unlisted, when a removed folder is made again.
  [[nodiscard]] bool is_left_from_image(const std::optional<struct stat>& status) const {
    return machine_ != nullptr && status &&
           (is_in_machine(path_)
                ? machine_->has_old_contents(*status)
                : machine_->is_of_image(*status) &&
                      machine_->is_on_root(join_path(scope_.workspace().path(), path_)));
  }

  void apply(const TreeRecord& record) {
    file_.reset();
    path_ = record.path;
    metadata_ = record.state.metadata;
    if (record.payload == Payload::unchanged && record.size == 1 && metadata_) {
      change_owner(record.state);
      return;
    }
    // Carried metadata goes only with a path that is made, and a machine's only onto a machine.
    if (metadata_ &&
        (metadata_->is_carried() ? record.payload == Payload::unchanged || path_ == top_path
                                 : machine_ == nullptr)) {
      metadata_.reset();
    }
    if (path_ == top_path || (path_ == machine_folder && machine_ != nullptr)) {
      trail_.leave();
      const std::string folder = path_ == top_path ? scope_.workspace().path() : "/";
      check(!metadata_ || set_metadata(AT_FDCWD, folder, *metadata_));
      check(::chmod(folder.c_str(), record.state.mode) == 0);
      return;
    }
    if (path_ == join_path(worktree_folder, worktree_branch_file)) {
      OuterGit::of(scope_.workspace().path()).value().set_branches(record.content);
      return;
    }
    // The repository may keep other logs in that folder, which no record shows.
    if (path_ == join_path(worktree_folder, "logs") && record.state.kind == NodeKind::absent) {
      return;
    }
    parent_ = trail_.parent_of(path_);
    check(parent_ >= 0);
    name_ = last_name(path_);
    if (record.payload == Payload::unchanged) {
      check(!metadata_ || set_metadata(parent_, name_, *metadata_));
      set_mode(record.state.metadata.get(), record.state.mode);
      return;
    }
    trail_.make_writable();
    old_ = stat_at(parent_, name_);
    if (old_ && !S_ISDIR(old_->st_mode) && !scope_.session.tracker.is_as_scanned(path_, *old_) &&
        !is_left_from_image(old_)) {
      throw changed_meanwhile();
    }
    if (is_in_machine(path_) && machine_ != nullptr &&
        machine_->engine_files().has(shown_path(path_))) {
      write_engine_file(record);
    } else if (record.payload == Payload::moved && record.size == 1) {
      link_to(record.content, record.state.mode);
    } else if (record.payload == Payload::moved) {
      move_from(record.content);
    } else if (record.state.kind == NodeKind::absent) {
      remove(record.payload == Payload::recursive);
    } else if (record.state.kind == NodeKind::folder) {
      make_folder(record.state.mode);
    } else if (record.state.kind == NodeKind::link) {
      replace_with_link(parent_, name_, path_, [&](const char* staged) {
        return ::symlinkat(record.content.c_str(), parent_, staged);
      });
      hand_over(/*is_new=*/true);
    } else if (record.state.kind == NodeKind::file) {
      // A new file, so that no other name of the old one is written through.
      file_.emplace(parent_, name_, path_, 0600);
      file_->write(record.content);
      if (record.payload != Payload::chunked) {
        commit(record.state.mode);
      }
    }
  }

  void change_owner(const NodeState& state) {
    const bool is_top = path_ == top_path;
    const int parent = is_top ? AT_FDCWD : trail_.parent_of(path_);
    check(is_top || parent >= 0);
    const std::string name = is_top ? scope_.workspace().path() : last_name(path_);
    change_metadata(parent, name, *metadata_, state.mode, path_);
  }

  // The file cannot be deleted, and an older checkpoint that lacks it merely did not know it.
  void write_engine_file(const TreeRecord& record) {
    if (record.state.kind != NodeKind::file || record.payload != Payload::whole) {
      machine_->engine_files().reset(shown_path(path_));
      return;
    }
    machine_->engine_files().restore(shown_path(path_), record.content);
    hand_over(/*is_new=*/false);
    check((old_ && (old_->st_mode & ALLPERMS) == record.state.mode) ||
          ::fchmodat(parent_, name_.c_str(), record.state.mode, 0) == 0);
  }

  void continue_file(const TreeRecord& record) {
    if (!file_) {
      return;  // its failure has been counted
    }
    if (record.payload == Payload::chunk) {
      file_->write(record.content);
    } else if (record.payload == Payload::zeros) {
      const off_t end = ::lseek(file_->fd(), static_cast<off_t>(record.size), SEEK_CUR);
      check(end >= 0 && ::ftruncate(file_->fd(), end) == 0);
    } else {
      commit(record.state.mode);
    }
  }

  void commit(mode_t mode) {
    if (!metadata_) {
      drop_inherited_lists(file_->fd());
    }
    hand_over(/*is_new=*/true, file_->fd());
    mode = mode_of_made(mode, file_->fd());
    ::fchmod(file_->fd(), metadata_ ? mode_for_list(file_->fd(), "", *metadata_, mode) : mode);
    if (old_) {
      file_->commit();
      remove_compiled_python();
    } else {
      commit_new();
    }
    if (metadata_ && metadata_->modified_ns != 0) {
      keep_time();
      return;
    }
    // Git trusts the stat data of files that are older than its index, and this index is an old
    // one.
    const bool is_git_index = name_ == "index" && stat_at(parent_, "HEAD").has_value();
    const std::optional<timespec> date =
        date_before_now(file_->fd(), is_git_index || path_.ends_with(".git/index"));
    file_.reset();  // it may remove a temporary name, which changes the stamp
    if (date) {
      note_if_dated(parent_, path_, *date);
    }
  }

  // A file that still has the time that it was given has not been written since.
  void note_if_dated(int parent, const std::string& path, const timespec& date) const {
    if (const std::optional<struct stat> status = stat_at(parent, last_name(path));
        status && status->st_mtim.tv_sec == date.tv_sec &&
        status->st_mtim.tv_nsec == date.tv_nsec) {
      scope_.session.tracker.note_written(path, stamp_of(*status));
    }
  }

  // Python takes compiled code for current if the source has the same size and second as before,
  // and a quick undo can leave both as they were. Compiled code that git tracks is not ours to
  // delete.
  void remove_compiled_python() const {
    const Fd cache = name_.ends_with(".py") ? open_directory(parent_, "__pycache__") : Fd{};
    const std::string folder = path_.substr(0, path_.size() - name_.size()) + "__pycache__/";
    for (const DirectoryEntry& entry :
         cache ? read_directory(cache.get()) : std::vector<DirectoryEntry>{}) {
      if (entry.name.starts_with(name_.substr(0, name_.size() - 2)) &&
          entry.name.ends_with(".pyc") &&
          !scope_.session.tracker.is_captured(folder + entry.name)) {
        ::unlinkat(cache.get(), entry.name.c_str(), 0);
      }
    }
  }

  void commit_new() {
    try {
      file_.value().commit_new();
    } catch (const Error& error) {
      if (error.code() != Code::already_exists || !is_left_from_image(stat_at(parent_, name_))) {
        throw;
      }
      file_.value().commit();
    }
  }

  // Any later write gives the file another time, so its stamp can be trusted at once.
  void keep_time() {
    const std::chrono::nanoseconds time{metadata_->modified_ns};
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
    const std::array times{timespec{.tv_nsec = UTIME_OMIT},
                           timespec{seconds.count(), (time - seconds).count()}};
    check(::futimens(file_.value().fd(), times.data()) == 0);
    file_.reset();
    note_if_dated(parent_, path_, times[1]);
  }

  void link_to(const std::string& path, mode_t mode) {
    FolderTrail other{scope_.workspace()};
    const int from = other.parent_of(path);
    check(from >= 0);
    if (const std::optional<struct stat> status = stat_at(from, last_name(path));
        status && !linked_.contains(path) && scope_.session.tracker.is_as_written(path, *status)) {
      linked_[path] = {status->st_mtim, {path}};
    }
    const bool is_carried = metadata_ && metadata_->is_carried();
    try {
      replace_with_link(parent_, name_, path_, [&](const char* staged) {
        return ::linkat(from, last_name(path).c_str(), parent_, staged, 0);
      });
    } catch (const Error&) {
      if (!is_carried) {
        throw;
      }
      // A mount may lie between the names, or the file may be another user's.
      copy_from(open_regular(from, last_name(path), O_RDONLY, path), mode);
      return;
    }
    if (const auto file = linked_.find(path); file != linked_.end()) {
      file->second.names.push_back(path_);
    } else if (is_carried && old_) {
      // A build must notice that this name has other contents now.
      ::utimensat(parent_, name_.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    }
    if (old_) {
      remove_compiled_python();
    }
  }

  void copy_from(const RegularFile& source, mode_t mode) {
    file_.emplace(parent_, name_, path_, 0600);
    std::array<char, 65536> buffer;
    while (const std::size_t count = read_some(source.fd.get(), buffer)) {
      file_->write({buffer.data(), count});
    }
    commit(mode);
  }

  void move_from(const std::string& path) {
    if (old_) {
      throw changed_meanwhile();
    }
    FolderTrail other{scope_.workspace()};
    const int from = other.parent_of(path);
    check(from >= 0);
    other.make_writable();
    check(::renameat(from, last_name(path).c_str(), parent_, name_.c_str()) == 0);
    // A build must notice the file, if this user may date it. A large one would be read again.
    if (const std::optional<struct stat> status = stat_at(parent_, name_);
        status && S_ISREG(status->st_mode) && status->st_size <= max_whole_file) {
      ::utimensat(parent_, name_.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    }
  }

  void remove(bool recursive) {
    if (recursive) {
      remove_tree({parent_, name_, path_});
    } else if (old_) {
      check(S_ISDIR(old_->st_mode) ? ::unlinkat(parent_, name_.c_str(), AT_REMOVEDIR) == 0
                                   : unlink_for_good(parent_, name_));
    }
  }

  // The mode must let the owner in. A record with the payload `unchanged` sets any other.
  void make_folder(mode_t mode) {
    bool is_made = ::mkdirat(parent_, name_.c_str(), S_IRWXU) == 0;
    if (!is_made && errno == EEXIST && !is_in_machine(path_) &&
        is_left_from_image(stat_at(parent_, name_))) {
      remove(/*recursive=*/true);
      is_made = ::mkdirat(parent_, name_.c_str(), S_IRWXU) == 0;
    }
    check(is_made || (old_ && S_ISDIR(old_->st_mode)));
    if (is_made && !metadata_) {
      drop_inherited_lists(open_directory(parent_, name_).get());
    }
    hand_over(is_made);
    set_mode(metadata_.get(), is_made ? mode_of_made(mode) : mode);
  }

  void set_mode(const PathMetadata* metadata, mode_t mode) const {
    const mode_t safe = metadata != nullptr ? mode_for_list(parent_, name_, *metadata, mode) : mode;
    check(::fchmodat(parent_, name_.c_str(), safe, AT_SYMLINK_NOFOLLOW) == 0);
  }

  // Unless its metadata names an owner, a path is to have that of its folder. With no metadata, it
  // goes first to whoever owned that name.
  [[nodiscard]] std::optional<Owner> unnamed_owner() const {
    const auto model = old_ && !metadata_ ? old_ : stat_at(parent_, ".");
    return model ? std::optional{Owner::of(*model)} : std::nullopt;
  }

  [[nodiscard]] mode_t mode_of_made(mode_t mode, int fd = -1) const {
    if (!relies_on_owner(mode)) {
      return mode;
    }
    struct stat made{};
    check((fd >= 0 ? ::fstat(fd, &made)
                   : ::fstatat(parent_, name_.c_str(), &made, AT_SYMLINK_NOFOLLOW)) == 0);
    const bool is_named = metadata_ && metadata_->gid != PathMetadata::as_folder;
    return mode_for_owner(
        made, is_named ? Owner{metadata_->uid, metadata_->gid} : unnamed_owner().value_or(Owner{}),
        mode);
  }

  // Only root can give a path away, and a failure leaves it root's.
  void hand_over(bool is_new, int fd = -1) const {
    if (scope_.user.uid == 0 && (!metadata_ || metadata_->uid == PathMetadata::as_folder)) {
      if (const std::optional<Owner> owner = unnamed_owner(); owner && *owner != Owner{}) {
        std::ignore = fd >= 0 ? ::fchown(fd, owner->uid, owner->gid)
                              : ::fchownat(parent_, name_.c_str(), owner->uid, owner->gid,
                                           AT_SYMLINK_NOFOLLOW);
      }
    }
    check(!metadata_ || (fd >= 0 ? set_metadata(fd, "", *metadata_, is_new)
                                 : set_metadata(parent_, name_, *metadata_, is_new)));
  }

  Scope& scope_;
  FolderTrail trail_{scope_.workspace()};
  const Machine* machine_ = scope_.session.machine.get();
  std::map<std::string, LinkedFile> linked_;
  // The rest is about the latest path.
  std::shared_ptr<const PathMetadata> metadata_;
  std::string path_;
  std::string name_;
  int parent_ = -1;
  std::optional<struct stat> old_;
  std::optional<StagedFile> file_;
};

}  // namespace

Nothing answer(const wire::EmptyWorkspace& /*request*/, Scope& scope) {
  const Fd top = scope.workspace().open_top();
  for (const DirectoryEntry& entry :
       scope.session.own_container ? read_directory(top.get()) : std::vector<DirectoryEntry>{}) {
    if (const Fd inner{::openat(top.get(), entry.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
        !is_mount_point(inner.get())) {
      remove_tree({top.get(), entry.name, entry.name});
    }
  }
  return {};
}

ApplyToWorkspace::Result answer(const ApplyToWorkspace& /*request*/, Scope& scope) {
  TreeWriter writer{scope};
  TreeRecordReader{[&](const TreeRecord& record) { writer.take(record); }}.read_all(scope.source());
  writer.note_linked_files();
  return writer.result;
}

}  // namespace envhost::guest
