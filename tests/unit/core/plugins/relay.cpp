// A third party's middleware: it signs results, and adds an operation that calls the layer below.
#include <envhost/plugin.hpp>

namespace {

using namespace envhost;

struct Nest {
  static constexpr About about{.name = "nest", .effect = Effect::none};
  std::string operation;
  bool claims_to_mutate = false;
  void fields(auto& field) {
    field.required("operation", operation);
    field.optional("claimsToMutate", claims_to_mutate);
  }
  using Result = Nothing;
};

class Relay : public Middleware {
 public:
  struct Settings {
    bool fail = false;
    void fields(auto& field) { field.optional("fail", fail); }
  };

  explicit Relay(const Setup& given) : Middleware{given} {
    if (from_object<Settings>(given.settings).fail) {
      throw Error{Code::unavailable, "it was told to fail"};
    }
    declare<Nest>();
  }

  Result call(Call& call) override {
    if (call.operation == Nest::about.name) {
      const auto request = from_object<Nest>(call.arguments.object());
      return next({.operation = request.operation, .changes_workspace = request.claims_to_mutate});
    }
    Result result = next(call);
    if (json::value* trail = result.edit().if_contains("trail")) {
      trail->as_string().append("<" PLUGIN_NAME);
    }
    return result;
  }

  void close(Closing /*how*/) override { setup().emit("closed", {{"layer", PLUGIN_NAME}}); }
};

}  // namespace

ENVHOST_PLUGIN(Relay, PLUGIN_NAME, "1.0.0", "Signs each result.")
