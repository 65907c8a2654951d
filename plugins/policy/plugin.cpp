// The policy middleware: refuses operations, paths and commands by rule.

#include <fnmatch.h>

#include <envhost/operations/folders.hpp>
#include <envhost/operations/network.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/operations/timeline.hpp>
#include <envhost/plugin.hpp>
#include <map>
#include <set>

#include "command_rules.hpp"
#include "paths/ignore_line.hpp"
#include "paths/real_path.hpp"
#include "text/edit_distance.hpp"
#include "wire/own_call.hpp"

namespace envhost::policy {
namespace {

// The [policy] table.
struct Settings {
  bool read_only = false;
  std::vector<std::string> deny_operations;
  std::vector<std::string> deny_paths;
  std::vector<std::string> deny_commands;
  std::optional<std::vector<std::string>> allow_commands;

  void fields(auto& field) {
    field.optional("read_only", read_only, "Refuse all that could change files, commands too.");
    field.optional("deny_operations", deny_operations, "Names of operations, with globs.");
    field.optional("deny_paths", deny_paths, "Lines as in a .gitignore, or absolute paths.");
    field.optional("deny_commands", deny_commands,
                   "How refused commands start, like \"git push\".");
    field.optional("allow_commands", allow_commands, "If given, all other commands are refused.");
  }
};

std::string advice(const std::string& rule, const std::vector<std::string>& names) {
  const auto distance = [&](const std::string& name) {
    return name.starts_with(rule) ? 3 : edit_distance(rule, name);
  };
  if (const auto nearest = std::ranges::min_element(names, {}, distance);
      nearest != names.end() && distance(*nearest) <= 3) {
    return "did you mean " + in_quotes(*nearest) + '?';
  }
  std::string text = "there are";
  for (const std::string& name : names) {
    text.append(&name == names.data() ? " " : ", ").append(name);
  }
  return text;
}

// Maps each denied operation to its rule.
using DeniedOperations = std::map<std::string, std::string, std::less<>>;

// Never denies an internal operation. Throws for a rule that matches nothing, as after a typo.
DeniedOperations denied_operations(const std::vector<std::string>& rules,
                                   const std::vector<Description>& offered) {
  std::vector<std::string> names;
  for (const Description& operation : offered) {
    if (operation.audience != Audience::internal) {
      names.push_back(operation.name);
    }
  }
  DeniedOperations denied;
  for (const std::string& rule : rules) {
    bool is_used = false;
    for (const std::string& name : names) {
      if (::fnmatch(rule.c_str(), name.c_str(), 0) == 0) {
        denied.try_emplace(name, rule);
        is_used = true;
      }
    }
    if (!is_used) {
      throw Error{Code::invalid_argument,
                  "deny_operations: no layer after \"policy\" in the pipeline has an operation " +
                      in_quotes(rule) + "; " + advice(rule, names)};
    }
  }
  // A patch can do what each of these does.
  for (const About& about :
       {EditFile::about, WriteFile::about, DeleteFile::about, MoveFile::about}) {
    if (const auto found = denied.find(about.name); found != denied.end()) {
      denied.try_emplace(std::string{ApplyPatch::about.name}, found->second);
    }
  }
  // The second of each pair gives what the first does.
  for (const auto& [first, second] : {std::pair{ConnectPort::about, ForwardPort::about},
                                      {DiffCheckpoint::about, CompareFile::about},
                                      {ListCheckpoints::about, ReadTimeline::about}}) {
    if (const auto found = denied.find(first.name); found != denied.end()) {
      denied.try_emplace(std::string{second.name}, found->second);
    }
  }
  return denied;
}

constexpr const char* context_key = "deniedPaths";
constexpr std::size_t most_lines = 1000;
constexpr std::size_t longest_line = 4096;

paths::IgnoreLine checked(const std::string& text, const std::set<std::string>& tops) {
  const auto mistake = [&](const char* problem) {
    return Error{Code::invalid_argument, "deny_paths: " + in_quotes(text) + ' ' + problem};
  };
  if (text.size() > longest_line ||
      text.find_first_of(std::string{'\n', '\0'}) != std::string::npos) {
    throw mistake("must be one line of at most 4096 bytes");
  }
  const std::optional<paths::IgnoreLine> line = paths::IgnoreLine::parse(text);
  if (!line) {
    throw mistake("is blank or a comment; write \\# for a name that starts with #");
  }
  const std::string& pattern = line->pattern;
  if (pattern == "~" || pattern.starts_with("~/")) {
    throw mistake("starts with ~, which differs between environments; write the absolute path");
  }
  if (('/' + pattern + '/').find("/../") != std::string::npos) {
    throw mistake("has \"..\" in it; write the absolute path");
  }
  if (pattern.find_first_not_of("./") == std::string::npos ||
      (tops.contains(pattern) || tops.contains(pattern + '/'))) {
    throw mistake("names no path inside the workspace; \"*\" denies all of them");
  }
  return *line;
}

// Resolves the links in the folders before an absolute pattern's first glob character.
std::string with_real_folder(const std::string& pattern) {
  const std::size_t end =
      pattern.rfind('/', std::min(pattern.find_first_of("*?[{\\"), pattern.size() - 2));
  return pattern.starts_with('/') && end > 0
             ? real_path(pattern.substr(0, end)).native() + pattern.substr(end)
             : pattern;
}

// Adds deny_paths to each call's context. The guest enforces them, since only it can resolve links.
class PathRules {
 public:
  // Throws for a line that is malformed or could never match.
  PathRules(const std::vector<std::string>& lines, const std::string& host_workspace) {
    if (lines.size() > most_lines) {
      throw Error{Code::too_large, "deny_paths can have at most 1000 lines; use globs"};
    }
    const std::set<std::string> tops{std::filesystem::path{host_workspace} / "",
                                     real_path(host_workspace) / ""};
    for (const std::string& text : lines) {
      const paths::IgnoreLine line = checked(text, tops);
      // The guest may know the workspace by another name.
      for (const std::string& spelling : std::set{line.pattern, with_real_folder(line.pattern)}) {
        for (const std::string& top : tops) {
          if (!top.empty() && spelling.starts_with(top)) {
            lines_.emplace_back((line.negated ? "!./" : "./") + spelling.substr(top.size()));
          }
        }
      }
      lines_.emplace_back(text);
    }
    member_ = in_quotes(context_key) + ':' + to_text(lines_);
  }

