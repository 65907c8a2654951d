// Runs shell text through the backend's execute_command, relying on as few features as possible.
#pragma once

#include <envhost/plugin.hpp>

#include "link/run_program.hpp"

namespace envhost::derive {

class Shell {
 public:
  // Finds out how the backend behaves. Throws `unsupported` if its results cannot be trusted,
  // and `unavailable` if it says that it could not run a command.
  Shell(const envhost_layer& backend, int cancel_fd);

  // `text` is base64, of at most largest_piece() bytes.
  link::Finished run(const std::string& script, std::string_view text, int cancel_fd) const;
  link::Finished run_on_bytes(const std::string& script, std::string_view bytes,
                              int cancel_fd) const;

  [[nodiscard]] std::size_t largest_piece() const;
  [[nodiscard]] const std::string& machine_name() const { return machine_name_; }
  [[nodiscard]] const std::string& first_directory() const { return first_directory_; }

 private:
  [[nodiscard]] link::Finished call(json::object arguments, int cancel_fd) const;

  const envhost_layer* backend_;
  bool takes_stdin_ = false;
  std::string machine_name_;
  std::string first_directory_;
};

}  // namespace envhost::derive
