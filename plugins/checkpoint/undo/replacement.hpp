// What a caller is told when a new sandbox has taken the place of a lost one.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost::checkpoint {

struct Replacement {
  static constexpr std::string_view key = "replaced";

  std::string message;
  std::string checkpoint;
  std::string scope;
  std::vector<NotCaptured> not_captured{};

  void fields(auto& field) {
    field.required("message", message);
    field.required("checkpoint", checkpoint, "Whose files were brought back.");
    field.required("scope", scope, "How much of them: machine or workspace.");
    field.required("notCaptured", not_captured, "What is gone, since the checkpoint lacked it.");
  }
};

}  // namespace envhost::checkpoint
