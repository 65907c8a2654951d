#include "server/fleet/contents.hpp"

#include <envhost/operations/archives.hpp>
#include <envhost/operations/snapshots.hpp>
#include <envhost/streams.hpp>

#include "host/core/log.hpp"
#include "lib/trees/fork_repository.hpp"
#include "lib/trees/trees.hpp"
#include "paths/unnamed_file.hpp"
#include "server/fleet/python_installs.hpp"
#include "text/random_id.hpp"
#include "wire/merge_fork.hpp"

namespace envhost::server {
namespace {

// Reads at an offset of its own, so that several forks can read one descriptor at once.
class FileSource final : public Source {
 public:
  explicit FileSource(int fd) : fd_{fd} {}

  std::size_t read(std::span<char> buffer) override {
    const ssize_t count = ::pread(fd_, buffer.data(), buffer.size(), offset_);
    if (count < 0) {
      throw system_failure("cannot read the files to fork");
    }
    offset_ += count;
    return static_cast<std::size_t>(count);
  }

 private:
  int fd_;
  off_t offset_ = 0;
};

std::optional<std::string> live_folder_of(Environment& source, Depth depth) {
  try {
    const Result result = source.call_directly({.operation = LocateWorkspace::about.name}, depth);
    return from_object<LocateWorkspace::Result>(result.object()).folder;
  } catch (const Error& error) {
    if (error.code() != Code::unsupported) {
      throw;
    }
    return {};
  }
}

// Returns the workspace's path. "." would not do, since change_directory may have moved it.
std::string workspace_inside(Environment& environment, int cancel_fd) {
  const Result result = environment.call_directly(
      {.operation = EnvironmentStatus::about.name, .cancel_fd = cancel_fd}, Depth::backend);
  const std::string_view workspace = text_at(result.object(), "workspace");
  return std::string{workspace.empty() ? "." : workspace};
}

std::optional<Result> call_if_checkpointed(Environment& environment, const Call& call) {
  try {
    if (environment.find(ListCheckpoints::about.name) != nullptr) {
      return environment.call_directly(call, Depth::outermost);
    }
  } catch (const Error& error) {
    call.throw_if_cancelled();
    host::log(LogLevel::debug, std::string{"a fork shares no checkpoints: "} + error.what());
  }
  return {};
}

}  // namespace

void Contents::come_from(std::string path, const std::optional<fs::path>& folder) {
  origin_.names_original = folder && python_leads_to(path, *folder);
  origin_.original_path = std::move(path);
}

void Contents::come_from(Environment& source, int cancel_fd) {
  const std::optional<std::string> folder = live_folder_of(source, Depth::backend);
  if (const std::string path = workspace_inside(source, cancel_fd);
      path.starts_with('/') || folder) {
    come_from(path.starts_with('/') ? path : *folder, folder);
    original_folder_ = folder;  // a seed has none, so that it brings nothing from outside itself
  }
}

Result Contents::record(Environment& source, Call call, const fs::path& scratch) {
  constexpr std::string_view attempt = "cannot keep the files to fork";
  stream_ = unnamed_file_in(scratch, attempt);
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    if (channel == Channel::data) {
      write_all(stream_.get(), bytes, attempt);
    }
  }};
  call.output = &sink;
  return source.call_directly(std::move(call), Depth::outermost);
}

Contents Contents::of(const ServedEnvironment::Use& source, const Request& request) {
  if (request.checkpoint && source->find(ListCheckpoints::about.name) == nullptr) {
    throw Error{Code::unsupported,
                "this environment's pipeline takes no checkpoints; fork it without \"checkpoint\""};
  }
  Contents contents;
  if (source.served().catalogue_entry()->name != request.destination.name ||
      !contents.take_machine(*source, request)) {
    contents.take_workspace(*source, request);
  }
  contents.come_from(*source, request.cancel_fd);
  return contents;
}

