// What a subcommand is. To add one, derive from Command and list it in its file's add_* function.
#pragma once

#include <charconv>
#include <limits>
#include <memory>

#include "host/cli/invocation.hpp"

namespace envhost::host::cli {

// Binds a command's options to its members. `names` is like "-a,--all".
class Options {
 public:
  virtual ~Options() = default;
  virtual void flag(const char* names, bool& value, const char* about) = 0;
  // Calls `take` with each value given. It may throw Error.
  virtual void value(const char* names, const char* placeholder,
                     std::function<void(const std::string&)> take, const char* about) = 0;

  template <class Text>
  void text(const char* names, const char* placeholder, Text& into, const char* about) {
    value(names, placeholder, [&into](const std::string& given) { into = given; }, about);
  }
};

// Declares an option that takes a whole number.
template <class Count>
void count_option(Options& options, const char* name, Count& into, const char* about) {
  const auto take = [name, &into](const std::string& text) {
    std::int64_t count = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, count).ptr != end || count < 0) {
      throw Error{Code::invalid_argument,
                  std::string{name} + " takes a whole number, not " + in_quotes(text)};
    }
    into = count;
  };
  options.value(name, "N", take, about);
}

// A command's positional arguments.
struct Words {
  std::vector<std::string> all;
  bool after_dashes = false;      // "--" came before the first word
  std::size_t before_dashes = 0;  // how many words precede "--"; all if there is none

  [[nodiscard]] std::size_t size() const { return all.size(); }
  const std::string& operator[](std::size_t index) const { return all.at(index); }
};

inline constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();
// For commands that pass on another program's exit code, as timeout(1) and env(1) do.
inline constexpr int exit_own_failure = 125;

struct Usage {
  const char* name;
  const char* summary;
  const char* words = "";
  std::size_t fewest_words = 0;
  std::size_t most_words = 0;
  const char* examples = "";
  bool passes_exit_code = false;
};

class Command {
 public:
  virtual ~Command() = default;
  [[nodiscard]] virtual Usage usage() const = 0;
  virtual void declare(Options& /*options*/) {}
  // Returns the exit code. Throws Error.
  virtual int run(Invocation& invocation, const Words& words) = 0;
  // Advice to print after such a failure. Error messages name operations, not commands or options.
  [[nodiscard]] virtual std::string_view hint(Code /*code*/, const Words& /*words*/) const {
    return {};
  }
};

using Commands = std::vector<std::unique_ptr<Command>>;

template <class... Each>
void add(Commands& commands) {
  (commands.push_back(std::make_unique<Each>()), ...);
}

void add_agent_commands(Commands& commands);
void add_run_command(Commands& commands);
void add_exec_command(Commands& commands);
void add_shell_command(Commands& commands);
void add_file_commands(Commands& commands);
void add_history_commands(Commands& commands);
void add_fork_commands(Commands& commands);
void add_forward_command(Commands& commands);
void add_call_command(Commands& commands);
void add_pipeline_commands(Commands& commands);
void add_helper_commands(Commands& commands);

}  // namespace envhost::host::cli
