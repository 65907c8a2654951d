#include "host/mcp/result_text.hpp"

#include <envhost/operations/checkpoints.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/operations/search.hpp>

#include "host/core/terminal.hpp"
#include "host/core/validator.hpp"
#include "host/mcp/jsonrpc.hpp"
#include "text/lines.hpp"

namespace envhost::host::mcp {
namespace {

// Only these mean nothing when they are false or 0. Any other such value may be the answer.
constexpr std::array<std::string_view, 7> quiet_by_default{
    "hasMore", "lossy", "truncated", "concurrent", "overflowed", "dropped", "droppedBytes"};

void drop_empty_members(json::value& value) {
  if (json::array* items = value.if_array()) {
    std::ranges::for_each(*items, drop_empty_members);
  } else if (json::object* members = value.if_object()) {
    json::object kept;
    for (auto& member : *members) {
      json::value& one = member.value();
      drop_empty_members(one);
      const bool is_empty =
          one.is_null() || one == json::string{} || one == json::array{} || one == json::object{};
      const bool is_quiet =
          (one == false || one == 0) &&
          std::ranges::count(quiet_by_default, std::string_view{member.key()}) > 0;
      if (!is_empty && !is_quiet) {
        kept[member.key()] = std::move(one);
      }
    }
    *members = std::move(kept);
  }
}

const json::array& items_at(const json::object& object, std::string_view key) {
  static const json::array none;
  const json::value* value = object.if_contains(key);
  return value != nullptr && value->is_array() ? value->get_array() : none;
}

const json::object& members_of_item(const json::value& item) {
  static const json::object none;
  return item.is_object() ? item.get_object() : none;
}

// Joins strings, or the paths of objects.
std::string listed(const json::array& items, std::string_view separator = ", ") {
  Names names;
  for (const json::value& item : items) {
    names.emplace_back(item.is_string() ? std::string_view{item.get_string()}
                                        : text_at(members_of_item(item), "path"));
  }
  return joined(names, separator);
}

// A name with a line break in it must not pass for two.
std::string on_one_line(std::string_view name) {
  return name.find_first_of("\r\n") == std::string_view::npos ? std::string{name}
                                                              : to_text(json::string{name});
}

// Writes one result. Each field that has been shown, or that a model has no use for, is dropped.
class TextWriter {
 public:
  TextWriter(const json::object& arguments, ToolResult result, const Client& client)
      : arguments_{arguments},
        fields_{std::move(result.fields)},
        is_notice_{result.is_notice},
        client_{client} {}

  void command() {
    const std::int64_t exit_code = number_at(fields_, "exitCode");
    output();
    if (text_at(fields_, "status") == "timeout") {
      const std::int64_t taken = number_at(fields_, "durationMs");
      remark("timed out after " +
             (taken < 1000 ? std::to_string(taken) + " ms"
                           : std::to_string((taken + 500) / 1000) + " s") +
             ", and was killed; start_process suits longer work");
    } else if (exit_code != 0) {
      remark("exit code " + std::to_string(exit_code));
    } else if (text_.empty()) {
      remark("no output");
    }
    if (is_set(fields_, "shellEnded")) {
      remark("the shell has ended; this shellId starts afresh");
    }
    // Text that was cut says so itself.
    drop({"status", "exitCode", "stdoutBytes", "stderrBytes", "durationMs", "shellEnded",
          is_base64() ? "" : "truncated"});
  }

  void process_output() {
    if (const std::int64_t dropped = number_at(fields_, "droppedBytes"); dropped > 0) {
      remark(std::to_string(dropped) + " earlier bytes are no longer kept");
    }
    output();
    std::string state = is_set(fields_, "running")    ? "running"
                        : is_set(fields_, "timedOut") ? "timed out"
                                                      : "exit code " + to_text(fields_["exitCode"]);
    std::string next;
    for (const char* offset : {"stdoutOffset", "stderrOffset"}) {
      next +=
          number_at(fields_, offset) > 0 ? ' ' + (offset + ('=' + to_text(fields_[offset]))) : "";
    }
    if (is_set(fields_, "hasMore") || (is_set(fields_, "running") && !next.empty())) {
      state += (is_set(fields_, "hasMore") ? "; more at" : "; go on with") + next;
    }
    remark(state);
    drop({"running", "timedOut", "exitCode", "stdoutOffset", "stderrOffset", "hasMore",
          "droppedBytes"});
  }

