// The bodies of the routes that are not operations. The OpenAPI document comes from them too.
#pragma once

#include "server/fleet/contents.hpp"

namespace envhost::host::http {

inline constexpr std::string_view tar_type = "application/x-tar";

struct CreateRequest {
  std::optional<std::string> pipeline;

  void fields(auto& field) { field.optional("pipeline", pipeline, "A name from the settings."); }
};

struct ForkRequest {
  std::optional<std::string> pipeline;
  std::optional<std::string> checkpoint;
  std::int64_t count = 1;

  void fields(auto& field) {
    field.optional("pipeline", pipeline, "For the forks; by default the same.");
    field.optional("checkpoint", checkpoint,
                   "Its id, label or executionId; by default the whole live workspace.");
    field.optional("count", count, "How many to make.", {.min = 1, .max = 1000});
  }
};

struct EnvironmentList {
  std::vector<service::Summary> environments;

  void fields(auto& field) { field.required("environments", environments); }
};

struct Forks : EnvironmentList {
  std::optional<std::string> checkpoint;
  std::optional<std::vector<NotCaptured>> not_captured;

  void fields(auto& field) {
    EnvironmentList::fields(field);
    field.optional("checkpoint", checkpoint, "The id of the one that they hold.");
    field.optional("notCaptured", not_captured, "Up to 100 paths that it lacks.");
  }
};

// An empty body is an empty object.
inline json::object object_in(std::string_view body) {
  return body.empty() ? json::object{} : parse_object(body);
}

}  // namespace envhost::host::http
