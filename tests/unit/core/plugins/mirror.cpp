// A backend that answers with what the host gave it.
#include <envhost/operations/encoding.hpp>
#include <envhost/plugin.hpp>

namespace {

using namespace envhost;

struct Look {
  static constexpr About about{.name = "look", .effect = Effect::none, .takes_user = true};
  std::int64_t line_count = 1;
  std::optional<std::string> note;
  void fields(auto& field) {
    field.optional("lineCount", line_count, "", {.min = 1, .max = 10});
    field.optional("note", note);
  }
  using Result = Nothing;
};

struct Touch : Nothing {
  static constexpr About about{.name = "touch"};
  using Result = Nothing;
};

struct Batch : Nothing {
  static constexpr About about{
      .name = "batch", .effect = Effect::none, .audience = Audience::internal};
  using Result = Nothing;
};

struct Announce {
  static constexpr About about{.name = "announce"};
  std::int64_t times = 1;
  void fields(auto& field) { field.optional("times", times); }
  using Result = Nothing;
};

// Reports progress until it is cancelled.
struct Hold : Nothing {
  static constexpr About about{.name = "hold"};
  using Result = Nothing;
};

class Mirror : public Backend {
 public:
  struct Settings {
    std::string workspace;
    std::string image;
    std::int64_t cpus = 1;
    Encoding encoding = Encoding::text;
    std::vector<std::string> shared;
    StringMap env;
    StringMap volumes;

    void fields(auto& field) {
      field.optional("workspace", workspace, "", {.path = true});
      field.optional("image", image);
      field.optional("cpus", cpus, "", {.min = 1, .max = 8});
      field.optional("encoding", encoding);
      field.optional("shared", shared, "", {.path = true});
      field.optional("env", env);
      field.optional("volumes", volumes, "", {.path = true});
    }
  };

  explicit Mirror(const Setup& given) : Backend{given} {
    declare<Look>();
    declare<Touch>();
    declare<Batch>();
    offer<Announce>([this](const Announce& request, Call& /*call*/) {
      for (std::int64_t index = 0; index < request.times; ++index) {
        setup().emit("announced", {{"index", index}, {"sequence", "forged"}});
      }
      return Nothing{};
    });
    offer<Hold>([this](const Hold& /*request*/, Call& call) {
      setup().emit("holding", {});
      while (!wait_for(call.cancel_fd, POLLIN, call.output ? after_ms(20) : Deadline{})) {
        call.report({.message = "holding", .current = 1, .total = 2});
      }
      call.throw_if_cancelled();
      return Nothing{};
    });
  }

  Result call(Call& call) override {
    return json::object{{"arguments", call.arguments.object()},
                        {"context", call.context.object()},
                        {"mutates", call.mutates()},
                        {"stateDir", setup().state_dir},
                        {"settings", setup().settings},
                        {"trail", ""}};
  }

  void close(Closing how) override {
    setup().emit("closed", {{"layer", "mirror"}, {"detach", how == Closing::detach}});
  }
};

}  // namespace

ENVHOST_PLUGIN(Mirror, "mirror", "1.0.0", "Answers with what it was given.")
