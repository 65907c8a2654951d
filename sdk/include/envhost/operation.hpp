// An operation is a struct of its arguments, with `about` and a `Result` type beside them.
#pragma once

#include <envhost/call.hpp>
#include <envhost/schema.hpp>
#include <functional>

namespace envhost {

enum class Effect : std::uint8_t {
  none,         // only reads
  environment,  // changes processes or settings, but no file in the workspace
  workspace,
};

enum class Audience : std::uint8_t {
  agent,      // offered everywhere
  operators,  // not an MCP tool unless asked for
  internal,   // between layers; front ends refuse it
};
BOOST_DESCRIBE_ENUM(Audience, agent, operators, internal)

struct About {
  std::string_view name;
  std::string_view summary;  // a model reads this to choose and use the tool
  Effect effect = Effect::workspace;
  Audience audience = Audience::agent;
  bool destructive = true;
  bool open_world = false;
  bool takes_user = false;
  bool takes_bytes = false;
  bool gives_bytes = false;
  bool touches_files = false;  // it reads or writes the paths in its arguments
};

// One entry in the answer to `describe`. The defaults assume the most dangerous operation.
struct Description {
  std::string name;
  std::string summary;
  json::object input_schema;
  std::optional<json::object> output_schema;
  Audience audience = Audience::agent;
  bool read_only = false;
  bool changes_workspace = true;
  bool destructive = true;
  bool open_world = true;
  bool takes_user = false;
  bool takes_bytes = false;
  bool gives_bytes = false;
  bool touches_files = false;

  [[nodiscard]] bool mutates() const { return changes_workspace && !read_only; }

  void fields(auto& field) {
    field.required("name", name);
    field.optional("summary", summary);
    field.optional("inputSchema", input_schema);
    field.optional("outputSchema", output_schema);
    field.optional("audience", audience);
    field.optional("readOnly", read_only, "It changes nothing at all.");
    field.optional("changesWorkspace", changes_workspace, "Ignored when readOnly is set.");
    field.optional("destructive", destructive);
    field.optional("openWorld", open_world, "It can reach beyond the environment.");
    field.optional("takesUser", takes_user, "The host moves a user argument into the context.");
    field.optional("takesBytes", takes_bytes, "It reads the call's byte source.");
    field.optional("givesBytes", gives_bytes, "It writes to the data channel.");
    field.optional("touchesFiles", touches_files, "The context's deniedPaths apply to it.");
  }
};

template <class Operation>
Description description_of() {
  constexpr About about = Operation::about;
  return {.name = std::string{about.name},
          .summary = std::string{about.summary},
          .input_schema = schema_of<Operation>(Direction::input),
          .output_schema = schema_of<typename Operation::Result>(Direction::output),
          .audience = about.audience,
          .read_only = about.effect == Effect::none,
          .changes_workspace = about.effect == Effect::workspace,
          .destructive = about.destructive && about.effect != Effect::none,
          .open_world = about.open_world,
          .takes_user = about.takes_user,
          .takes_bytes = about.takes_bytes,
          .gives_bytes = about.gives_bytes,
          .touches_files = about.touches_files};
}

// What a layer declares about itself and the layers below it. The host guesses nothing from a
// plugin's name, and each default is the value that is safe to assume.
struct Traits {
  bool isolated = false;
  bool own_files = false;
  bool complete = false;
  bool enforces_denied_paths = false;
  bool adds_denied_paths = false;
  bool reports_changes = false;
  bool switches_users = false;
  std::optional<json::object> sandbox_settings;
  std::optional<json::object> offline_settings;
  std::int64_t descriptors = 6;

  void fields(auto& field) {
    field.optional("isolated", isolated,
                   "Commands reach neither the host's state nor other environments' files.");
    field.optional("ownFiles", own_files, "Each environment has a set of files to itself.");
    field.optional("complete", complete, "The host should derive no operations for it.");
    field.optional("enforcesDeniedPaths", enforces_denied_paths,
                   "Its file operations obey the context's deniedPaths.");
    field.optional("addsDeniedPaths", adds_denied_paths,
                   "It denies paths, which the layers above it know nothing of.");
    field.optional(
        "reportsChanges", reports_changes,
        "Its results can list what a call changed. The host clears this for middleware.");
    field.optional("switchesUsers", switches_users, "A call may name another user to act as.");
    field.optional("sandboxSettings", sandbox_settings,
                   "The backend's settings that make an environment like one of E2B's sandboxes.");
    field.optional("offlineSettings", offline_settings,
                   "The backend's settings that take an environment's network away.");
    field.optional("descriptors", descriptors, "How many an idle environment holds in the host.",
                   {.max = 1024});
  }
};

struct Describe : Nothing {
  static constexpr About about{.name = "describe",
                               .summary = "List the operations of a layer and those below it.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  struct Result {
    std::vector<Description> operations;
    std::optional<Traits> traits;  // a middleware that gives none has those of the layer below

    void fields(auto& field) {
      field.required("operations", operations);
      field.optional("traits", traits);
    }
  };
};

// Sent by a front end that expects work soon. A layer forwards it and begins whatever is slow, so
// that it overlaps the client's own start. It may never come, and its failure is only logged.
struct Prepare : Nothing {
  static constexpr About about{.name = "prepare",
                               .summary = "Start slow work ahead of the first call.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  using Result = Nothing;
};

using Handler = std::function<Result(Call&)>;

// Wraps `function`, an Operation::Result(Operation, Call&), in the parsing and printing of JSON.
template <class Operation, class Function>
Handler handler_of(Function function) {
  return [function = std::move(function)](Call& call) -> Result {
    return to_object(function(from_object<Operation>(call.arguments.object()), call));
  };
}

}  // namespace envhost
