// The process that serves one workspace's hooks. It keeps the folders watched between two hooks, so
// that neither has to scan them. Every step is in the store before a hook is answered.
#pragma once

#include "host/agents/payload.hpp"
#include "host/core/pipeline.hpp"

namespace envhost::host::agents {

// An agent lets the tool run when its hook times out, so the hook gives up first.
inline constexpr std::int64_t hook_answer_ms = 580'000;

// The nearest folder, from `folder` upwards, that hooks have worked in or that is a repository.
// It is `folder` itself if there is none beneath the home folder. A conversation keeps its
// workspace when it enters an inner repository.
std::filesystem::path workspace_around(const std::filesystem::path& folder,
                                       const std::string& conversation = "");

// Starts the process if need be, which forks, so call it before there are other threads. Returns
// what the model is to be told now. `choice` must name the workspace.
std::string ask_resident(const PipelineChoice& choice, const std::string& session,
                         wire::RecordActivity activity, bool tells_model);

// Reads the answer to a hook's request. Throws if there is none, or if it tells of a failure.
std::string notice_in(const std::string& answer);

}  // namespace envhost::host::agents
