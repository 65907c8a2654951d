// The fixture for a pipeline that has the checkpoint plugin in it.
#pragma once

#include <array>
#include <boost/test/unit_test.hpp>
#include <cstdio>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

// Runs on the tests' own machine, where the store is. Returns stdout and stderr, or throws.
inline std::string on_host(const std::string& command) {
  const std::string script =
      "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; exec 2>&1; " + command;
  FILE* pipe = ::popen(script.c_str(), "re");
  BOOST_TEST_REQUIRE((pipe != nullptr));
  std::string output;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), pipe)) {
    output.append(buffer.data(), count);
  }
  if (::pclose(pipe) != 0) {
    throw std::runtime_error{command + " failed: " + output};
  }
  return output;
}

// A shell word for any bytes that do not end in a line break.
inline std::string shell_word(std::string_view bytes) {
  std::string word = "\"$(printf '";
  for (const unsigned char byte : bytes) {
    word += {'\\', static_cast<char>('0' + (byte / 64)), static_cast<char>('0' + (byte / 8 % 8)),
             static_cast<char>('0' + (byte % 8))};
  }
  return word + "')\"";
}

// A list of objects as "path:other path:other".
inline std::string pairs(const Reply& reply, std::string_view key, std::string_view other) {
  std::string words;
  for (const Reply& item : reply.items(key)) {
    words += (words.empty() ? "" : " ") + item.text("path") + ':' + item.text(other);
  }
  return words;
}

inline std::string not_captured(const Reply& reply) {
  return pairs(reply, "notCaptured", "reason");
}

inline bool is_sandbox(TestEnvironment& environment) {
  const std::string type = environment.call("environment_status").text("environmentType");
  return type == "e2b" || type == "kubernetes";
}

struct Checkpointed : TestEnvironment {
  std::string checkpoint() { return call("create_checkpoint").text("id"); }
  Reply restore(std::string_view id) { return call("restore_checkpoint", {{"id", id}}); }
  Reply undo() { return call("undo"); }
  Reply force_undo() { return call("undo", {{"force", true}}); }
  Reply redo() { return call("redo"); }
  std::string mode(std::string_view path) {
    return call("stat_file", {{"path", path}}).text("mode");
  }
  std::string left_out() { return not_captured(call("create_checkpoint")); }

  // What a command's result says that it destroyed for good.
  std::string lost_by(std::string_view command) {
    return run(command).object("changes").joined("lost");
  }

  void configure(json::object settings) { reopen({.checkpoint = std::move(settings)}); }

  // Every path, in order. Unlike a command, it takes no checkpoint.
  std::string names() {
    return call("list_files", {{"recursive", true}, {"includeHidden", true}})
        .joined("entries", "name");
  }

  std::string store() { return call("list_checkpoints", {{"limit", 1}}).text("store"); }
  std::string in_store(const std::string& command) {
    return on_host("cd " + shell_word(store()) + " && " + command);
  }
  std::string git(const std::string& arguments) {
    return on_host("git --git-dir " + shell_word(store()) + ' ' + arguments);
  }
  void check_store() { BOOST_TEST(git("fsck --strict --no-dangling --no-progress") == ""); }
};

}  // namespace envhost::test
