// envhost log, diff, undo, redo and restore
#include <boost/describe/enum_to_string.hpp>
#include <ctime>
#include <envhost/operations/checkpoints.hpp>
#include <envhost/variable.hpp>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/core/printable.hpp"

namespace envhost::host::cli {
namespace {

constexpr std::size_t short_id = 8;
constexpr std::size_t most_paths_shown = 20;
constexpr const char* under_id = "          ";

// Parameters of the terminal's SGR sequence.
namespace style {
constexpr std::string_view bold = "1";
constexpr std::string_view faint = "2";
constexpr std::string_view red = "31";
constexpr std::string_view green = "32";
constexpr std::string_view yellow = "33";
constexpr std::string_view cyan = "36";
}  // namespace style

using Pair = std::pair<std::string_view, std::string_view>;

// Labels for the checkpoints that no call asked for.
constexpr std::array markers{Pair{"open", "envhost started"}, Pair{"close", "envhost finished"},
                             Pair{"look", "as envhost found it"},
                             Pair{"restored", "after restoring"}};
// In the order of ChangeKind.
constexpr std::array change_marks{Pair{"A", style::green}, Pair{"M", style::yellow},
                                  Pair{"D", style::red}};
constexpr std::array hunk_styles{Pair{"@", style::cyan}, Pair{"+", style::green},
                                 Pair{"-", style::red}};

std::string_view look_up(std::span<const Pair> table, std::string_view key) {
  const auto found = std::ranges::find(table, key, &Pair::first);
  return found != table.end() ? found->second : "";
}

std::string styled(std::string_view style, const std::string& text) {
  static const bool wanted =
      ::isatty(STDOUT_FILENO) != 0 && !variable("NO_COLOR") && variable("TERM") != "dumb";
  return wanted && !style.empty() ? "\x1B[" + std::string{style} + 'm' + text + "\x1B[m" : text;
}

std::string local_time(const std::string& utc) {
  std::tm parts{};
  if (::strptime(utc.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr) {
    return printable(utc);
  }
  const std::time_t time = ::timegm(&parts);
  ::localtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

std::string change_line(const FileChange& change, char gap) {
  const auto& [letter, colour] = change_marks.at(static_cast<std::size_t>(change.change));
  return styled(colour, std::string{letter}) + gap + printable(change.path) + '\n';
}

std::string rest_line(const char* indent, std::int64_t rest) {
  return rest > 0 ? indent + styled(style::faint, "and " + std::to_string(rest) + " more") + '\n'
                  : "";
}

std::string step_text(const Checkpoint& step) {
  const std::string_view marker = look_up(markers, step.operation);
  const std::string id = printable(step.id.substr(0, short_id));
  const std::string time = "  " + local_time(step.time) + "  ";
  const std::string summary = printable(step.summary);
  std::string text;
  if (marker.empty()) {
    text = styled(style::yellow, id) + time + styled(style::bold, printable(step.operation)) +
           (summary.empty() ? "" : "  ") + summary;
  } else {
    text = styled(style::faint, id + time + '(' + std::string{marker} +
                                    (summary.empty() ? "" : " ") + summary + ')');
  }
  text += step.concurrent ? styled(style::faint, "  (commands were running)") + '\n' : "\n";
  if (!step.changes || step.changes->empty()) {
    return text;
  }
  if (!marker.empty()) {
    text += under_id;
    text += step.concurrent ? "then changed by those commands or outside envhost:\n"
                            : "then changed outside envhost:\n";
  }
  for (const FileChange& change : *step.changes) {
    text += under_id + change_line(change, ' ');
  }
  return text + rest_line(under_id, step.change_count.value_or(0) - std::ssize(*step.changes));
}

std::string not_captured_text(const char* heading, const std::vector<NotCaptured>& paths) {
  std::string text = paths.empty() ? "" : heading;
  for (const NotCaptured& path : std::span{paths}.first(std::min(paths.size(), most_paths_shown))) {
    std::string reason{boost::describe::enum_to_string(path.reason, "")};
    std::ranges::replace(reason, '_', ' ');
    text += "  " + printable(path.path) + styled(style::faint, " (" + reason + ')') + '\n';
  }
  return text + rest_line("  ", std::ssize(paths) - std::int64_t{most_paths_shown});
}

std::string timeline_text(const ListCheckpoints::Result& history) {
  std::string text = history.checkpoints.empty() ? "no checkpoints yet\n" : "";
  for (const Checkpoint& step : history.checkpoints) {
    text += step_text(step);
  }
  if (history.has_more) {
    text += styled(style::faint, "(there are older ones; raise -n)") + '\n';
  }
  text += "\nstore: " + printable(history.store) + '\n';
  return history.checkpoints.empty()
             ? text
             : text + not_captured_text("not captured:\n", history.checkpoints[0].not_captured);
}

std::string name_status_text(const std::vector<FileChange>& changes) {
  std::string text;
  for (const FileChange& change : changes) {
    text += change_line(change, '\t');
  }
  return text;
}

// Colours and escapes the patch if stdout is a terminal.
std::string patch_text(std::string patch) {
  if (::isatty(STDOUT_FILENO) == 0) {
    return patch;
  }
  std::string text;
  // Within a hunk, "--- x" is a deleted line and not a file's name.
  bool in_header = true;
  for (std::string_view rest = patch; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    in_header = line.starts_with("diff ") || (in_header && !line.starts_with('@'));
    text += styled(in_header ? style::bold : look_up(hunk_styles, line.substr(0, 1)),
                   printable(line, "\t"));
    text += '\n';
  }
  return text;
}

std::string restored_text(const Restored& restored) {
  std::string text = "restored " +
                     styled(style::yellow, printable(restored.id.substr(0, short_id))) + ": " +
                     counted(restored.change_count, "path") + " changed\n";
  const std::size_t shown = std::min(restored.changed.size(), most_paths_shown);
  for (const std::string& path : std::span{restored.changed}.first(shown)) {
    text += "  " + printable(path) + '\n';
  }
  text += rest_line("  ", restored.change_count - static_cast<std::int64_t>(shown));
  // Nearly every project has a .git folder. Always listing it would teach people to skip the list.
  std::vector<NotCaptured> left;
  std::vector<NotCaptured> missing;
  for (const NotCaptured& path : restored.not_captured) {
    (path.missing ? missing : left).push_back(path);
  }
  if (left.size() != 1 || left[0].reason != SkipReason::git) {
    text += not_captured_text("left alone, as not captured:\n", left);
  }
  return text +
         not_captured_text(
             "gone, and never captured (if it was only moved, redo brings it back):\n", missing);
}

// Prints the whole result under --json, and otherwise the text that `format` makes of it.
template <class Operation, class Format>
int show(Invocation& invocation, Operation request, const Format& format) {
  if (invocation.environment().find(Operation::about.name) == nullptr) {
    throw Error{Code::unsupported,
                "this pipeline keeps no checkpoints; add \"checkpoint\" before the backend in the "
                "settings, as in pipeline = [\"checkpoint\", \"local\"]"};
  }
  const Result result = invocation.call(Operation::about.name, to_object(request));
  if (invocation.globals().json) {
    print_json(result.object());
  } else {
    print(format(from_object<typename Operation::Result>(result.object())));
  }
  return 0;
}

std::optional<std::vector<std::string>> words_from(const Words& words, std::size_t first) {
  if (first >= words.size()) {
    return {};
  }
  return std::vector(words.all.begin() + static_cast<std::ptrdiff_t>(first), words.all.end());
}

class Log final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "log",
            .summary = "Show the checkpoints, newest first, and what each step changed",
            .examples = "  envhost log\n  envhost log -n 100"};
  }