  void file() {
    const std::string_view content = text_at(fields_, "content");
    if (content.empty()) {
      remark(number_at(fields_, "size") == 0 ? "the file is empty" : "the file ends before that");
    } else if (is_notice_ || is_base64() || number_at(arguments_, "byteOffset") > 0) {
      add(content);
    } else {
      page_of_lines(without_utf8_mark(content));
    }
    if (is_set(fields_, "hasMore")) {
      const bool by_line = fields_.contains("nextLineOffset");
      remark((by_line ? "more at lineOffset=" : "more at byteOffset=") +
             to_text(fields_[by_line ? "nextLineOffset" : "nextByteOffset"]));
    }
    drop({"path", "size", "content", "hasMore", "nextLineOffset", "nextByteOffset",
          "extractedTextLength", is_notice_ || fields_.contains("note") ? "lossy" : ""});
  }

  void edit() {
    for (const json::value& item : items_at(fields_, "lines")) {
      const json::object& range = members_of_item(item);
      add(text_.empty() ? "" : "--");
      std::int64_t number = number_at(range, "line");
      for (const std::string_view line : lines_of(text_at(range, "text"))) {
        add_numbered(number++, '\t', line);
      }
    }
    if (const std::int64_t count = number_at(fields_, "replacements"); count > 1 || text_.empty()) {
      remark(std::to_string(count) + (count == 1 ? " replacement" : " replacements"));
    }
    drop({"path", "replacements", "lines"});
  }

  void entries() {
    for (const json::value& item : items_at(fields_, "entries")) {
      const json::object& entry = members_of_item(item);
      const std::string_view type = text_at(entry, "type");
      add(on_one_line(text_at(entry, "path")) +
          (type == "directory" ? "/"
           : type == "symlink" ? " -> " + on_one_line(text_at(entry, "target"))
                               : '\t' + std::to_string(number_at(entry, "size"))));
    }
    end_list("entries", "no entries");
  }

  void paths() {
    for (const json::value& path : items_at(fields_, "paths")) {
      add(path.is_string() ? on_one_line(path.get_string()) : to_text(path));
    }
    end_list("paths", "no files match");
  }

  // As ripgrep shows them: a file's name, then "12:" before a match and "12-" before its context.
  void matches() {
    std::map<std::int64_t, std::pair<char, std::string_view>> lines;
    std::string_view path;
    const auto flush = [&] {
      add(lines.empty() ? "" : on_one_line(path));
      for (const auto& [number, line] : std::exchange(lines, {})) {
        add_numbered(number, line.first, line.second);
      }
    };
    for (const json::value& item : items_at(fields_, "matches")) {
      const json::object& match = members_of_item(item);
      if (text_at(match, "path") != path) {
        flush();
        path = text_at(match, "path");
      }
      const std::int64_t own = number_at(match, "line");
      lines[own] = {':', text_at(match, "text")};
      for (auto [key, number] : {std::pair{"before", own - std::ssize(items_at(match, "before"))},
                                 std::pair{"after", own + 1}}) {
        for (const json::value& line : items_at(match, key)) {
          lines.try_emplace(number++, '-', line.is_string() ? line.get_string().subview() : "");
        }
      }
    }
    flush();
    end_list("matches", "no matches");
  }

  void checkpoints() {
    for (const json::value& item : items_at(fields_, "checkpoints")) {
      const json::object& one = members_of_item(item);
      add(std::string{text_at(one, "id").substr(0, 12)} + ' ' +
          std::string{text_at(one, "operation")} + ' ' + std::string{text_at(one, "summary")});
      if (one.contains("step") || one.contains("changes")) {
        const std::string step{text_at(one, "step")};
        remark((step.empty() ? "changed" : "step " + step) +
               (is_set(one, "undone") ? ", undone" : "") +
               paths_and_more(items_at(one, "changes"), number_at(one, "changeCount")) +
               git_and_lost(one));
      }
    }
    drop({"store", "notCaptured"});
    end_list("checkpoints", "no checkpoints");
  }

  void diff() {
    if (const json::object& step = object_at(fields_, "step"); !step.empty()) {
      remark("step " + std::string{text_at(step, "step")} + ": " + call_of(step));
    }
    for (const json::value& item : items_at(fields_, "files")) {
      const json::object& one = members_of_item(item);
      add(std::string{text_at(one, "change")} + ' ' + on_one_line(text_at(one, "path")) +
          (one.contains("addedLines") ? " +" + std::to_string(number_at(one, "addedLines")) + " -" +
                                            std::to_string(number_at(one, "deletedLines"))
                                      : ""));
    }
    add(text_at(fields_, "patch"));
    if (is_set(fields_, "truncated")) {
      remark("the diff is cut short; narrow it with paths");
    } else if (text_.empty() && items_at(fields_, "git").empty()) {
      remark("no changes");
    }
    drop({"step", "files", "patch", "truncated"});
  }

