// Runs pdftotext as a child, so that a bad document cannot hurt the host.
#pragma once

#include <envhost/call.hpp>

#include "memory_file.hpp"
#include "settings.hpp"

namespace envhost::pdf {

struct Text {
  MemoryFile file;  // UTF-8, with a form feed after each page
  std::int64_t characters = 0;
};

// Throws an Error that says why the document gave no text. `path` is only for that message.
Text extract_text(const MemoryFile& document, std::string_view path, const Settings& settings,
                  const Call& call);

}  // namespace envhost::pdf