  void declare(Options& options) override {
    count_option(options, "-n", request_.limit, "The most to show (default: 20)");
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return show(invocation, request_, timeline_text);
  }

 private:
  ListCheckpoints request_{{}, 0, 20};
};

class Diff final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"diff",
            "Show the changes since a checkpoint, or what undo would take back",
            "[ID [TO]] [-- PATH...]",
            0,
            any_number,
            "  envhost diff\n  envhost diff --name-status 3f2a\n  envhost diff 3f2a 9c01 -- src"};
  }

  void declare(Options& options) override {
    options.flag("--name-status", names_only_, "Only the paths, each after A, M or D");
    options.flag("--ignored", request_.include_ignored, "Also the contents of ignored files");
  }

  int run(Invocation& invocation, const Words& words) override {
    if (words.before_dashes > 2) {
      throw Error{Code::invalid_argument, "diff takes at most two ids; put -- before paths"};
    }
    request_.id = words.before_dashes > 0 ? words[0] : std::string{Undo::about.name};
    if (words.before_dashes == 2) {
      request_.to = words[1];
    }
    request_.paths = words_from(words, words.before_dashes);
    request_.max_bytes = limits::read_bytes;
    return show(invocation, request_, [this](DiffCheckpoint::Result diff) {
      if (diff.truncated && !names_only_) {
        write_all(STDERR_FILENO, "envhost: the diff is cut short; narrow it with -- PATH\n");
      }
      if (diff.lossy && !names_only_) {
        write_all(STDERR_FILENO, "envhost: bytes that are not UTF-8 were replaced in the diff\n");
      }
      return names_only_ ? name_status_text(diff.files) : patch_text(std::move(diff.patch));
    });
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& words) const override {
    return code == Code::not_found && words.before_dashes > 0 ? "put -- before paths" : "";
  }

 private:
  DiffCheckpoint request_;
  bool names_only_ = false;
};

class UndoCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "undo",
            .summary = "Take back the latest change to the workspace",
            .examples = "  envhost diff    # what it would take back\n  envhost undo"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return show(invocation, Undo{}, restored_text);
  }
};

class RedoCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        .name = "redo", .summary = "Take back an undo or restore", .examples = "  envhost redo"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return show(invocation, Redo{}, restored_text);
  }
};

class Restore final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"restore",      "Put the workspace, or some paths, back as they were at a checkpoint",
            "ID [PATH...]", 1,
            any_number,     "  envhost restore 3f2a\n  envhost restore 3f2a src/main.c docs"};
  }

  int run(Invocation& invocation, const Words& words) override {
    RestoreCheckpoint request;
    request.id = words[0];
    request.paths = words_from(words, 1);
    return show(invocation, request, restored_text);
  }
};

}  // namespace

void add_history_commands(Commands& commands) {
  add<Log, Diff, UndoCommand, RedoCommand, Restore>(commands);
}

}  // namespace envhost::host::cli