  void restored() {
    const json::object& step = object_at(fields_, "step");
    const bool is_dry = is_set(arguments_, "dryRun");
    add(step.empty() ? (is_dry ? "[dry run] would restore " : "restored ") +
                           std::string{text_at(fields_, "id").substr(0, 12)}
                     : (is_dry ? "[dry run] would take back " : "took back ") + call_of(step));
    for (const json::value& call : items_at(fields_, "passedOver")) {
      remark("passed over, as it changed nothing or is another's: " +
             call_of(members_of_item(call)));
    }
    if (const json::array& merged = items_at(fields_, "merged"); !merged.empty()) {
      remark("later edits were kept in: " + listed(merged));
    }
    if (const std::int64_t count = number_at(fields_, "changeCount"); count > 0) {
      remark("changed" + paths_and_more(items_at(fields_, "changed"), count));
    }
    if (json::value* skipped = fields_.if_contains("notCaptured");
        skipped != nullptr && skipped->is_array()) {
      json::array& all = skipped->get_array();
      all.erase(std::remove_if(all.begin(), all.end(),
                               [](const json::value& one) {
                                 return text_at(members_of_item(one), "reason") == "cache";
                               }),
                all.end());
    }
    drop({"id", "step", "changed", "changeCount", "passedOver", "merged"});
  }

  // Adds the fields that are left, and returns the whole text.
  std::string finish(const Description& tool) {
    const std::string note{text_at(fields_, "note")};
    const json::object changes = object_at(fields_, StepChanges::key);
    const bool is_step = changes.contains("step");
    drop({note.empty() ? "" : "note", is_step ? StepChanges::key : ""});
    json::value rest = std::move(fields_);
    drop_empty_members(rest);
    add(rest.get_object().empty() ? "" : to_text(rest));
    if (!note.empty()) {
      remark(note);
    }
    if (is_step) {
      remark(step_of(changes, /*names_paths=*/!tool.touches_files));
    }
    text_.resize(text_.size() - (text_.empty() ? 0 : 1));
    return text_.empty() ? "[done]" : std::move(text_);
  }

 private:
  [[nodiscard]] bool is_base64() const { return text_at(arguments_, "encoding") == "base64"; }

  void add(std::string_view lines) {
    text_.append(lines).append(lines.empty() || lines.ends_with('\n') ? "" : "\n");
  }

  void add_numbered(std::int64_t number, char separator, std::string_view line) {
    text_.append(std::to_string(number)).append(1, separator).append(line).append(1, '\n');
  }

  void remark(const std::string& words) { add('[' + words + ']'); }

  void drop(std::initializer_list<std::string_view> keys) {
    json::object kept;
    for (auto& member : fields_) {
      if (std::ranges::find(keys, std::string_view{member.key()}) == keys.end()) {
        kept[member.key()] = std::move(member.value());
      }
    }
    fields_ = std::move(kept);
  }

  void output() {
    bool shows_text = false;
    for (const std::string_view stream : {"stdout", "stderr"}) {
      const std::string_view bytes = text_at(fields_, stream);
      const bool is_binary = looks_binary(bytes);
      const Rendered shown =
          is_binary
              ? Rendered{"[binary output; send it to a file, or through a tool such as od or tr]"}
              : rendered(bytes);
      add(stream == "stderr" && !shown.text.empty() ? "[stderr]" : "");
      add(shown.text);
      if (shown.may_hide_text) {
        remark("a carriage return overwrote text; cat -v shows all of it");
      }
      shows_text = shows_text || (!is_binary && !shown.text.empty());
    }
    if (is_set(fields_, "lossy") && shows_text) {
      remark("bytes that are not UTF-8 are shown as \uFFFD");
    }
    drop({"stdout", "stderr", "lossy"});
  }

