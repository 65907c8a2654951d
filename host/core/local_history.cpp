#include "host/core/local_history.hpp"

#include "host/core/loader.hpp"

namespace envhost::host {

Pipeline local_history(const PipelineChoice& choice) {
  Pipeline pipeline = load_pipeline(choice);
  std::erase_if(pipeline.stages, [](const Stage& stage) {
    return stage.plugin->name != std::string_view{"checkpoint"};
  });
  if (pipeline.stages.empty() || !pipeline.workspace_is_folder) {
    throw Error{Code::unsupported,
                "this needs a pipeline with \"checkpoint\" over a folder of this machine; name one "
                "with --pipeline"};
  }
  const std::filesystem::path file = find_plugin("local", plugin_folders(choice));
  pipeline.stages.push_back({&load_plugin(file), file, {{"workspace", pipeline.workspace}}});
  return pipeline;
}

}  // namespace envhost::host
