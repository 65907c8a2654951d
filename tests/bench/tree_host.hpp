// `envhost mcp` on a source tree, with a new checkpoint store on the same disk.
#pragma once

#include "benchmark.hpp"
#include "mcp_client.hpp"
#include "source_tree.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {

// Each figure is in milliseconds.
class TreeHost {
 public:
  explicit TreeHost(std::filesystem::path tree, const std::string& layers = with_checkpoints,
                    const std::string& settings = "");

  static constexpr const char* with_checkpoints = R"("checkpoint", "local")";

  // Starts the program, in place of the last one, and takes a checkpoint.
  double start_and_checkpoint();
  void stop() { client_.reset(); }
  double checkpoint_one_change();
  double undo_one_change();

  // Started if need be.
  McpClient& client();
  [[nodiscard]] const std::filesystem::path& tree() const { return tree_; }
  [[nodiscard]] const std::string& folder() const { return folder_.path(); }
  [[nodiscard]] const std::string& last_id() const { return last_id_; }

 private:
  std::filesystem::path tree_;
  test::TemporaryFolder folder_;
  std::optional<McpClient> client_;
  std::string last_id_;
};

}  // namespace envhost::bench
