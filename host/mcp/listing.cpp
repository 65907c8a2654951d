#include "host/mcp/listing.hpp"

#include <envhost/operations/checkpoints.hpp>
#include <envhost/operations/environment.hpp>
#include <envhost/operations/network.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/operations/search.hpp>

#include "host/core/event_log.hpp"
#include "host/core/validator.hpp"

namespace envhost::host::mcp {
namespace {

struct Brief {
  About about;
  // Takes the place of the summary, and says all that a model needs of the arguments. It states
  // defaults and limits in words, since Codex drops them from schemas.
  std::string_view text;
  std::string_view listed{};    // arguments that are listed with their type alone
  std::string_view unlisted{};  // arguments that work, but that a model can do without
  bool is_core = false;
};

constexpr std::array briefs{
    Brief{ExecuteCommand::about,
          "Run a shell command, with no terminal, for up to timeoutMs (default about 5 min). Long "
          "output loses its middle. Calls with the same shellId (any name) keep cd and variables. "
          "encoding base64 gives exact output.",
          "command cwd stdin timeoutMs shellId encoding", "argv env maxOutputBytes", true},
    Brief{StartProcess::about,
          "Start a server, a long job or, with pty, a program that prompts. shellId copies that "
          "shell's state.",
          "command cwd pty shellId", "argv env rows columns timeoutMs", true},
    Brief{ProcessStatus::about, "Tell whether a process runs.", "processId"},
    Brief{ProcessOutput::about,
          "Read a process's output from the offsets, or its last tail lines. waitMs (max 10 min) "
          "waits for more.",
          "processId stdoutOffset stderrOffset waitMs tail", "maxBytes encoding", true},
    Brief{WriteToProcess::about, "Send input to a process. With pty, \\u0003 is Ctrl-C.",
          "processId input pressEnter close", "", true},
    Brief{TerminateProcess::about, "End a process and its children.", "processId", "signal graceMs",
          true},
    Brief{ListProcesses::about, "List background processes."},
    Brief{ReadFile::about,
          "Read a text file in pages, or view an image. lineOffset is how many lines to skip.",
          "path lineOffset lineCount byteOffset charset", "encoding maxBytes", true},
    Brief{WriteFile::about, "Write a whole file (default mode: overwrite), making its folders.",
          "path content mode charset force", "encoding", true},
    Brief{EditFile::about,
          "Replace literal text, which must match once unless replaceAll. Give search and replace, "
          "or several edits, made in order: all or none.",
          "path search replace replaceAll edits charset", "", true},
    Brief{ApplyPatch::about,
          "Apply a unified diff, or a *** Begin Patch patch: to all files or none.",
          "patch charset force", "", true},
    Brief{ListFiles::about, "List a folder.", "path recursive includeHidden offset", "depth limit"},
    Brief{StatFile::about, "Tell a file's type, size, time and mode.", "path"},
    Brief{DeleteFile::about, "Delete a file or a whole folder.", "path force"},
    Brief{MoveFile::about, "Move path to its whole new name.", "path destination overwrite force"},
    Brief{MakeDirectory::about, "Make a folder.", "path parents", "existOk"},
    Brief{ChangeDirectory::about, "Set the working directory.", "path"},
    Brief{FindFiles::about, "Find files by a glob like *.py or src/**/*.{c,h}. Obeys .gitignore.",
          "pattern path includeIgnored offset", "limit", true},
    Brief{SearchFiles::about,
          "Like grep -rn. The pattern is literal unless regex (RE2). glob picks files; context "
          "adds lines around each match. Obeys .gitignore.",
          "pattern path glob regex ignoreCase context includeIgnored offset charset", "limit",
          true},
    Brief{EnvironmentStatus::about, "Tell the environment's kind and working directory."},
    Brief{ForwardPort::about, "Let the user reach a server's port.", "port hostPort"},
    Brief{ListConnections::about, "List outbound connections, and refusals.", "offset"},
    Brief{CreateCheckpoint::about, "Label the present state.", "label"},
    Brief{ListCheckpoints::about,
          "List the history, newest first: each checkpoint is the state before a call.",
          "offset limit", "session paths"},
    Brief{DiffCheckpoint::about,
          "Show changes since a checkpoint's id or label; id \"undo\" shows the latest step. stat "
          "only counts lines.",
          "id paths stat", "session to includeIgnored maxBytes onlyStep"},
    Brief{RestoreCheckpoint::about,
          "Put all files, or paths, back as at a checkpoint, others' edits too.",
          "id paths force dryRun", "session"},
    Brief{Undo::about,
          "Take back your latest step, or a named one. force overrides a conflict, and may lose "
          "others' work.",
          "step force dryRun", "", true},
    Brief{Redo::about, "Take back the latest undo or restore.", "force", "dryRun"},
    Brief{WaitEvents::about, "Read events, such as a process's end. Pass nextAfter as after.",
          "after waitMs"},
};

const Brief* brief_named(std::string_view name) {
  const auto* found =
      std::ranges::find(briefs, name, [](const Brief& brief) { return brief.about.name; });
  return found != briefs.end() ? found : nullptr;
}

bool has_word(std::string_view words, std::string_view word) {
  return (' ' + std::string{words} + ' ').find(' ' + std::string{word} + ' ') != std::string::npos;
}

// Keeps only what says the shape of a value.
json::object bare(const json::object& schema) {
  json::object kept;
  for (const char* keyword : {"type", "enum", "required"}) {
    if (const json::value* value = schema.if_contains(keyword)) {
      kept[keyword] = *value;
    }
  }
  if (schema.contains("items")) {
    kept["items"] = bare(object_at(schema, "items"));
  }
  for (const auto& property : object_at(schema, "properties")) {
    json::value& properties = kept["properties"];
    (properties.is_object() ? properties.get_object()
                            : properties.emplace_object())[property.key()] =
        bare(property.value().as_object());
  }
  return kept;
}

// Repeats a property's default and limits in its description.
json::value with_limits_in_words(json::value schema) {
  json::object* property = schema.if_object();
  if (property == nullptr) {
    return schema;
  }
  std::string text{text_at(*property, "description")};
  for (const auto& [keyword, words] :
       {std::pair{"default", "Default "}, {"minimum", "At least "}, {"maximum", "At most "}}) {
    if (const json::value* value = property->if_contains(keyword);
        value != nullptr && *value != false && *value != 0) {
      text.append(text.empty() ? "" : " ").append(words).append(to_text(*value)).append(".");
      (*property)["description"] = text;
    }
  }
  return schema;
}

json::object input_schema_of(const Description& operation, const Brief* brief, bool lists_user) {
  json::object properties;
  for (const auto& [name, property] : object_at(operation.input_schema, "properties")) {
    const json::object* rules = property.if_object();
    if (name == "executionId" || (name == "user" && operation.takes_user && !lists_user) ||
        (rules != nullptr && is_operator_only(*rules)) ||
        (brief != nullptr && has_word(brief->unlisted, name))) {
      continue;
    }
    const bool is_bare = brief != nullptr && rules != nullptr && has_word(brief->listed, name);
    properties[name] = is_bare ? bare(*rules) : with_limits_in_words(property);
  }
  json::object schema = operation.input_schema;
  // Clients require both "type" and "properties", and a plugin may have left them out.
  schema["type"] = "object";
  schema["properties"] = std::move(properties);
  // A client must let the unlisted arguments through. The host still refuses unknown ones.
  if (const json::value* others = schema.if_contains("additionalProperties");
      others != nullptr && *others == false) {
    schema.erase("additionalProperties");
  }
  return schema;
}

}  // namespace

bool is_operator_only(const json::object& property) {
  const json::value* mark = property.if_contains("x-operator-only");
  return mark != nullptr && *mark == true;
}

bool is_core_tool(std::string_view name) {
  const Brief* brief = brief_named(name);
  return brief != nullptr && brief->is_core;
}

json::object tool_of(const Description& operation, bool lists_user) {
  // What a middleware has added to a summary stays. A plugin's own summary stays whole.
  const Brief* brief = brief_named(operation.name);
  brief = brief != nullptr && operation.summary.starts_with(brief->about.summary) ? brief : nullptr;
  json::object tool;
  tool["name"] = operation.name;
  tool["description"] = brief != nullptr ? std::string{brief->text} +
                                               operation.summary.substr(brief->about.summary.size())
                                         : operation.summary;
  tool["inputSchema"] = input_schema_of(operation, brief, lists_user);
  json::object& hints = tool["annotations"].emplace_object();
  hints["readOnlyHint"] = operation.read_only;
  hints["destructiveHint"] = operation.destructive && !operation.read_only;
  hints["idempotentHint"] = operation.read_only;
  hints["openWorldHint"] = operation.open_world;
  return tool;
}

}  // namespace envhost::host::mcp
