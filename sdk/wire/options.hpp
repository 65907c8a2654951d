// Lets a backend turn what is wanted of one environment into settings of its own.
#pragma once

#include <envhost/operation.hpp>

namespace envhost::wire {

// Starts nothing. The result overrides the backend's settings for that environment alone.
struct ResolveOptions {
  static constexpr About about{.name = "resolve_options",
                               .summary = "Give the settings for one new environment.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::optional<std::string> original_path{};
  bool names_original = false;

  void fields(auto& field) {
    field.optional("originalPath", original_path, "Where commands saw the files that it copies.");
    field.optional("namesOriginal", names_original, "Those files would run the code at that path.");
  }

  struct Result {
    json::object settings;
    void fields(auto& field) { field.required("settings", settings); }
  };
};

}  // namespace envhost::wire
