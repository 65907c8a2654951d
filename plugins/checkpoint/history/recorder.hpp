// Takes checkpoints: objects first, then the log record that makes them count.
#pragma once

#include "history/capturer.hpp"

namespace envhost::checkpoint {

struct Occasion {
  std::string_view operation;
  std::string summary{};
  Looking looking{};
  bool beside_commands = false;
  bool only_if_changed = false;
  // By default they follow from the checkpoint before.
  std::optional<Links> links{};
};

// Use it under the store's lock.
class Recorder {
 public:
  enum class Home : std::uint8_t { unknown, sandbox, elsewhere };

  Recorder(const Setup& setup, const Settings& settings)
      : setup_{setup}, settings_{settings}, capturer_{settings} {}

  // The record that stands for the present.
  Record take(Store::Lock& store, const RemoteWorkspace& workspace, const Occasion& occasion);
  // Stores the present's files, and gives their tree, place and sandbox in a record that is not
  // logged.
  Record peek(Store::Lock& store, const RemoteWorkspace& workspace);
  // Drops the oldest checkpoints if the store is over a cap.
  void keep_within_caps(Store::Lock& store);

  // As of the latest look, the files die with their container. Needs no lock.
  [[nodiscard]] bool is_ephemeral() const { return is_ephemeral_; }
  // Where the latest look found the files. Needs no lock.
  [[nodiscard]] Home home() const { return home_; }
  // Whether a checkpoint in that store may be of a sandbox. Needs no lock.
  static bool has_met_sandboxes(const fs::path& store);
  Capturer& capturer() { return capturer_; }

 private:
  Record capture(Store::Lock& store, const RemoteWorkspace& workspace, const Occasion& occasion);

  const Setup& setup_;
  const Settings& settings_;
  Capturer capturer_;
  std::atomic<bool> is_ephemeral_{false};
  std::atomic<Home> home_{Home::unknown};
};

}  // namespace envhost::checkpoint
