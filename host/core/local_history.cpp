#include "host/core/local_history.hpp"

#include "host/core/loader.hpp"

namespace envhost::host {
namespace {

bool is_named(const Stage& stage, std::string_view name) { return stage.plugin->name == name; }

}  // namespace

Pipeline guarded_local_history(const PipelineChoice& choice) {
  Pipeline pipeline = load_pipeline(choice);
  const auto keeps_history = [](const Stage& stage) { return is_named(stage, "checkpoint"); };
  if (std::ranges::none_of(pipeline.stages, keeps_history) || !pipeline.workspace_is_folder) {
    throw Error{Code::unsupported,
                "this needs a pipeline with \"checkpoint\" over a folder of this machine; name one "
                "with --pipeline"};
  }
  // Network rules open only over a sandbox, and no command runs here.
  std::erase_if(pipeline.stages, [](const Stage& stage) { return is_named(stage, "network"); });
  const std::filesystem::path file = find_plugin("local", plugin_folders(choice));
  pipeline.stages.back() = {&load_plugin(file), file, {{"workspace", pipeline.workspace}}};
  return pipeline;
}

Pipeline local_history(const PipelineChoice& choice) {
  Pipeline pipeline = guarded_local_history(choice);
  std::erase_if(pipeline.stages, [](const Stage& stage) {
    return !is_named(stage, "checkpoint") && !is_backend(*stage.plugin);
  });
  return pipeline;
}

}  // namespace envhost::host
