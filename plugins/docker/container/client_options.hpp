// Turns what a client asks of one environment into settings, within what the pipeline permits.
#pragma once

#include "container/provider.hpp"

namespace envhost::docker {

// Pulls the image if need be, and names it by its id. So the environment and its forks stay on that
// image, wherever its tag moves.
json::object settings_for(const BackendContext& context, const wire::ResolveOptions& request,
                          const Call& call);

}  // namespace envhost::docker
