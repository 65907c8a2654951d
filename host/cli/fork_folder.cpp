#include "host/cli/fork_folder.hpp"

#include <sys/file.h>

#include <envhost/operations/forks.hpp>
#include <envhost/operations/snapshots.hpp>
#include <envhost/stable_hash.hpp>
#include <envhost/streams.hpp>

#include "host/agents/resident.hpp"
#include "host/core/folders.hpp"
#include "host/core/local_history.hpp"
#include "lib/trees/fork_repository.hpp"
#include "lib/trees/trees.hpp"
#include "paths/real_path.hpp"
#include "paths/replace_file.hpp"
#include "paths/unnamed_file.hpp"
#include "wire/fingerprints.hpp"
#include "wire/merge_fork.hpp"

namespace envhost::host::cli {
namespace {

std::filesystem::path forks_of(const PipelineChoice& source) {
  return with_defaults(source.installation).state_dir / "forks" /
         stable_hash(source.workspace.value());
}

}  // namespace

PipelineChoice with_fork_source(PipelineChoice choice) {
  const Pipeline pipeline = local_history(choice);
  choice.workspace = pipeline.workspace_is_chosen ? real_path(pipeline.workspace)
                                                  : agents::workspace_around(pipeline.workspace);
  return choice;
}

ForkFolder::ForkFolder(PipelineChoice source, std::string name)
    : source_{std::move(source)}, name_{std::move(name)}, path_{forks_of(source_) / name_} {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (name_.empty() || name_.size() > 64 || !std::ranges::all_of(name_, is_allowed)) {
    throw Error{Code::invalid_argument,
                "a fork's name is 1 to 64 letters, digits, - and _, not " + in_quotes(name_)};
  }
}

std::vector<ForkFolder> ForkFolder::all_of(const PipelineChoice& source) {
  std::vector<ForkFolder> forks;
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator{forks_of(source), none}) {
    if (exists(entry.path() / ".base", none)) {
      forks.emplace_back(source, entry.path().filename());
    }
  }
  std::ranges::sort(forks, {}, &ForkFolder::name);
  return forks;
}

Error ForkFolder::missing() const {
  return {Code::not_found, in_quotes(source_.workspace.value()) + " has no fork " +
                               in_quotes(name_) +
                               "; `envhost forks` lists them, and `envhost fork` makes one"};
}

