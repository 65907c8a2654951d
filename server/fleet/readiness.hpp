// The steps from a new environment to one that answers at once. Each throws Error.
#pragma once

#include "server/fleet/served_environment.hpp"

namespace envhost::host::service {

void start_backend(Environment& environment, int cancel_fd);

// Does the slow work that would fall to the first call, such as the first checkpoint.
void warm_up(const Served& served, int cancel_fd);

// Asks the far end, since the status lags behind a death. Throws `cancelled` if it stays silent.
void require_answer(const Served& served);

}  // namespace envhost::host::service
