#include "host/agents/payload.hpp"

#include <boost/algorithm/string.hpp>
#include <envhost/stable_hash.hpp>

#include "paths/real_path.hpp"
#include "text/patch.hpp"

namespace envhost::host::agents {
namespace {

using wire::Moment;

constexpr std::array<std::string_view, 7> shell_tools{
    "bash",    "shell",      "powershell",      "run_shell_command",
    "monitor", "write_bash", "write_powershell"};
// Cursor leaves the server out of a tool's name. A second step around these would blur their own.
constexpr std::array<std::string_view, 6> own_tools_in_cursor{
    "mcp:execute_command",   "mcp:start_process", "mcp:write_to_process", "mcp:undo", "mcp:redo",
    "mcp:restore_checkpoint"};
constexpr std::array<std::string_view, 11> edit_tools{
    "edit",   "multiedit", "write", "notebookedit", "replace",           "write_file",
    "delete", "create",    "patch", "apply_patch",  "str_replace_editor"};
// Deleting more than this many paths is worth telling the model, which may not have meant it.
constexpr std::int64_t many_deleted = 20;
// The longest that an agent is taken to need from a call's end to its hook.
constexpr std::int64_t hook_start_ms = 2000;

std::string first_text(const json::object& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (const std::string_view text = text_at(object, key); !text.empty()) {
      return std::string{text};
    }
  }
  return {};
}

// JavaScript cuts long output in the middle of a surrogate pair, which Boost.JSON refuses.
json::value parse_leniently(std::string text) {
  utf8::repair(text);
  const auto half_at = [&](std::size_t at, std::string_view digits) {
    return at + 5 < text.size() && boost::istarts_with(text.substr(at, 3), "\\ud") &&
           digits.find(text[at + 3]) != std::string_view::npos;
  };
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    if (half_at(at, "89abAB") && half_at(at + 6, "cdefCDEF")) {
      at += 6;
    } else if (half_at(at, "89abABcdefCDEF")) {
      text.replace(at + 2, 4, "fffd");
    }
  }
  json::parse_options options;
  options.max_depth = 512;
  boost::system::error_code malformed;
  return json::parse(text, malformed, {}, options);
}

// Copilot sends the arguments as JSON text, and a patch as it is.
json::object arguments_in(const json::object& payload) {
  const json::value* found =
      payload.if_contains(payload.contains("toolArgs") ? "toolArgs" : "tool_input");
  if (found == nullptr || !found->is_string()) {
    return found != nullptr && found->is_object() ? found->get_object() : json::object{};
  }
  const json::value inner = parse_leniently(std::string{found->get_string()});
  return inner.is_object() ? inner.get_object() : json::object{{"patch", *found}};
}

std::vector<std::string> edited_paths(const json::object& arguments) {
  if (std::string path = first_text(arguments, {"file_path", "notebook_path", "filePath", "path"});
      !path.empty()) {
    return {std::move(path)};
  }
  return patch::paths_in(
      patch::parse_if_valid(first_text(arguments, {"patchText", "patch", "input", "command"})));
}

// Codex takes `apply_patch <<END` for an edit, and then reports no end of the command.
std::string patch_in(std::string_view command) {
  constexpr std::string_view last_line = "*** End Patch";
  const std::size_t start = command.find("*** Begin Patch");
  const std::size_t end = command.rfind(last_line);
  const bool is_alone = command.starts_with("apply_patch") && end != std::string_view::npos &&
                        start < end &&
                        command.find(' ', end + last_line.size()) == std::string_view::npos;
  return is_alone ? std::string{command.substr(start, end + last_line.size() - start)} : "";
}

// Copilot names a server's tool SERVER-TOOL, and the others start with "mcp".
bool is_of_another_server(const std::string& tool) {
  return (tool.starts_with("mcp") || tool.find('-') != std::string::npos) &&
         tool.find("envhost") == std::string::npos &&
         std::ranges::count(own_tools_in_cursor, tool) == 0;
}

// Only some of Cursor's events have a `cwd`, so a turn stays in one history only if its roots
// count.
std::filesystem::path root_around(const json::object& payload, const std::string& cwd) {
  const json::value* roots = payload.if_contains("workspace_roots");
  std::string best;
  for (const json::value& root :
       roots != nullptr && roots->is_array() ? roots->get_array() : json::array{}) {
    if (root.is_string() && (best.empty() || lies_in(cwd, root.get_string()))) {
      best = root.get_string().c_str();
    }
  }
  return best.empty() ? cwd : best;
}

