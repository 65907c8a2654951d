#include "host/cli/history_text.hpp"

#include <boost/describe/enum_to_string.hpp>
#include <ctime>

#include "host/cli/console.hpp"
#include "host/core/folders.hpp"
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

// Checkpoints that no call asked for.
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

}  // namespace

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
  // Nearly every project has one, so saying it each time would teach people to skip this list.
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

}  // namespace envhost::host::cli
