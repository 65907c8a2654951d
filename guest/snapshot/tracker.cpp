#include "guest/snapshot/tracker.hpp"

#include "guest/files/tree_walker.hpp"
#include "guest/session.hpp"
#include "guest/snapshot/look.hpp"
#include "guest/snapshot/watcher.hpp"
#include "text/random_id.hpp"

namespace envhost::guest {

struct Tracker::State {
  explicit State(const ScanWorkspace& request) : rules{request}, watcher{request.watch} {}

  // The tracked folder that a path leads into, and the name in it. Null if there is none.
  std::pair<TrackedFolder*, std::string> locate(std::string_view path) {
    TrackedFolder* folder = &top;
    for_each_name(path, [&](std::string_view name, bool is_last) {
      if (folder != nullptr && !is_last) {
        const auto found = folder->entries.find(name);
        folder = found != folder->entries.end() ? found->second.folder.get() : nullptr;
      }
    });
    return {folder, std::string{path.substr(path.rfind('/') + 1)}};
  }

  void assume(const TreeRecord& record) {
    if (const auto [folder, name] = locate(record.path); folder != nullptr) {
      TrackedNode& node = folder->entries[name];
      node.state = record.state;
      node.stamp = record.stamp;
      if (record.state.kind != NodeKind::folder) {
        node.folder.reset();
      } else if (!node.folder) {
        node.folder = std::make_unique<TrackedFolder>(watcher, folder, name);
      }
    }
  }

  void doubt(std::string_view path, Doubt level) {
    if (const auto [folder, name] = locate(path); folder != nullptr) {
      folder->doubt(name, level);
    }
  }

  void doubt_target(const std::string& target, const Workspace& workspace) {
    try {
      const std::string prefix = join_path(workspace.path(), "");
      if (const std::string path = workspace.find(target).path;
          path.starts_with(prefix) && path != prefix) {
        doubt(path.substr(prefix.size()), Doubt::changed);
      }
    } catch (const Error&) {
      // Nothing is there to lose, and the operation itself will say what is wrong.
    }
  }

  CaptureRules rules;
  Watcher watcher;
  TrackedFolder top{watcher, nullptr, ""};
  std::pair<dev_t, ino_t> top_identity{};
  std::string token;
};

Tracker::Tracker() = default;
Tracker::~Tracker() = default;

std::optional<std::string> Tracker::look(const ScanWorkspace& request, const Scope& scope) {
  const std::lock_guard lock{mutex_};
  // Put back only on success: after a failure, nobody knows what the caller has heard.
  std::unique_ptr<State> state = std::move(state_);
  if (request.token && (!state || state->token != *request.token)) {
    return {};
  }
  if (!request.token) {
    state.reset();
    state = std::make_unique<State>(request);
    if (scope.call.input != nullptr) {
      TreeRecordReader{[&](const TreeRecord& record) { state->assume(record); }}.read_all(
          *scope.call.input);
    }
  }
  const Fd top = scope.workspace().open_top();
  struct stat status{};
  ::fstat(top.get(), &status);
  const std::pair identity{status.st_dev, status.st_ino};
  const bool was_replaced = std::exchange(state->top_identity, identity) != identity;
  if (!state->watcher.collect() || request.full || was_replaced) {
    state->top.doubt_all();
  }
  for (const std::string& target : request.targets) {
    state->doubt_target(target, scope.session.workspace);
  }
  RecordSender sender{scope.sink()};
  bool again = state->top.wholly_doubted || !state->top.doubts.empty();
  for (int round = 0; again && round < 2; ++round) {
    again = Look{state->rules, sender, scope.call}.run(state->top, open_directory(top.get(), "."));
  }
  sender.flush();
  state->token = random_id();
  state_ = std::move(state);
  return state_->token;
}

void Tracker::keep_captured(const TreeRecord& restored) {
  const std::lock_guard lock{mutex_};
  if (state_ && restored.state.is_captured()) {
    // No real mode equals this one, so the next look reports the path.
    state_->assume({restored.path, {.kind = restored.state.kind, .mode = 0xFFFF}});
    state_->doubt(restored.path, Doubt::check);
  }
}

}  // namespace envhost::guest
