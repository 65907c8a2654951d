// Copies of sandboxes' files, from which new sandboxes start.
#pragma once

#include "server/e2b_api/sandbox.hpp"

namespace envhost::server::e2b {

struct Snapshot {
  std::int64_t format = 1;
  std::string id;
  std::optional<std::string> name;
  std::string sandbox;
  std::string pipeline;
  std::string backend;
  std::string created;
  StringMap env;
  std::optional<std::string> tenant{};
  json::object resolved{};  // as in the sandbox's record

  void fields(auto& field) {
    field.required("format", format, "", {.min = 1, .max = 1});
    field.required("id", id);
    field.optional("name", name);
    field.required("sandbox", sandbox);
    field.required("pipeline", pipeline);
    field.required("backend", backend);
    field.required("created", created);
    field.optional("env", env);
    field.optional("tenant", tenant);
    field.optional("resolved", resolved);
  }
};

// A snapshot cannot be removed while a reference to it is held.
using SnapshotRef = std::shared_ptr<const Snapshot>;

// Safe from many threads.
class Snapshots {
 public:
  Snapshots(std::filesystem::path folder, std::int64_t most);

  // An older snapshot with the same name keeps only its id.
  SnapshotRef take(const Sandbox& sandbox, const ServedEnvironment::Use& use,
                   const std::optional<std::string>& name, int cancel_fd);
  // Finds by id or name, with or without E2B's default tag. Null if there is none. A tenant finds
  // only its own. The operator finds any by its id, and its own by their names.
  SnapshotRef find(std::string_view wanted, const std::optional<std::string>& tenant) const;
  // Oldest first. If several snapshots were given one name, only the newest shows it.
  [[nodiscard]] std::vector<Snapshot> all() const;
  [[nodiscard]] Contents contents_of(const Snapshot& snapshot) const;
  void remove(std::string_view wanted, const std::optional<std::string>& tenant);

 private:
  std::filesystem::path folder_;
  std::int64_t max_;
  mutable std::mutex mutex_;
  std::vector<SnapshotRef> kept_;  // oldest first
};

}  // namespace envhost::server::e2b
