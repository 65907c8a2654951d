#include "guest/snapshot/tracker.hpp"

#include <envhost/base64.hpp>
#include <envhost/streams.hpp>

#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "guest/snapshot/file_reader.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/metadata.hpp"
#include "guest/snapshot/mount_watch.hpp"
#include "guest/snapshot/scan.hpp"
#include "guest/snapshot/watcher.hpp"
#include "paths/real_path.hpp"
#include "text/random_id.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t largest_report = limits::mib;

// A link has two: some operations change the link, and others what it leads to.
std::vector<ScanWorkspace::Target> resolve_targets(const std::vector<std::string>& given,
                                                   const Workspace& workspace) {
  std::vector<ScanWorkspace::Target> targets;
  for (const std::string& one : given) {
    for (bool follows = false, is_link = true; std::exchange(is_link, false); follows = true) {
      ScanWorkspace::Target target{.given = one, .through_link = follows};
      try {
        const Location location = workspace.find(one, {.follow_last_link = follows});
        const std::optional<struct stat> status = stat_at(location.parent.get(), location.name);
        is_link = !follows && status && S_ISLNK(status->st_mode);
        target.exists = status.has_value();
        target.path = location.path;
      } catch (const Error&) {
        // Its folders may be about to be made. If not, the operation will say what is wrong.
        target.path = real_path(std::filesystem::path{workspace.working_directory()} / one);
      }
      if (lies_in(target.path, workspace.path())) {
        target.path.erase(0, join_path(workspace.path(), "").size());
        targets.push_back(std::move(target));
      } else if (workspace.covers_machine()) {
        target.path = stored_path(target.path);
        targets.push_back(std::move(target));
      }
    }
  }
  return targets;
}

// Call it before the scan: a process that ends meanwhile may still have written beside it.
ScanWorkspace::Result facts_about(const Session& session, const std::vector<std::string>& targets) {
  return {.processes_running = session.state.has_running_commands(),
          .ephemeral = session.ephemeral,
          .place = session.place,
          .sandbox = session.sandbox,
          .targets = resolve_targets(targets, session.workspace)};
}

}  // namespace

struct Tracker::State {
  explicit State(const ScanWorkspace& request) : rules{request}, watcher{request.watch} {}

  // The tracked folder that holds a path. Null if there is none.
  TrackedFolder* parent_of(std::string_view path) {
    TrackedFolder* folder = &top;
    for_each_name(path, [&](std::string_view name, bool is_last) {
      if (folder != nullptr && !is_last) {
        const auto found = folder->entries.find(name);
        folder = found != folder->entries.end() ? found->second.folder.get() : nullptr;
      }
    });
    return folder;
  }

  TrackedNode* node_at(std::string_view path) {
    TrackedFolder* folder = parent_of(path);
    if (folder == nullptr) {
      return nullptr;
    }
    const auto found = folder->entries.find(last_name(path));
    return found != folder->entries.end() ? &found->second : nullptr;
  }

  void assume(const TreeRecord& record) {
    if (record.path == top_path) {
      top_state = record.state;
    } else if (TrackedFolder* folder = parent_of(record.path)) {
      const std::string name = last_name(record.path);
      TrackedNode& node = folder->entries[name];
      node = {.state = record.state, .stamp = record.stamp, .fingerprint = record.fingerprint};
      if (record.state.kind == NodeKind::folder && !record.state.pristine) {
        node.folder = std::make_unique<TrackedFolder>(watcher, folder, name);
      }
    }
  }

  // Drops the records that the caller has now shown that it has. False for an unknown token.
  bool accept(const std::string& shown) {
    if (offer && offer->token == shown) {
      token = shown;
      unconfirmed.erase(0, offer->size);
      changes_end -= std::min(changes_end, offer->size);
      offer.reset();
    }
    return shown == token;
  }

  // Reports the mode of the workspace's own folder, with metadata as the sign that this tree has
  // that of all its paths. Returns false if that shuts the guest out.
  bool scan_top(const Workspace& workspace, RecordSender& sender) {
    std::optional<struct stat> status = stat_at(AT_FDCWD, workspace.path());
    if (!status || !S_ISDIR(status->st_mode)) {
      status = stat_at(workspace.open_top().get(), ".").value();
    }
    const auto mode = static_cast<std::uint16_t>(status->st_mode & ALLPERMS);
    const NodeState state{.kind = NodeKind::folder,
                          .mode = mode,
                          .metadata = workspace.covers_machine()
                                          ? metadata_at(AT_FDCWD, workspace.path(), *status)
                                          : carried_metadata_of_top(workspace.path(), *status)};
    if (std::exchange(top_owner, Owner::of(*status)) != Owner::of(*status)) {
      top.mark_all();
    }
    if (std::exchange(top_state, state) != state) {
      sender.send({std::string{top_path}, state});
    }
    if (std::exchange(top_identity, identity_of(*status)) != identity_of(*status)) {
      top.mark_all();
    }
    constexpr mode_t entering = S_IRUSR | S_IXUSR;
    return (mode & entering) == entering ||
           stat_at(open_directory(AT_FDCWD, workspace.path()).get(), ".");
  }

