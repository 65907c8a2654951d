// Applies the hunks of a patch to one file's text.
#pragma once

#include <envhost/call.hpp>

#include "text/patch.hpp"

namespace envhost::guest {

// The text keeps its line endings and its byte-order mark. Throws no_match and ambiguous_match.
std::string apply_hunks(std::string_view text, const patch::File& file, const Call& call);

}  // namespace envhost::guest
