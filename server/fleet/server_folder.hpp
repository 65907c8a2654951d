// What a server keeps on disk. docs/reference/operating.md shows the layout.
#pragma once

#include <envhost/fd.hpp>
#include <envhost/fields.hpp>
#include <filesystem>

namespace envhost::server {

namespace fs = std::filesystem;

// Empty if there is no such file.
std::optional<std::string> read_small_file(const fs::path& file);
// Writes atomically with mode 0600. After a crash the file is either the old or the new one.
void write_whole_file(const fs::path& file, std::string_view bytes);

struct Record {
  static constexpr std::int64_t current_format = 1;

  std::int64_t format = current_format;
  std::string id;
  std::string pipeline;
  std::string backend;
  std::string created;
  std::optional<std::string> forked_from;
  std::optional<bool> stopped;  // by the latest stop_environment or start_environment
  json::object settings;        // these override the backend's settings
  json::object resolved;  // so do these, which the backend gave for this environment's options
  json::object notes;     // each front end's own data, under its name
  json::object options;   // what its client asked of the backend
  StringMap env;          // for every command
  StringMap labels;
  std::optional<std::string> tenant;
  std::optional<std::int64_t> timeout_ms;
  std::optional<std::int64_t> end_ms;  // since 1970
  bool public_ports = false;           // they need no token

  void fields(auto& field) {
    field.required("format", format);
    field.required("id", id);
    field.required("pipeline", pipeline);
    field.required("backend", backend);
    field.required("created", created);
    field.optional("forkedFrom", forked_from);
    field.optional("stopped", stopped);
    field.optional("settings", settings);
    field.optional("resolved", resolved);
    field.optional("notes", notes);
    field.optional("options", options);
    field.optional("env", env);
    field.optional("labels", labels);
    field.optional("tenant", tenant);
    field.optional("timeoutMs", timeout_ms);
    field.optional("endMs", end_ms);
    field.optional("publicPorts", public_ports);
  }
};

// One environment's folder. Its record has another name while it is being made or deleted, so that
// the next server finishes off what a crash interrupted.
class EnvironmentFolder {
 public:
  explicit EnvironmentFolder(fs::path path) : path_{std::move(path)} {}

  [[nodiscard]] fs::path workspace() const { return path_ / "workspace"; }
  [[nodiscard]] fs::path state() const { return path_ / "state"; }
  [[nodiscard]] const fs::path& path() const { return path_; }

  void begin(const Record& record) const;
  void commit() const;
  // commit() in two steps, for a warm environment whose record is known late. sync_entry() runs
  // ahead of time, so that commit_as() keeps the client waiting less.
  void sync_entry() const;
  void commit_as(const Record& record) const;
  void uncommit() const;
  void update(const Record& record) const;

  [[nodiscard]] bool is_committed() const;
  // Empty if a crash came before the record was written. Throws if it cannot be read.
  [[nodiscard]] std::optional<Record> record() const;

 private:
  fs::path path_;
};

// The folder is locked, so that only one server uses it at a time.
class ServerFolder {
 public:
  explicit ServerFolder(const fs::path& state_dir, const std::string& name = "server");

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] EnvironmentFolder environment(const std::string& id) const {
    return EnvironmentFolder{path_ / "environments" / id};
  }
  [[nodiscard]] std::vector<EnvironmentFolder> environments() const;
  // How many servers have had this folder before.
  [[nodiscard]] std::int64_t earlier_runs() const { return earlier_runs_; }

 private:
  fs::path path_;
  Fd lock_;
  std::int64_t earlier_runs_ = 0;
};

}  // namespace envhost::server
