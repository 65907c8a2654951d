// Applies the hunks of a patch to one file's text.
#pragma once

#include <envhost/call.hpp>

#include "text/patch.hpp"

namespace envhost::guest {

// Line numbers are stale if the file has changed since the patch's author read it.
enum class LineNumbers : std::uint8_t { trusted, stale };

// The text keeps its line endings and its byte-order mark. Throws no_match and ambiguous_match.
std::string apply_hunks(std::string_view text, const patch::File& file, LineNumbers numbers,
                        const Call& call);

}  // namespace envhost::guest
