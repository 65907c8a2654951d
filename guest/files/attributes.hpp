// A file's extended attributes in the "user." namespace. The maps hold the names without that
// prefix.
#pragma once

#include <envhost/fields.hpp>

namespace envhost::guest {

inline constexpr std::string_view user_attribute_prefix = "user.";

// Throws if a name is invalid or the attributes are too large.
void check_attributes(const StringMap& attributes);

// Afterwards the file has these user attributes and no others. `shown` names the file in errors.
void replace_attributes(int file, const StringMap& attributes, const std::string& shown);

// Leaves out what cannot be read, and what is beyond the size that can be written.
StringMap read_attributes(int parent, const std::string& name);

}  // namespace envhost::guest
