// Work on many environments at once.
#pragma once

#include "service/served_environment.hpp"

namespace envhost::host::service {

// Calls `work` with each, a few at a time. After a failure it begins no more, and throws that.
void for_each_in_parallel(const std::vector<Served>& all,
                          const std::function<void(const Served&)>& work);

}  // namespace envhost::host::service
