// Picks a proxy from the environment by Go's rules, which kubectl follows. libcurl's differ: it
// obeys ALL_PROXY, prefers names in lower case, and knows no port or wildcard in NO_PROXY.
#pragma once

#include <functional>
#include <string>

namespace envhost::kubernetes {

// Gives a variable's value, which is empty if it is not set.
using VariableReader = std::function<std::string(const char* name)>;

// Empty if the server is to be reached directly.
std::string proxy_from_variables(std::string_view server_url, const VariableReader& read);

}  // namespace envhost::kubernetes
