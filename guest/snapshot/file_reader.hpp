// Reads files for a checkpoint: whole if they are small, and otherwise in chunks.
#pragma once

#include <envhost/tree_record.hpp>

namespace envhost::guest {

// A scan sends files up to this size along with their records.
inline constexpr std::int64_t largest_inline = 256 * limits::kib;

// Fills in the state, stamp and content of the file or link of that name, as it is now. A file that
// has grown too large for that keeps the payload `none`.
void read_inline(TreeRecord& record, int parent, const std::string& name, bool local,
                 std::int64_t largest = largest_inline);

// Never 0.
std::uint64_t hash_of_content(std::string_view content);

}  // namespace envhost::guest