// False for a tool that changes no file, or that makes its steps by itself.
bool describe_call(const json::object& payload, const std::filesystem::path& cwd,
                   wire::RecordActivity& activity) {
  json::object arguments = arguments_in(payload);
  activity.tool = first_text(payload, {"tool_name", "toolName"}).substr(0, 200);
  if (const std::string patch = patch_in(text_at(arguments, "command")); !patch.empty()) {
    activity.tool = "apply_patch";
    arguments["patch"] = patch;
  }
  const std::string kind = boost::to_lower_copy(activity.tool);
  if (std::ranges::count(shell_tools, kind) > 0) {
    activity.summary = first_text(arguments, {"command", "input"});
  } else if (std::ranges::count(edit_tools, kind) > 0) {
    for (const std::string& path : edited_paths(arguments)) {
      activity.paths.push_back(cwd / path);
      const std::string near = (cwd / path).lexically_relative(cwd);
      activity.summary.append(activity.summary.empty() ? "" : ", ")
          .append(near.empty() || near.starts_with("..") ? path : near);
    }
  } else if (!is_of_another_server(kind)) {
    return false;
  }
  activity.call = first_text(payload, {"tool_use_id"});
  activity.call = activity.call.empty() ? stable_hash(activity.summary) : activity.call;
  // Claude Code and Cursor say how long the call itself took, without the wait for a permission.
  for (const char* key : {"duration_ms", "duration"}) {
    if (const json::value* took = payload.if_contains(key);
        took != nullptr && took->is_number() && activity.moment == Moment::after) {
      const auto took_ms =
          static_cast<std::int64_t>(std::clamp(took->to_number<double>(), 0.0, 1e12));
      activity.outcome = {.duration_ms = took_ms};
      activity.began_ms =
          (std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1}) -
          took_ms - hook_start_ms;
    }
  }
  return true;
}

std::string some_of(const std::vector<std::string>& paths) {
  constexpr std::size_t most = 10;
  std::string text;
  for (const std::string& path : std::span{paths}.first(std::min(paths.size(), most))) {
    text.append(text.empty() ? "" : ", ").append(in_quotes(path));
  }
  return text + (paths.size() > most ? " and more" : "");
}

}  // namespace

HookEvent event_named(const Agent& agent, std::string_view name) {
  const auto found = std::ranges::find(agent.events, name, &HookEvent::name);
  if (found == agent.events.end()) {
    throw Error{Code::invalid_argument, "envhost knows no event " + in_quotes(name) + " of " +
                                            std::string{agent.name} +
                                            "; run `envhost setup` again"};
  }
  return *found;
}

Payload read_payload(const Agent& agent, std::string_view event, std::string text) {
  const json::value parsed = parse_leniently(std::move(text));
  if (!parsed.is_object()) {
    throw Error{Code::invalid_argument, "a hook takes one JSON object on its standard input"};
  }
  const json::object& given = parsed.get_object();
  Payload payload{&agent,
                  event_named(agent, event.empty() ? text_at(given, "hook_event_name") : event),
                  text_at(given, "cwd"),
                  {}};
  if (given.contains("cursor_version")) {
    payload.agent = &agent_named("cursor");
    payload.event =
        *std::ranges::find(payload.agent->events, payload.event.moment, &HookEvent::moment);
  }
  const std::filesystem::path cwd =
      std::exchange(payload.folder, root_around(given, payload.folder));
  wire::RecordActivity activity{payload.event.moment,
                                first_text(given, {"conversation_id", "session_id", "sessionId"})};
  if (activity.moment == Moment::prompt) {
    activity.summary = text_at(given, "prompt");
  }
  if (activity.moment == Moment::prompt || activity.moment == Moment::stop ||
      describe_call(given, cwd.empty() ? payload.folder : cwd, activity)) {
    activity.summary = std::string{utf8::without_partial_end(activity.summary.substr(0, 1000))};
    if (payload.event.name.ends_with("Failure")) {
      activity.outcome = activity.outcome.value_or(StepOutcome{});
      activity.outcome->failure = "failed";
    }
    payload.activity = std::move(activity);
  }
  return payload;
}

std::string notice_of(const wire::RecordActivity::Result& result) {
  std::string text;
  if (!result.taken_back.empty()) {
    text += "envhost: the user has rolled files back or forward: " + some_of(result.taken_back) +
            ". Read them again before you rely on them, and do not repeat that work unasked.\n";
  }
  const StepChanges changes = result.changes.value_or(StepChanges{});
  if (changes.deleted > many_deleted ||
      std::ranges::count(changes.git.value_or(std::vector<std::string>{}),
                         "the repository was deleted") > 0) {
    text += "envhost: that call deleted much. It changed " + some_of(changes.paths) +
            ". If you did not mean that, stop and tell the user: `envhost undo " +
            changes.step.substr(0, 8) + "` brings it back.\n";
  }
  if (!changes.lost.empty()) {
    text +=
        "envhost: that call destroyed what no checkpoint holds, so undo cannot bring it back: " +
        some_of(changes.lost) + ". Tell the user.\n";
  }
  return text;
}

std::string Notices::pass_on(const std::string& conversation, const std::string& news,
                             bool can_tell) {
  constexpr std::size_t most_bytes = 4000;
  std::string& untold = untold_[conversation];
  untold += untold.size() < most_bytes ? news : "";
  return can_tell || untold.empty() ? untold_.extract(conversation).mapped() : "";
}

json::object reply_to(const Payload& payload, const std::string& notice) {
  if (notice.empty()) {
    return {};
  }
  json::object reply{{payload.agent->context_key, notice}};
  if (payload.agent->layout != Layout::nested) {
    return reply;
  }
  reply["hookEventName"] = payload.event.name;
  return {{"hookSpecificOutput", std::move(reply)}};
}

}  // namespace envhost::host::agents
