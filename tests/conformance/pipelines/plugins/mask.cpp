// A third party's middleware that masks a word, and whose operation makes a call of its own.
#include <boost/algorithm/string/replace.hpp>
#include <envhost/operations/files.hpp>
#include <envhost/text_filter.hpp>

namespace {

using namespace envhost;

struct Measure {
  static constexpr About about{.name = "measure", .effect = Effect::none};
  std::string path;
  void fields(auto& field) { field.required("path", path); }

  struct Result {
    std::int64_t bytes = 0;
    void fields(auto& field) { field.required("bytes", bytes); }
  };
};

class Mask final : public TextFilter {
 public:
  struct Settings {
    std::string word;
    void fields(auto& field) { field.required("word", word, "", {.secret = true}); }
  };

  explicit Mask(const Setup& setup)
      : TextFilter{setup}, word_{from_object<Settings>(setup.settings).word} {
    offer<Measure>([this](const Measure& request, Call& call) {
      ReadFile read;
      read.path = request.path;
      return Measure::Result{std::ssize(text_at(next(call.nested(read)).object(), "content"))};
    });
  }

 private:
  [[nodiscard]] std::string filter(std::string_view line) const override {
    return boost::replace_all_copy(std::string{line}, word_, "[masked]");
  }

  std::string word_;
};

}  // namespace

ENVHOST_PLUGIN(Mask, PLUGIN_NAME, "1.0.0", "Masks a word.")
