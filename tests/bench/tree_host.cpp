#include "tree_host.hpp"

namespace envhost::bench {

TreeHost::TreeHost(std::filesystem::path tree, const std::string& layers,
                   const std::string& settings)
    : tree_{std::move(tree)}, folder_{tree_.parent_path()} {
  write_file(folder() + "/envhost.toml", "pipeline = [" + layers + "]\n[local]\nworkspace = '../" +
                                             tree_.filename().native() + "'\n" + settings);
}

McpClient& TreeHost::client() {
  return client_ ? *client_ : client_.emplace(folder() + "/envhost.toml", folder() + "/state");
}

double TreeHost::start_and_checkpoint() {
  stop();
  return time_ms([this] { last_id_ = text_at(client().call("create_checkpoint", {}), "id"); });
}

double TreeHost::checkpoint_one_change() {
  change_one_file(tree_);
  const std::string id{text_at(client().call("create_checkpoint", {}), "id")};
  expect(std::exchange(last_id_, id) != id, "create_checkpoint");
  return client().last_call_ms();
}

double TreeHost::undo_one_change() {
  const std::string before = content_of(changing_file(tree_));
  client().call("execute_command",
                {{"command", "echo changed > " + changing_file(tree_).native()}});
  client().call("undo", {});
  expect(content_of(changing_file(tree_)) == before, "undo");
  return client().last_call_ms();
}

}  // namespace envhost::bench