Fd ForkFolder::lock(bool is_alone) const {
  Fd folder{::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder) {
    throw missing();
  }
  if (::flock(folder.get(), (is_alone ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
    throw Error{Code::busy, "another envhost is at work on the fork " + in_quotes(name_) +
                                "; let it end first"};
  }
  return folder;
}

std::string ForkFolder::base() const {
  const Fd file{::open(base_file().c_str(), O_RDONLY | O_CLOEXEC)};
  return file ? read_all(file.get(), 100) : throw missing();
}

void ForkFolder::make(const Globals& globals, const std::optional<std::string>& checkpoint) const {
  Invocation source{globals};
  source.use_pipeline(local_history(source_));
  std::filesystem::create_directories(path_);
  std::filesystem::permissions(path_, std::filesystem::perms::owner_all);
  const Fd held = lock(/*is_alone=*/true);
  if (exists(base_file())) {
    throw Error{Code::conflict, "there is a fork " + in_quotes(name_) +
                                    " already; drop it, or choose another name"};
  }
  remove_tree(files());  // of a try that was cut short
  try {
    fill(source, checkpoint);
  } catch (...) {
    erase();
    throw;
  }
}

void ForkFolder::fill(Invocation& source, const std::optional<std::string>& checkpoint) const {
  AdoptCheckpoints shared{source.call_internal(ShareCheckpoints{checkpoint})};
  if (!checkpoint) {
    copy_tree({source.pipeline().workspace, files(), source.pipeline().installation.state_dir,
               source.cancel_fd()});
    shared.is_copy = source.call_internal(ShareCheckpoints{}).checkpoint == shared.checkpoint;
  }
  Invocation own{source.globals()};
  own.use_pipeline(history());
  own.call_internal(shared);
  if (checkpoint) {
    const Fd records = unnamed_file_in(path_, "cannot keep the files to fork");
    FunctionSink sink{[&](Channel channel, std::string_view bytes) {
      write_all(records.get(), channel == Channel::data ? bytes : "");
    }};
    source.call_internal(ExportCheckpoint{shared.checkpoint}, nullptr, &sink);
    ::lseek(records.get(), 0, SEEK_SET);
    FdSource input{records.get()};
    if (const auto outcome = own.call_internal(ApplyToWorkspace{}, &input); outcome.failures > 0) {
      throw Error{code_named(outcome.first_code), outcome.first_failure};
    }
  }
  part_git_from_original(files(), source_.workspace.value(), source_.workspace, source.cancel_fd());
  // An overlay gives a lower layer's folder another identity at its first change, so that is now.
  const std::array times{timespec{.tv_nsec = UTIME_NOW}, timespec{.tv_nsec = UTIME_OMIT}};
  ::utimensat(AT_FDCWD, source_.workspace.value().c_str(), times.data(), 0);
  replace_file(source_file(), wire::folder_identity(source_.workspace.value()).value_or(""));
  sync_tree(path_);
  // The label keeps the base in the store for as long as the fork lasts.
  replace_file(base_file(), own.call(CreateCheckpoint{"forked"}).id);
}

void ForkFolder::check_source() const {
  const Fd file{::open(source_file().c_str(), O_RDONLY | O_CLOEXEC)};
  const std::string then = file ? read_all(file.get(), 100) : "";
  if (!then.empty() &&
      wire::are_other_folders(then, wire::folder_identity(source_.workspace.value()))) {
    throw Error{Code::invalid_argument,
                "the fork " + in_quotes(name_) + " is of another folder, which used to be at " +
                    in_quotes(source_.workspace.value()) +
                    "; move that one back or, if this is the same project, delete the file " +
                    in_quotes(source_file().native())};
  }
}

Restored ForkFolder::merge_into(Invocation& source, const RestoreOptions& options,
                                bool from_start) const {
  wire::MergeFork request{options, name_, "", base(), "", from_start};
  check_source();
  Invocation own{source.globals()};
  own.use_pipeline(history());
  const StoreBase tip = own.call_internal(ShareCheckpoints{});
  request.store = tip.store;
  request.tip = tip.checkpoint;
  return source.call_internal(request);
}

// Its package caches and the like lie apart from its files.
void ForkFolder::erase() const {
  std::filesystem::remove(base_file());
  remove_tree(workspace_state_dir(
      {.workspace = files(), .installation = with_defaults({}), .workspace_is_folder = true}));
  remove_tree(path_);
}

PipelineChoice ForkFolder::own_choice() const {
  PipelineChoice choice = source_;
  choice.workspace = files();
  return choice;
}

// The store then goes with the fork, whatever the settings say of the source's.
Pipeline ForkFolder::with_own_store(Pipeline pipeline) const {
  for (Stage& stage : pipeline.stages) {
    if (stage.plugin->name == std::string_view{"checkpoint"}) {
      stage.settings["store"] = (path_ / ".store").native();
    }
  }
  return pipeline;
}

Pipeline ForkFolder::history() const { return with_own_store(local_history(own_choice())); }

Pipeline ForkFolder::pipeline() const {
  std::ignore = base();
  // A virtual environment names its source's path, so unconfined it would run the source's code.
  PipelineChoice choice = own_choice();
  choice.confines = load_pipeline(source_).backend_name() == "local";
  Pipeline pipeline = with_own_store(load_pipeline(choice));
  if (choice.confines) {
    pipeline.stages.back().settings.emplace("working_dir", source_.workspace.value());
  } else if (pipeline.binding != Binding::none) {
    throw Error{Code::unsupported,
                "these settings name one container, which a fork cannot have too; name an image"};
  }
  return pipeline;
}

}  // namespace envhost::host::cli
