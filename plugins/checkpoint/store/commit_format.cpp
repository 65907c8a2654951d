#include "store/commit_format.hpp"

#include <ctime>

namespace envhost::checkpoint {
namespace {

constexpr std::string_view not_captured_key = "Not-Captured: ";

}  // namespace

ObjectId write_commit(ObjectWriter& writer, Commit commit, const CheckpointMoment& moment) {
  const std::string signature = " envhost <> " + std::to_string(std::time(nullptr)) + " +0000\n";
  std::string text = "tree " + commit.tree.hex() + '\n';
  if (commit.parent) {
    text += "parent " + commit.parent->hex() + '\n';
  }
  // Others' text goes in as JSON, so that it can add no line of its own.
  text += "author" + signature + "committer" + signature + "\nCheckpoint at " +
          to_text(json::value(moment.operation)) + ": " + to_text(json::value(moment.summary)) +
          "\n\nExecution-Id: " + to_text(json::value(moment.execution_id)) + '\n';
  for (NotCaptured& path : commit.not_captured) {
    text.append(not_captured_key).append(to_text(to_object(path))).append(1, '\n');
  }
  return writer.add(ObjectType::commit, text);
}

Commit read_commit(ObjectDatabase& objects, const ObjectId& id) {
  const std::string text = objects.read(id).content;
  Commit commit;
  for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string::npos;
       at = end + 1) {
    const std::string_view line = std::string_view{text}.substr(at, end - at);
    if (line.starts_with("tree ")) {
      commit.tree = ObjectId::from_hex(line.substr(5)).value_or(ObjectId{});
    } else if (line.starts_with("parent ")) {
      commit.parent = ObjectId::from_hex(line.substr(7));
    } else if (line.starts_with(not_captured_key)) {
      commit.not_captured.push_back(
          from_object<NotCaptured>(parse_object(line.substr(not_captured_key.size()))));
    }
  }
  return commit;
}

}  // namespace envhost::checkpoint
