// deny_operations.
#pragma once

#include <envhost/operation.hpp>
#include <map>

namespace envhost::policy {

// Each denied operation, with its rule.
using DeniedOperations = std::map<std::string, std::string, std::less<>>;

// Internal operations are never among them. A rule that names none of `offered` is an error, since
// a typo would leave a hole.
DeniedOperations denied_operations(const std::vector<std::string>& rules,
                                   const std::vector<Description>& offered);

}  // namespace envhost::policy
