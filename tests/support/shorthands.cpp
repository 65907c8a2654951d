// The members of TestEnvironment that are made of calls.
#include <unistd.h>

#include <stdexcept>

#include "support/test_environment.hpp"

namespace envhost::test {

Reply TestEnvironment::run(std::string_view command, json::object arguments,
                           const Streams& streams) {
  arguments["command"] = command;
  return call("execute_command", std::move(arguments), streams);
}

std::string TestEnvironment::sh(std::string_view command) {
  const Reply reply = run(command);
  if (reply.number("exitCode") != 0) {
    throw std::runtime_error{std::string{command} + " exited with " +
                             std::to_string(reply.number("exitCode")) + ": " +
                             reply.text("stderr")};
  }
  return reply.text("stdout");
}

std::string TestEnvironment::start(std::string_view command, json::object arguments) {
  arguments["command"] = command;
  return call("start_process", std::move(arguments)).text("processId");
}

std::string TestEnvironment::wait_for_output(std::string_view process, std::string_view text) {
  std::string output;
  std::int64_t offset = 0;
  wait_until("the output " + std::string{text}, [&] {
    const Reply page =
        call("process_output", {{"processId", process}, {"stdoutOffset", offset}, {"waitMs", 500}});
    output += page.text("stdout");
    offset = page.number("stdoutOffset");
    return output.find(text) != std::string::npos;
  });
  return output;
}

Reply TestEnvironment::wait_for_exit(std::string_view process) {
  wait_until("a process to end",
             [&] { return !call("process_status", {{"processId", process}}).flag("running"); });
  return call("process_output", {{"processId", process}});
}

Reply TestEnvironment::wait_for_event(std::string_view type, std::string_view key,
                                      std::string_view value) {
  Reply found;
  wait_until("the event " + std::string{type} + " with " + std::string{value}, [&] {
    for (const Reply& event : call("wait_events", {{"after", 0}, {"waitMs", 0}}).items("events")) {
      if (event.text("type") == type && event.text(key) == value) {
        found = event;
        return true;
      }
    }
    return false;
  });
  return found;
}

void TestEnvironment::write(std::string_view path, std::string bytes) {
  call("write_file", {{"path", path}, {"content", ""}}, {.input = from(std::move(bytes))});
}

std::string TestEnvironment::read(std::string_view path) {
  std::string bytes;
  call("read_file", {{"path", path}, {"raw", true}}, {.output = into(bytes)});
  return bytes;
}

bool TestEnvironment::exists(std::string_view path) {
  const Reply reply = attempt("stat_file", {{"path", path}});
  if (reply.code != "ok" && reply.code != "not_found") {
    throw std::runtime_error{"stat_file: " + reply.code + ": " + reply.message};
  }
  return reply.code == "ok";
}

std::string TestEnvironment::working_directory() {
  return call("change_directory", {{"path", "."}}).text("path");
}

std::string TestEnvironment::unique_sleep() {
  static int made = 100;
  return "sleep 300." + std::to_string(++made) + std::to_string(::getpid());
}

int TestEnvironment::count_running(std::string_view sleep) {
  // Small images have no ps. The brackets keep grep from finding itself.
  const std::string digits{sleep.substr(sleep.find('.') + 1)};
  const std::string arguments = R"(cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n')";
  return std::stoi(run(arguments + " | grep -c '^300[.]" + digits + "$'").text("stdout"));
}

void TestEnvironment::wait_for_running(std::string_view sleep, int count) {
  wait_until(std::to_string(count) + " of " + std::string{sleep},
             [&] { return count_running(sleep) == count; });
}

}  // namespace envhost::test
