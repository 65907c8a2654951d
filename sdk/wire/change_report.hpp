// Folds the scans before and after a changing call into the call itself, which saves two round
// trips. The request rides in the context and the report in the result, so only a backend that
// declares the trait reportsChanges may be sent one.
#pragma once

#include <envhost/operations/snapshots.hpp>

namespace envhost::wire {

struct ChangeRequest {
  static constexpr std::string_view key = "reportChanges";

  std::string operation;  // nested calls inherit the context, and must not be affected
  std::string token;
  std::vector<std::string> targets;
  bool only_if_unchanged = false;  // if files have changed, the call fails with conflict, unrun

  void fields(auto& field) {
    field.required("operation", operation);
    field.required("token", token);
    field.optional("targets", targets);
    field.optional("onlyIfUnchanged", only_if_unchanged);
  }
};

// Without a token, there was too much to report or the request's token was old: scan instead.
struct ChangeReport : ScanWorkspace::Result {
  static constexpr std::string_view key = "workspaceChanges";

  std::string records;  // in base64

  void fields(auto& field) {
    ScanWorkspace::Result::fields(field);
    field.optional("records", records);
  }
};

}  // namespace envhost::wire
