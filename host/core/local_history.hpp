// A pipeline for work on a folder's history alone, which runs no command.
#pragma once

#include "host/core/pipeline.hpp"

namespace envhost::host {

// The chosen pipeline's checkpoint layer, over this machine's files whichever backend it names.
// Throws unsupported if it has no such layer, or if its workspace is no folder of this machine.
Pipeline local_history(const PipelineChoice& choice);
// The same with its other middleware, so that a policy and an audit hold for what changes files.
Pipeline guarded_local_history(const PipelineChoice& choice);

}  // namespace envhost::host
