// A Kubernetes API server, signed in to as kubectl would.
#pragma once

#include <envhost/document.hpp>
#include <envhost/fd.hpp>
#include <functional>
#include <memory>

#include "api/exec.hpp"

namespace envhost::kubernetes {

struct ClusterSelector {
  std::optional<std::string> kubeconfig;
  std::optional<std::string> context;
  std::optional<std::string> namespace_name;
};

// An error response from the API server. The message quotes the server's own.
class ApiError : public Error {
 public:
  ApiError(Code code, const std::string& message, int status, std::string reason)
      : Error{code, message}, status_{status}, reason_{std::move(reason)} {}

  [[nodiscard]] int http_status() const { return status_; }
  // As in a Status object: NotFound, AlreadyExists, Conflict, Forbidden and so on.
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  int status_;
  std::string reason_;
};

// Safe from many threads. A path starts beneath the namespace, like "pods/NAME?limit=1", and is
// escaped already. Each method throws ApiError, or Error with `unavailable` if no answer came.
class Cluster {
 public:
  // Environments with equal selectors share a Cluster, and so its connections and credentials. This
  // reads the kubeconfig files, but neither uses the network nor runs a credential plugin.
  static std::shared_ptr<Cluster> find(const ClusterSelector& selector);
  virtual ~Cluster() = default;

  [[nodiscard]] virtual const std::string& server() const = 0;
  [[nodiscard]] virtual const std::string& namespace_name() const = 0;

  // The request is retried after 429, 502 to 504 and lost connections, so it must be idempotent.
  virtual json::object request(std::string_view method, const std::string& path,
                               const json::object* body, int cancel_fd,
                               std::int64_t retry_ms = 30'000) = 0;

  // Adds watch=true to the query, and passes on each event's type and object. True if `on_event`
  // ended it by returning true; false at the deadline, or if the server ended it or sent ERROR.
  virtual bool watch(const std::string& path,
                     const std::function<bool(std::string_view, const json::object&)>& on_event,
                     Deadline deadline, int cancel_fd) = 0;

  // Attaches stdin, stdout and stderr, but no terminal. Retries only after 401 and 429.
  virtual std::unique_ptr<Exec> exec(const ExecTarget& target, const std::vector<std::string>& argv,
                                     int cancel_fd) = 0;
};

}  // namespace envhost::kubernetes