// Returns whether that holds all that is wanted of the workspace too.
bool Contents::take_machine(Environment& source, const Request& request) {
  if (source.find(ListCheckpoints::about.name) == nullptr) {
    return false;
  }
  machine_ = {new fs::path{request.scratch / ("machine-" + random_id())},
              [](const fs::path* folder) {
                std::error_code left;  // the next server clears it away
                fs::remove_all(*folder, left);
                delete folder;  // NOLINT(cppcoreguidelines-owning-memory)
              }};
  wire::SaveMachine::Result saved;
  try {
    const Call call = Call{.cancel_fd = request.cancel_fd}.nested(
        wire::SaveMachine{*machine_, request.checkpoint});
    saved = from_object<wire::SaveMachine::Result>(
        source.call_directly(call, Depth::outermost).object());
  } catch (const Error& error) {
    // Behind the remote backend, the checkpoints are another server's.
    if (error.code() != Code::unsupported) {
      throw;
    }
  }
  checkpoint_ = saved.checkpoint;
  if (!checkpoint_) {
    machine_.reset();
    return false;
  }
  return request.checkpoint ||
         (saved.has_whole_workspace && !live_folder_of(source, Depth::backend));
}

void Contents::take_workspace(Environment& source, const Request& request) {
  const Call cause{.cancel_fd = request.cancel_fd};
  if (request.checkpoint) {
    is_archive_ = false;
    checkpoint_ = from_object<ExportCheckpoint::Result>(
        record(source, cause.nested(ExportCheckpoint{*request.checkpoint}), request.scratch)
            .object());
    // What lies outside the workspace is left behind as a whole.
    std::erase_if(checkpoint_->not_captured,
                  [](const NotCaptured& one) { return one.path.starts_with('/'); });
  } else {
    folder_ = request.destination.gives_own_folder() ? live_folder_of(source, Depth::outermost)
                                                     : std::nullopt;
    if (!folder_) {
      record(source, cause.nested(ExportArchive{{workspace_inside(source, request.cancel_fd)}}),
             request.scratch);
    }
    if (checkpoint_) {
      std::erase_if(checkpoint_->not_captured,
                    [](const NotCaptured& one) { return !one.path.starts_with('/'); });
    }
  }
  // The forks' stores share what the source's holds. A failure costs only disk.
  const ShareCheckpoints sharing{checkpoint_ ? std::optional{checkpoint_->id} : std::nullopt};
  if (const std::optional<Result> base =
          machine_ ? std::nullopt : call_if_checkpointed(source, cause.nested(sharing))) {
    base_ = from_object<StoreBase>(base->object());
  }
}

void Contents::save_to(const fs::path& folder, int cancel_fd) const {
  if (machine_) {
    fs::rename(*machine_, folder / "machine");
  }
  if (folder_) {
    copy_tree({.from = *folder_, .to = folder / "files", .cancel_fd = cancel_fd});
  } else if (stream_) {
    fs::copy_file(path_of_fd(stream_.get()), folder / "files.tar");
  }
  sync_tree(folder);
}

Contents Contents::load_from(const fs::path& folder) {
  Contents contents;
  if (fs::exists(folder / "machine")) {
    contents.machine_ = std::make_shared<const fs::path>(folder / "machine");
  }
  if (fs::exists(folder / "files")) {
    contents.folder_ = folder / "files";
  } else if (!contents.machine_ || fs::exists(folder / "files.tar")) {
    contents.stream_ = Fd::checked(::open((folder / "files.tar").c_str(), O_RDONLY | O_CLOEXEC),
                                   "cannot read the snapshot");
  }
  return contents;
}

