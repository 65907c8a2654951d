#include "host/cli/history_text.hpp"

#include <ctime>
#include <envhost/variable.hpp>

#include "host/cli/console.hpp"
#include "host/core/printable.hpp"
#include "wire/activity.hpp"

namespace envhost::host::cli {
namespace {

constexpr std::string_view empty_session =
    "no checkpoints yet in this session; `envhost sessions` lists any others\n";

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

// Labels for the entries that no call asked for. Only older histories have the last three.
constexpr std::array markers{
    Pair{outside_work, "outside work"},  Pair{wire::prompt_marker, "prompt:"},
    Pair{"restored", "after restoring"}, Pair{"open", "envhost started"},
    Pair{"close", "envhost finished"},   Pair{"look", "as envhost found it"}};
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

std::string path_text(const FileChange& change) {
  return printable(change.path) +
         (change.files ? styled(style::faint, " (ignored, " + counted(*change.files, "file") + ')')
                       : "");
}

std::string change_mark(const FileChange& change) {
  const auto& [letter, colour] = change_marks.at(static_cast<std::size_t>(change.change));
  return styled(colour, std::string{letter});
}

std::string rest_line(const char* indent, std::int64_t rest) {
  return rest > 0 ? indent + styled(style::faint, "and " + std::to_string(rest) + " more") + '\n'
                  : "";
}

std::string lines_of(const std::optional<std::vector<std::string>>& items,
                     const std::string& start) {
  std::string text;
  for (const std::string& item : items.value_or(std::vector<std::string>{})) {
    text += start + printable(item) + '\n';
  }
  return text;
}

std::string id_text(const std::string& id) {
  return styled(style::yellow, printable(id.substr(0, short_id)));
}

std::string name_text(const StepName& step) {
  return id_text(step.id) + "  " + printable(step.operation) + (step.summary.empty() ? "" : "  ") +
         printable(step.summary);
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

std::string step_text(const Checkpoint& step, bool with_changes) {
  const std::string_view marker = look_up(markers, step.operation);
  const std::string summary = (step.summary.empty() ? ""
                               : marker.empty()     ? "  "
                                                    : " ") +
                              printable(step.summary);
  std::string text = id_text(step.step.value_or(step.id)) + "  " + local_time(step.time) + "  ";
  text += marker.empty() ? styled(style::bold, printable(step.operation)) + summary
                         : styled(style::cyan, '(' + std::string{marker} + summary + ')');
  if (marker.empty() && step.change_count == 0 && !step.lost &&
      step.operation != CreateCheckpoint::about.name) {
    text += styled(style::faint, "  (changed nothing)");
  }
  text += step.undone ? styled(style::faint, "  (undone)") : "";
  text += step.concurrent ? styled(style::faint, "  (commands were running)") + '\n' : "\n";
  if (with_changes && step.changes) {
    for (const FileChange& change : *step.changes) {
      text += under_id + change_mark(change) + ' ' + path_text(change) + '\n';
    }
    text += rest_line(under_id, step.change_count.value_or(0) - std::ssize(*step.changes));
    text += lines_of(step.git, std::string{under_id} + "git: ");
  }
  return text + lines_of(step.lost, under_id + styled(style::red, "lost: "));
}

std::string log_footer(const ListCheckpoints::Result& history) {
  std::string text = history.checkpoints.empty() ? std::string{empty_session} : "";
  if (history.has_more) {
    text += styled(style::faint, "(there are older ones; raise -n)") + '\n';
  }
  return text + "\nstore: " + printable(history.store) + '\n' +
         not_captured_text("not captured:\n", history.not_captured);
}

std::string status_text(const ListChanges::Result& status) {
  if (!status.since) {
    return std::string{empty_session};
  }
  const bool is_label =
      status.since->operation == CreateCheckpoint::about.name && !status.since->summary.empty();
  std::string text = (status.changes.empty() ? "nothing has changed since " : "changed since ") +
                     id_text(status.since->id) + " (" +
                     (is_label ? printable(status.since->summary) + ", " : "") +
                     local_time(status.since->time) + ")\n";
  for (const ListChanges::Change& change : status.changes) {
    std::string authors;
    for (const std::string& session : change.sessions) {
      authors += (authors.empty() ? "session " : ", session ") + printable(session);
    }
    authors += !change.outside ? "" : authors.empty() ? "outside work" : ", outside work";
    text += "  " + change_mark(change) + ' ' + path_text(change) +
            styled(style::faint, "  by " + authors) + '\n';
  }
  text += rest_line("  ", status.change_count - std::ssize(status.changes)) +
          lines_of(status.git, "  git: ");
  text += status.next_undo ? "undo takes back " + name_text(*status.next_undo) + '\n'
                           : "there is nothing to undo\n";
  return text + not_captured_text("not captured:\n", status.not_captured);
}

std::string sessions_text(const ListSessions::Result& sessions) {
  std::string text = sessions.sessions.empty() ? "no checkpoints yet\n" : "";
  for (const ListSessions::Session& session : sessions.sessions) {
    text += styled(style::bold, printable(session.name)) + "  " + local_time(session.time) + "  " +
            counted(session.steps, "step") +
            (session.latest ? ", the latest " + name_text(*session.latest) : "") + '\n';
  }
  return text;
}

std::string name_status_text(const std::vector<FileChange>& changes) {
  std::string text;
  for (const FileChange& change : changes) {
    text += change_mark(change) + '\t' + printable(change.path) + '\n';
  }
  return text;
}

std::string stat_text(const DiffCheckpoint::Result& diff) {
  std::string text;
  std::int64_t added = 0;
  std::int64_t deleted = 0;
  for (const FileChange& change : diff.files) {
    text += ' ' + change_mark(change) + ' ' + path_text(change);
    if (change.added_lines && change.deleted_lines) {
      text += " | " + styled(style::green, '+' + std::to_string(*change.added_lines)) + ' ' +
              styled(style::red, '-' + std::to_string(*change.deleted_lines));
      added += *change.added_lines;
      deleted += *change.deleted_lines;
    }
    text += '\n';
  }
  return text + lines_of(diff.git, " git: ") + ' ' + counted(std::ssize(diff.files), "path") +
         " changed, " + counted(added, "line") + " added, " + std::to_string(deleted) +
         " deleted\n";
}

std::string patch_text(const DiffCheckpoint::Result& diff) {
  std::string text;
  // Within a hunk, "--- x" is a deleted line and not a file's name.
  bool in_header = true;
  for (std::string_view rest = diff.patch; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    in_header = line.starts_with("diff ") || (in_header && !line.starts_with('@'));
    text += styled(in_header ? style::bold : look_up(hunk_styles, line.substr(0, 1)),
                   printable(line, "\t"));
    text += '\n';
  }
  for (const FileChange& change : diff.files) {
    if (change.path.ends_with('/') && !change.path.ends_with(".git/")) {
      text += "folder: " + change_mark(change) + ' ' + path_text(change) + '\n';
    }
  }
  return text + lines_of(diff.git, "git: ");
}

std::string restored_text(const Restored& restored, std::string_view verb) {
  std::string text = std::string{verb} + ' ' +
                     (restored.step ? name_text(*restored.step) : id_text(restored.id)) + ": " +
                     counted(restored.change_count, "path") +
                     (verb.starts_with("would") ? "\n" : " changed\n");
  const std::size_t shown = std::min(restored.changed.size(), most_paths_shown);
  for (const std::string& path : std::span{restored.changed}.first(shown)) {
    const bool is_merged = restored.merged && std::ranges::count(*restored.merged, path) > 0;
    text += "  " + printable(path) +
            (is_merged ? styled(style::faint, " (later edits kept)") : "") + '\n';
  }
  text += rest_line("  ", restored.change_count - static_cast<std::int64_t>(shown)) +
          lines_of(restored.git, "  git: ");
  text += lines_of(restored.kept_refs, "left alone, as outside work has moved it: ");
  if (const auto count = restored.passed_over ? std::ssize(*restored.passed_over) : 0; count > 0) {
    text += "later calls, which stay:\n";
    for (const StepName& step :
         std::span{*restored.passed_over}.first(std::min<std::size_t>(count, 3))) {
      text += "  " + name_text(step) + '\n';
    }
    text += count > 3 ? styled(style::faint, "  and more") + '\n' : "";
  }
  std::vector<NotCaptured> left;
  std::vector<NotCaptured> missing;
  for (const NotCaptured& path : restored.not_captured) {
    (path.missing ? missing : left).push_back(path);
  }
  return text + not_captured_text("left alone, as not captured:\n", left) +
         not_captured_text("gone, and never captured:\n", missing);
}

void warn_of_losses(const json::object& result) {
  if (const json::value* changes = result.if_contains(StepChanges::key);
      changes != nullptr && changes->is_object()) {
    write_all(STDERR_FILENO, lines_of(from_object<StepChanges>(changes->get_object()).lost,
                                      "envhost: not captured, so undo cannot bring it back: "));
  }
}

void warn_of_replacement(const json::object& result) {
  // A plugin's own operation may use that name for something else.
  if (const json::object& fields = object_at(result, Replacement::key);
      fields.contains("checkpoint")) {
    const auto replacement = from_object<Replacement>(fields);
    write_all(STDERR_FILENO,
              "envhost: " + printable(replacement.message) + '\n' +
                  not_captured_text("gone, and never captured:\n", replacement.not_captured));
  }
}

}  // namespace envhost::host::cli