  void add_to(Call& call) const {
    // The usual context is spliced as text, which is far cheaper than parsing and printing it.
    const std::string_view text = call.context.text();
    if (text.starts_with("{\"") && text.find(context_key) == std::string_view::npos) {
      call.context = Document::owning(('{' + member_ + ',').append(text.substr(1)));
      return;
    }
    // An outer layer's lines come last, so that no ! of ours undoes them.
    json::array all = lines_;
    for (const std::string& line :
         call.known_context().denied_paths.value_or(std::vector<std::string>{})) {
      all.emplace_back(line);
    }
    call.context.edit()[context_key] = std::move(all);
  }

 private:
  json::array lines_;
  std::string member_;  // "deniedPaths":[...], as JSON text
};

class Policy final : public Middleware {
 public:
  using Settings = policy::Settings;

  explicit Policy(const Setup& given) : Middleware{given} {
    if (settings_.deny_operations.empty() && settings_.deny_paths.empty()) {
      return;
    }
    const Describe::Result below = describe_next();
    operations_ = denied_operations(settings_.deny_operations, below.operations);
    if (!settings_.deny_paths.empty()) {
      if (!below.traits.value_or(Traits{}).enforces_denied_paths) {
        throw Error{Code::unsupported,
                    "deny_paths cannot be enforced over this backend; with \"remote\", put "
                    "\"policy\" in the server's pipeline"};
      }
      paths_.emplace(settings_.deny_paths, given.workspace);
    }
  }

  Result call(Call& call) override {
    if (const auto denied = operations_.find(call.operation);
        denied != operations_.end() && !call.context.object().contains(wire::own_call_key)) {
      throw Error{Code::permission_denied, denied->first + " is denied by the rule " +
                                               in_quotes(denied->second) +
                                               " of [policy] deny_operations"};
    }
    if (settings_.read_only && call.mutates()) {
      throw Error{
          Code::permission_denied,
          std::string{call.operation} + " could change files, and [policy] read_only is set"};
    }
    if (!commands_.is_empty() && (call.operation == ExecuteCommand::about.name ||
                                  call.operation == StartProcess::about.name)) {
      check_command(from_object<CommandLine>(call.arguments.object()));
    }
    if (paths_) {
      paths_->add_to(call);
    }
    return next(call);
  }

 private:
  void amend(Description& inherited) const override {
    if (operations_.contains(inherited.name) || (settings_.read_only && inherited.mutates())) {
      inherited.summary += " This environment's policy refuses it.";
    }
  }

  void declare_traits(Traits& traits) const override {
    traits.adds_denied_paths = traits.adds_denied_paths || paths_.has_value();
  }

  void check_command(const CommandLine& line) const {
    if (line.command) {
      commands_.check_text(*line.command);
    }
    if (line.argv) {
      commands_.check_argv(*line.argv);
    }
  }

  Settings settings_ = from_object<Settings>(setup().settings);
  CommandRules commands_{settings_.deny_commands, settings_.allow_commands};
  DeniedOperations operations_;
  std::optional<PathRules> paths_;
};

}  // namespace
}  // namespace envhost::policy

ENVHOST_PLUGIN(envhost::policy::Policy, "policy", ENVHOST_VERSION,
               "Refuses operations, paths and commands by rule.")
