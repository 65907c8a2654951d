// Suggestions for misspelt names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envhost::host {

using Names = std::vector<std::string>;

// "a, b, c"
std::string joined(const Names& names, std::string_view separator = ", ");

// The end of a message: `; did you mean "image"?`, or else `; LISTING a, b, c`.
std::string suggestion(std::string_view wrong, const Names& known, std::string_view listing);

}  // namespace envhost::host
