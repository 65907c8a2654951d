// The [audit] table.
#pragma once

#include <envhost/fields.hpp>

namespace envhost::audit {

struct Settings {
  std::optional<std::string> file;
  std::vector<std::string> redact;
  bool append_only = false;

  void fields(auto& field) {
    field.optional("file", file, "The log; by default audit.jsonl in envhost's state.",
                   {.path = true, .keeps_state = true});
    field.optional("redact", redact, "Secret values to keep from the log and commands' output.");
    field.optional("append_only", append_only,
                   "Never rewrite a line: a change gets one before it runs and one after.");
  }
};

}  // namespace envhost::audit