// The import bypasses the middleware, since otherwise the first undo would empty the fork.
void Contents::import_stream(Environment& environment, const Call& cause) const {
  environment.call_directly(cause.nested(StartEnvironment{}), Depth::backend);
  try {
    environment.call_directly(cause.nested(wire::EmptyWorkspace{}), Depth::backend);
  } catch (const Error& error) {
    if (error.code() != Code::unsupported) {
      throw;
    }
  }
  FileSource input{stream_.get()};
  Call call = is_archive_ ? cause.nested(ImportArchive{{"."}}) : cause.nested(ApplyToWorkspace{});
  call.input = &input;
  const Result result = environment.call_directly(std::move(call), Depth::backend);
  if (const std::string_view failure = text_at(result.object(), "firstFailure"); !failure.empty()) {
    throw Error{Code::permission_denied, "cannot fill the fork: " + std::string{failure}};
  }
}

void Contents::import_into(Environment& environment, int cancel_fd) const {
  const Call cause{.cancel_fd = cancel_fd};
  if (base_) {
    call_if_checkpointed(environment, cause.nested(AdoptCheckpoints{*base_}));
  }
  if (stream_) {
    import_stream(environment, cause);
  }
  if (machine_) {
    environment.call_directly(cause.nested(StartEnvironment{}), Depth::backend);
    // An archive has brought what is not captured, and this corrects the owners of the rest.
    environment.call_directly(cause.nested(wire::LoadMachine{*machine_, folder_.has_value()}),
                              Depth::outermost);
  }
  if (const std::optional<std::string> copy = folder_ || stream_ || machine_
                                                  ? live_folder_of(environment, Depth::backend)
                                                  : std::nullopt) {
    part_git_from_original(*copy, origin_.original_path.value_or(*copy), original_folder_,
                           cancel_fd);
    sync_tree(fs::path{*copy}.parent_path());
  }
}

wire::ListRestarts::Result processes_of(const ServedEnvironment::Use& source, int cancel_fd) {
  try {
    if (source.served().summary().status == Status::connected) {
      return from_object<wire::ListRestarts::Result>(
          source
              ->call_directly(Call{.cancel_fd = cancel_fd}.nested(wire::ListRestarts{}),
                              Depth::backend)
              .object());
    }
  } catch (const Error& error) {
    if (error.code() != Code::unsupported) {
      throw;
    }
  }
  return {};
}

Restored merge_fork(Environment& target, Environment& fork, const std::string& name,
                    const RestoreOptions& options, int cancel_fd) {
  if (target.find(Undo::about.name) == nullptr || fork.find(Undo::about.name) == nullptr) {
    throw Error{Code::unsupported, "a merge needs \"checkpoint\" in both environments' pipelines"};
  }
  const Call cause{.cancel_fd = cancel_fd};
  const auto tip = from_object<StoreBase>(
      fork.call_directly(cause.nested(ShareCheckpoints{}), Depth::outermost).object());
  if (!tip.origin || &target == &fork) {
    throw Error{Code::invalid_argument, "\"from\" must name another environment, which is a fork"};
  }
  const wire::MergeFork request{options, name, tip.store, *tip.origin, tip.checkpoint};
  return from_object<Restored>(
      target.call_directly(cause.nested(request), Depth::outermost).object());
}

json::object network_for_fork(Environment& source, const CatalogueEntry& from,
                              const CatalogueEntry& to) {
  if (!from.has_network_rules()) {
    return {};
  }
  auto rules = from_object<SetNetworkRules>(
      source.call_directly(Call{}.nested(SetNetworkRules{}), Depth::outermost).object());
  const bool is_limited = rules.limit && !rules.limit->deny.empty();
  if (is_limited && !to.has_network_rules()) {
    throw Error{
        Code::unsupported,
        "the pipeline " + in_quotes(to.name) +
            " cannot keep this environment's limit on its network; choose one with \"network\""};
  }
  // A list that is as the settings have it is left out, so that it still follows them.
  const auto usual = from_object<SetNetworkRules>(from.network_rules);
  return to_object(SetNetworkRules{
      from.name == to.name && rules.allow != usual.allow ? rules.allow : std::nullopt,
      from.name == to.name && rules.deny != usual.deny ? rules.deny : std::nullopt,
      is_limited ? rules.limit : std::nullopt});
}

}  // namespace envhost::server