  void mark_mounts(const std::string& workspace) {
    if (mounts.refresh(workspace)) {
      top.mark_all();
    }
    for (const std::string& path : mounts.paths()) {
      const TrackedNode* node = node_at(path);
      if (node == nullptr || !node->state.has_content()) {
        continue;
      }
      if (const auto status = stat_at(AT_FDCWD, join_path(workspace, path));
          !status || stamp_of(*status) != node->stamp) {
        parent_of(path)->mark(last_name(path), Dirty::check);
      }
    }
  }

  // True if it found a change.
  bool scan(ScanWorkspace::Result& facts, const Scope& scope, Sink& sink) {
    const Workspace& workspace = scope.session.workspace;
    RecordSender sender{sink};
    const bool knows_attributes = top_state.metadata != nullptr;
    const bool can_enter = scan_top(workspace, sender);
    if (!watcher.collect()) {
      top.mark_all();
    }
    mark_mounts(workspace.path());
    for (const ScanWorkspace::Target& target : facts.targets) {
      if (TrackedFolder* folder = target.path.empty() ? nullptr : parent_of(target.path)) {
        folder->mark(last_name(target.path), Dirty::check);
      }
    }
    if (top.all_dirty || top.dirty.contains(".git")) {
      const bool had_one = worktree.has_value();  // `git rm -r .` does not end that
      worktree = OuterGit::of(workspace.path());
      if (worktree && !had_one && !worktree->is_about(workspace.path())) {
        worktree.reset();
      }
      // A copy of the workspace that dies with its container is a new folder each time.
      identity =
          facts.ephemeral || facts.sandbox ? std::nullopt : wire::folder_identity(workspace.path());
    }
    const User& usual = scope.session.accounts.usual();
    const ScanSetting setting{workspace.path(),
                              rules,
                              scope.session.outer_ignores,
                              worktree,
                              written,
                              sender,
                              scope.call,
                              scope.session.machine.get(),
                              /*lists_image=*/false,
                              top_owner,
                              {usual.uid, usual.gid},
                              knows_attributes};
    bool again = can_enter && (top.all_dirty || !top.dirty.empty());
    for (int round = 0; again && round < 2; ++round) {
      again = Scan{setting}.run(top, workspace.open_top());
    }
    sender.flush();
    written = {};
    facts.folder = identity;
    return sender.has_sent_change();
  }

  void scan_unconfirmed(ScanWorkspace::Result& facts, const Scope& scope) {
    FunctionSink keep{[this](Channel, std::string_view bytes) { unconfirmed += bytes; }};
    if (scan(facts, scope, keep)) {
      changes_end = unconfirmed.size();
    }
  }

  // A report that has been sent, and covers the first `size` bytes of `unconfirmed`.
  struct Offer {
    std::string token;
    std::size_t size;
  };

  CaptureRules rules;
  Watcher watcher;
  MountWatch mounts;
  TrackedFolder top{watcher, nullptr, ""};
  FileIdentity top_identity{};
  NodeState top_state;
  Owner top_owner;
  std::optional<std::string> identity;
  std::optional<OuterGit> worktree;
  std::unordered_map<std::string, std::uint64_t> written;
  std::string token;
  std::string unconfirmed;      // the records since `token`
  std::size_t changes_end = 0;  // what follows in `unconfirmed` only renews stamps
  std::optional<Offer> offer;
};

Tracker::Tracker() = default;
Tracker::~Tracker() = default;

// Each scan puts the state back only on success: after a failure, nobody knows what was reported.
ScanWorkspace::Result Tracker::scan(const ScanWorkspace& request, const Scope& scope) {
  ScanWorkspace::Result result = facts_about(scope.session, request.targets);
  const std::lock_guard lock{mutex_};
  std::unique_ptr<State> state = std::move(state_);
  if (request.token && (!state || !state->accept(*request.token))) {
    return result;
  }
  if (!request.token) {
    state.reset();
    state = std::make_unique<State>(request);
    if (scope.call.input != nullptr) {
      TreeRecordReader{[&](const TreeRecord& record) { state->assume(record); }}.read_all(
          *scope.call.input);
    }
  }
  if (request.full) {
    state->top.mark_all();
  }
  scope.sink().write(Channel::data, std::exchange(state->unconfirmed, {}));
  state->changes_end = 0;
  state->offer.reset();
  state->scan(result, scope, scope.sink());
  result.token = state->token = random_id();
  state_ = std::move(state);
  return result;
}

bool Tracker::is_unchanged(const wire::ChangeRequest& request, const Scope& scope) {
  ScanWorkspace::Result facts = facts_about(scope.session, request.targets);
  const std::lock_guard lock{mutex_};
  if (!state_ || !state_->accept(request.token)) {
    return false;
  }
  std::unique_ptr<State> state = std::move(state_);
  state->scan_unconfirmed(facts, scope);
  state_ = std::move(state);
  return state_->changes_end == 0;
}

