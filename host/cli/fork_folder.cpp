#include "host/cli/fork_folder.hpp"

#include <sys/file.h>

#include <envhost/stable_hash.hpp>

#include "host/agents/resident.hpp"
#include "host/core/folders.hpp"
#include "host/core/local_history.hpp"
#include "paths/real_path.hpp"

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
