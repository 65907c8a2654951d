// The client of one `envhost serve`: it adds the address and token, and words the failures.
#pragma once

#include <envhost/byte_size.hpp>
#include <envhost/duration.hpp>
#include <envhost/plugin.hpp>

#include "http/client.hpp"

namespace envhost::remote {

struct Settings {
  std::string url;
  std::optional<std::string> environment;
  std::optional<std::string> pipeline;
  std::optional<std::string> token;
  std::optional<std::string> ca_file;
  std::optional<std::string> image;
  std::optional<std::string> working_dir;
  std::optional<StringMap> env;
  std::optional<ByteSize> memory;
  std::optional<double> cpus;
  std::optional<std::vector<std::string>> allow;
  std::optional<StringMap> labels;
  std::optional<Duration> timeout;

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
    field.optional("image", image, "This and the rest are options of the created environment.");
    field.optional("working_dir", working_dir, "The workspace's path there.");
    field.optional("env", env, "Environment variables for every command.");
    field.optional("memory", memory, "Its memory limit.");
    field.optional("cpus", cpus, "How many cores it may use.", {.max = 4096});
    field.optional("allow", allow, "Network rules, which narrow the pipeline's.");
    field.optional("labels", labels, "For finding it on the server.");
    field.optional("timeout", timeout, "The time after which the server deletes it.");
  }
};

class Server {
 public:
  Server(const Settings& settings, const Setup& setup);

  // The request's `url` is a path, like /v1/environments. Any status is an answer.
  http_client::Response send(http_client::Request request);
  // Returns the JSON of a successful response, and throws the error that any other stands for.
  [[nodiscard]] Document result_of(http_client::Response response) const;
  // Calls send() and result_of(), for a request that has no streams.
  Document ask(http_client::Request request) { return result_of(send(std::move(request))); }

  // "the server at URL"
  [[nodiscard]] std::string name() const { return "the server at " + url_; }

 private:
  [[nodiscard]] Error error_of(const http_client::Failure& failure, bool is_repeatable) const;

  std::string url_;
  std::string token_;
  http_client::Client client_;
};

// Sends a call with a source or a sink, whose answer comes as server-sent events. Passes output
// and progress to `output` if there is one, and returns the result.
Result stream_call(Server& server, http_client::Request request, Sink* output);

// Parses the server's {code, message, details}. Empty if the text has another form.
std::optional<Error> error_in(std::string_view text);

}  // namespace envhost::remote