wire::ChangeReport Tracker::report(const wire::ChangeRequest& request, const Scope& scope) {
  wire::ChangeReport report{facts_about(scope.session, request.targets)};
  const std::lock_guard lock{mutex_};
  if (!state_ || !state_->accept(request.token) || state_->offer) {
    return report;
  }
  std::unique_ptr<State> state = std::move(state_);
  state->scan_unconfirmed(report, scope);
  if (state->unconfirmed.empty()) {
    report.token = state->token;
  } else if (state->unconfirmed.size() <= largest_report) {
    report.token = state->offer.emplace(State::Offer{random_id(), state->unconfirmed.size()}).token;
    report.records = base64::encode(state->unconfirmed);
  }
  state_ = std::move(state);
  return report;
}

void Tracker::note_read(const TreeRecord& record) {
  const std::uint64_t hash = record.payload == Payload::whole && record.size <= largest_inline
                                 ? hash_of_content(record.content)
                                 : 0;
  const std::lock_guard lock{mutex_};
  TrackedNode* node = state_ ? state_->node_at(record.path) : nullptr;
  if (node == nullptr || !node->state.has_content()) {
    return;
  }
  // The caller will take in any records that came after the last confirmed ones, and those may be
  // older than this reading.
  const std::size_t offered = state_->offer ? state_->offer->size : 0;
  const bool is_latest = state_->unconfirmed.size() == offered;
  node->stamp = is_latest ? record.stamp : 0;
  node->content_hash = is_latest ? hash : 0;
  if (is_latest) {
    node->state = record.state;
    node->fingerprint = record.fingerprint;
  }
  if (node->stamp == 0) {
    state_->parent_of(record.path)->mark(last_name(record.path), Dirty::check);
  }
}

void Tracker::note_written(const std::string& path, std::uint64_t stamp) {
  const std::lock_guard lock{mutex_};
  if (state_) {
    state_->written[path] = stamp;
  }
}

bool Tracker::is_as_scanned(const std::string& path, const struct stat& status) {
  const std::lock_guard lock{mutex_};
  const TrackedNode* node = state_ ? state_->node_at(path) : nullptr;
  return !state_ || (node != nullptr && node->state.kind != NodeKind::absent &&
                     (node->state == NodeState::skipped(SkipReason::special) ||
                      node->state == NodeState::skipped(SkipReason::cache) ||
                      node->fingerprint == wire::fingerprint_of(status)));
}

bool Tracker::is_as_written(const std::string& path, const struct stat& status) {
  const std::lock_guard lock{mutex_};
  return state_ && state_->written.contains(path) && state_->written.at(path) == stamp_of(status);
}

bool Tracker::is_captured(const std::string& path) {
  const std::lock_guard lock{mutex_};
  const TrackedNode* node = state_ ? state_->node_at(path) : nullptr;
  return state_ &&
         (state_->written.contains(path) || (node != nullptr && node->state.is_captured()));
}

void Tracker::distrust_watches() {
  const std::lock_guard lock{mutex_};
  if (state_) {
    state_->top.mark_all();
  }
}

ScanWorkspace::Result answer(const ScanWorkspace& request, Scope& scope) {
  return scope.session.tracker.scan(request, scope);
}

wire::ListImage::Result answer(const wire::ListImage& request, Scope& scope) {
  const Session& session = scope.session;
  if (!session.machine) {
    throw Error{Code::unsupported, "this stream covers only the workspace"};
  }
  if (request.known != session.machine->image()) {
    Watcher none{false};
    TrackedFolder top{none, nullptr, ""};
    RecordSender sender{scope.sink()};
    Scan{{session.workspace.path(),
          CaptureRules{{}},
          session.outer_ignores,
          {},
          {},
          sender,
          scope.call,
          session.machine.get(),
          /*lists_image=*/true}}
        .run(top, session.workspace.open_top());
    sender.flush();
  }
  return {session.machine->image()};
}

Result with_change_report(const Scope& scope, const std::function<Result()>& run) {
  const json::value* asked = scope.call.context.object().if_contains(wire::ChangeRequest::key);
  if (asked == nullptr) {
    return run();
  }
  const auto request = from_object<wire::ChangeRequest>(asked->as_object());
  if (request.operation != scope.call.operation) {
    return run();
  }
  // A checkpoint is the same whoever's call it surrounds.
  const User usual = scope.session.machine ? User{} : scope.session.accounts.usual();
  if (const ActingAs acting{usual};
      request.only_if_unchanged && !scope.session.tracker.is_unchanged(request, scope)) {
    throw Error{Code::conflict, "files have changed since the last checkpoint"};
  }
  Result result = run();
  try {
    const ActingAs acting{usual};
    result.edit()[wire::ChangeReport::key] =
        to_object(scope.session.tracker.report(request, scope));
  } catch (const Error&) {
    // The call has run, so its result must go out. The caller then scans, and meets the failure.
  }
  return result;
}

}  // namespace envhost::guest
