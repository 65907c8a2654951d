// A middleware that is broken on purpose, in the way that its setting selects.
#include <csignal>
#include <envhost/plugin.hpp>
#include <fstream>

namespace envhost::test {
namespace {

enum class Fault : std::uint8_t { exit_code, no_stderr, mangled_bytes, unsupported, crash, hang };
BOOST_DESCRIBE_ENUM(Fault, exit_code, no_stderr, mangled_bytes, unsupported, crash, hang)

// Carries only seven bits of each byte.
class Mangler final : public Sink {
 public:
  explicit Mangler(Sink& target) : target_{&target} {}

  void write(Channel channel, std::string_view bytes) override {
    std::string mangled{bytes};
    for (char& byte : mangled) {
      byte &= 0x7F;
    }
    target_->write(channel, mangled);
  }

 private:
  Sink* target_;
};

class Faulty final : public Middleware {
 public:
  struct Settings {
    Fault fault = Fault::exit_code;
    std::string operation = "execute_command";
    std::optional<std::string> hang_mark;

    void fields(auto& field) {
      field.required("fault", fault);
      field.optional("operation", operation, "The one that has the fault.");
      field.optional("hang_mark", hang_mark, "A file to make when it hangs.", {.path = true});
    }
  };

  explicit Faulty(const Setup& setup)
      : Middleware{setup}, settings_{from_object<Settings>(setup.settings)} {}

  Result call(Call& call) override {
    if (call.operation != settings_.operation) {
      return next(call);
    }
    switch (settings_.fault) {
      case Fault::unsupported:
        throw Error{Code::unsupported, "not in this edition"};
      case Fault::crash:
        std::abort();
      case Fault::hang:
        hang(call);
      case Fault::mangled_bytes:
        return mangled(call);
      default:
        return altered(next(call).object());
    }
  }

 private:
  // With a mark it heeds cancellation; without, nothing ends it.
  [[noreturn]] void hang(const Call& call) const {
    if (settings_.hang_mark) {
      std::ofstream{*settings_.hang_mark}.flush();
    }
    wait_for(settings_.hang_mark ? call.cancel_fd : -1, POLLIN);
    throw Error{Code::cancelled, "the call was cancelled"};
  }

  [[nodiscard]] Result mangled(Call call) const {
    std::optional<Mangler> mangler;
    if (call.output != nullptr) {
      call.output = &mangler.emplace(*call.output);
    }
    return next(call);
  }

  [[nodiscard]] Result altered(json::object result) const {
    if (settings_.fault == Fault::no_stderr) {
      result["stderr"] = "";
    } else if (result["exitCode"] != 0) {
      result["exitCode"] = 1;
    }
    return result;
  }

  Settings settings_;
};

}  // namespace
}  // namespace envhost::test

ENVHOST_PLUGIN(envhost::test::Faulty, "faulty", "1.0.0", "Breaks one operation.")