  void page_of_lines(std::string_view content) {
    const char line_end = line_end_of(content);
    // The numbers must not push a page over the size at which a client cuts it.
    const bool may_shorten =
        !client_.gets_structured_content && number_at(arguments_, "maxBytes") == 0;
    const auto room = static_cast<std::size_t>(client_.output_bytes * 115 / 100);
    std::int64_t number = number_at(arguments_, "lineOffset");
    const bool has_crlf = content.find("\r\n") != std::string_view::npos;
    for (std::string_view rest = content; !rest.empty();) {
      const std::string_view line = without_cr(take_line(rest, line_end));
      if (may_shorten && !text_.empty() && text_.size() + line.size() > room) {
        fields_["hasMore"] = true;
        fields_["nextLineOffset"] = number;
        break;
      }
      add_numbered(++number, '\t', line);
    }
    if (has_crlf || line_end == '\r') {
      remark(has_crlf ? "CRLF line endings" : "CR line endings");
    }
  }

  void end_list(std::string_view key, const char* if_empty) {
    const auto count = std::ssize(items_at(fields_, key));
    if (is_set(fields_, "hasMore")) {
      remark("more at offset=" + std::to_string(number_at(arguments_, "offset") + count));
    } else if (count == 0) {
      remark(if_empty);
    }
    drop({key, "hasMore"});
  }

  static std::string call_of(const json::object& step) {
    return std::string{text_at(step, "operation")} + ' ' + std::string{text_at(step, "summary")};
  }

  static std::string paths_and_more(json::array paths, std::int64_t count) {
    paths.resize(std::min<std::size_t>(paths.size(), 10));
    const std::int64_t more = count - std::ssize(paths);
    return (paths.empty() ? "" : ": ") + listed(paths) +
           (more > 0 ? " and " + std::to_string(more) + " more" : "");
  }

  static std::string git_and_lost(const json::object& step) {
    std::string text;
    for (const auto& [key, heading] :
         {std::pair{"git", "; git: "}, {"lost", "; LOST, and undo cannot bring back: "}}) {
      text += items_at(step, key).empty() ? "" : heading + listed(items_at(step, key));
    }
    return text;
  }

  // A file operation's own arguments have named its paths.
  static std::string step_of(const json::object& changes, bool names_paths) {
    std::string text = "step " + std::string{text_at(changes, "step")};
    for (const char* kind : {"added", "modified", "deleted"}) {
      const std::int64_t count = names_paths ? number_at(changes, kind) : 0;
      text += count > 0 ? ", " + std::to_string(count) + ' ' + kind : "";
    }
    text += names_paths ? paths_and_more(items_at(changes, "paths"), 0) : "";
    const json::array& skipped = items_at(changes, "notCaptured");
    return text + git_and_lost(changes) +
           (skipped.empty() ? "" : "; not saved: " + listed(skipped));
  }

  const json::object& arguments_;
  json::object fields_;
  bool is_notice_;
  const Client& client_;
  std::string text_;
};

struct TextForm {
  std::string_view tool;
  std::string_view key;  // a plugin's own operation of that name may have another result
  void (TextWriter::*write)();
};

constexpr std::array text_forms{
    TextForm{ExecuteCommand::about.name, "exitCode", &TextWriter::command},
    TextForm{ProcessOutput::about.name, "running", &TextWriter::process_output},
    TextForm{ReadFile::about.name, "content", &TextWriter::file},
    TextForm{EditFile::about.name, "replacements", &TextWriter::edit},
    TextForm{ListFiles::about.name, "entries", &TextWriter::entries},
    TextForm{FindFiles::about.name, "paths", &TextWriter::paths},
    TextForm{SearchFiles::about.name, "matches", &TextWriter::matches},
    TextForm{ListCheckpoints::about.name, "checkpoints", &TextWriter::checkpoints},
    TextForm{DiffCheckpoint::about.name, "patch", &TextWriter::diff},
    TextForm{RestoreCheckpoint::about.name, "changed", &TextWriter::restored},
    TextForm{Undo::about.name, "changed", &TextWriter::restored},
    TextForm{Redo::about.name, "changed", &TextWriter::restored}};

}  // namespace

json::object arguments_for_text(const json::object& arguments) {
  json::object kept;
  for (const char* name :
       {"encoding", "lineOffset", "byteOffset", "maxBytes", "offset", "dryRun"}) {
    if (const json::value* value = arguments.if_contains(name)) {
      kept[name] = *value;
    }
  }
  return kept;
}

std::string text_of(const Description& tool, const json::object& arguments, ToolResult result,
                    const Client& client) {
  const auto* form = std::ranges::find(text_forms, tool.name, &TextForm::tool);
  const bool is_known = form != text_forms.end() && result.fields.contains(form->key);
  TextWriter writer{arguments, std::move(result), client};
  if (is_known) {
    (writer.*form->write)();
  }
  return writer.finish(tool);
}

}  // namespace envhost::host::mcp
