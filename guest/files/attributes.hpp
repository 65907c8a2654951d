// The extended attributes that are a file's user's to set. Maps hold them without their prefix.
#pragma once

#include <envhost/fields.hpp>

namespace envhost::guest {

inline constexpr std::string_view user_attribute_prefix = "user.";

// Throws if no file could have them.
void check_attributes(const StringMap& attributes);

// Afterwards the file has these and no others. `shown` names it in errors.
void replace_attributes(int file, const StringMap& attributes, const std::string& shown);

// Leaves out what cannot be read, and what is beyond the size that can be written.
StringMap read_attributes(int parent, const std::string& name);

}  // namespace envhost::guest
