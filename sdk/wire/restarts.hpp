// What a fork needs to know of its source's background processes.
#pragma once

#include <envhost/operations/processes.hpp>

namespace envhost::wire {

struct Restart {
  StartProcess request;  // a folder in the workspace is relative, since a fork's may lie elsewhere
  std::optional<std::string> user;

  void fields(auto& field) {
    field.required("request", request);
    field.optional("user", user);
  }
};

struct ListRestarts : Nothing {
  static constexpr About about{.name = "list_restarts",
                               .summary = "Tell which running processes a fork is to start.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  struct Result {
    std::vector<Restart> restarts;
    std::vector<std::string> others;

    void fields(auto& field) {
      field.required("restarts", restarts);
      field.required("others", others, "The commands of the rest.");
    }
  };
};

}  // namespace envhost::wire
