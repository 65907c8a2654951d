#pragma once

#include <envhost/fields.hpp>

namespace envhost::remote {

struct Settings {
  std::string url;
  std::optional<std::string> environment;
  std::optional<std::string> pipeline;
  std::optional<std::string> token;
  std::optional<std::string> ca_file;

  void fields(auto& field) {
    field.required("url", url, "Where envhost serve listens, like http://127.0.0.1:7464.");
    field.optional(
        "environment", environment,
        "The id of one that is there. Without it, one is created, and deleted at the end.",
        {.binds = Binding::place});
    field.optional("pipeline", pipeline, "The server's pipeline to create the environment on.");
    field.optional("token", token, "The server's token; by default ENVHOST_TOKEN.",
                   {.secret = true});
    field.optional("ca_file", ca_file, "The certificates to trust for https, in PEM.",
                   {.path = true});
  }
};

}  // namespace envhost::remote
