#include "tests/conformance/test_cases.hpp"

#include <fnmatch.h>

#include <boost/test/execution_monitor.hpp>
#include <boost/test/tree/traverse.hpp>
#include <boost/test/tree/visitor.hpp>
#include <boost/test/unit_test.hpp>
#include <boost/test/unit_test_log_formatter.hpp>
#include <filesystem>
#include <set>
#include <sstream>

#include "host/core/spelling.hpp"
#include "tests/conformance/fixture/journal.hpp"

namespace envhost::conformance {
namespace {

namespace unit = boost::unit_test;

struct Listing final : unit::test_tree_visitor {
  using test_tree_visitor::visit;
  void visit(const unit::test_case& test) override { names.push_back(test.full_name()); }

  std::vector<std::string> names;
};

std::string suite_of(const std::string& name) { return name.substr(0, name.find('/')); }

bool matches(const std::string& glob, const std::string& name) {
  return std::ranges::any_of(
      std::array{name, suite_of(name), name.substr(name.find('/') + 1)},
      [&](const std::string& part) { return ::fnmatch(glob.c_str(), part.c_str(), 0) == 0; });
}

std::string shown(std::string_view value) {
  std::string text;
  for (const char letter : value) {
    text += letter == '\n' ? "\\n" : std::string{letter};
  }
  return in_quotes(text);
}

// Boost.Test says "check A == B has failed [a != b]".
std::string in_plain_words(const std::string& message) {
  constexpr std::string_view failed = " has failed";
  const std::size_t end = message.find(failed);
  const std::size_t start = message.find("check ");
  if (end == std::string::npos || start > end) {
    return message;
  }
  const std::string expected = "expected " + message.substr(start + 6, end - start - 6);
  const std::string values = message.substr(end + failed.size());
  const std::size_t middle = values.find(" != ");
  if (!values.starts_with(" [") || !values.ends_with(']') || middle == std::string::npos) {
    return expected + (values.empty() ? "" : ", but" + values);
  }
  return expected + ", but got " + shown(values.substr(2, middle - 2)) + " instead of " +
         shown(values.substr(middle + 4, values.size() - middle - 5));
}

class JournalFormatter final : public unit::unit_test_log_formatter {
 public:
  void log_entry_start(std::ostream& /*out*/, const unit::log_entry_data& entry,
                       log_entry_types /*type*/) override {
    message_.clear();
    context_.clear();
    place_ = " (" + std::filesystem::path{entry.m_file_name}.filename().string() + ':' +
             std::to_string(entry.m_line_num) + ')';
  }
  using unit_test_log_formatter::log_entry_value;
  void log_entry_value(std::ostream& /*out*/, unit::const_string value) override {
    message_.append(value.begin(), value.end());
  }
  void log_entry_context(std::ostream& /*out*/, unit::log_level /*level*/,
                         unit::const_string value) override {
    context_ += "with " + shown({value.begin(), value.size()}) + ": ";
  }
  void log_entry_finish(std::ostream& /*out*/) override {
    test::note(test::Note::failure, context_ + in_plain_words(message_) + place_);
  }
  void log_exception_start(std::ostream& /*out*/, const unit::log_checkpoint_data& /*last*/,
                           const boost::execution_exception& error) override {
    std::string_view text{error.what().begin(), error.what().size()};
    // Drop the exception's type from the start of the text.
    if (const std::size_t colon = text.find(": "); colon != std::string_view::npos) {
      text.remove_prefix(colon + 2);
    }
    if (!test::abandonment().raised()) {
      test::note(test::Note::failure, text);
    }
  }

  // NOLINTBEGIN(readability-named-parameter)
  void log_start(std::ostream&, unit::counter_t) override {}
  void log_finish(std::ostream&) override {}
  void log_build_info(std::ostream&, bool) override {}
  void test_unit_start(std::ostream&, const unit::test_unit&) override {}
  void test_unit_finish(std::ostream&, const unit::test_unit&, unsigned long) override {}
  void log_exception_finish(std::ostream&) override {}
  void entry_context_start(std::ostream&, unit::log_level) override {}
  void entry_context_finish(std::ostream&, unit::log_level) override {}
  // NOLINTEND(readability-named-parameter)

 private:
  std::string message_;
  std::string context_;
  std::string place_;
};

// A BOOST_TEST_LOGGER meant for the user's own tests would divert failures from the journal.
void unset_boost_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view text{*entry}; text.starts_with("BOOST_TEST_")) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) {
    ::unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing is open yet
  }
}

}  // namespace

std::vector<std::string> tests_matching(const std::string& filter) {
  Listing all;
  unit::traverse_test_tree(unit::framework::master_test_suite(), all, true);
  std::vector<std::string> globs;
  std::istringstream parts{filter + ','};
  for (std::string glob; std::getline(parts, glob, ',');) {
    if (std::ranges::none_of(all.names, [&](const auto& name) { return matches(glob, name); })) {
      std::set<std::string> suites;
      std::ranges::transform(all.names, std::inserter(suites, suites.end()), suite_of);
      throw Error{Code::not_found,
                  "no suite or test matches " + in_quotes(glob) +
                      host::suggestion(glob, {suites.begin(), suites.end()}, "the suites are")};
    }
    globs.push_back(glob);
  }
  std::erase_if(all.names, [&](const std::string& name) {
    return std::ranges::none_of(globs, [&](const auto& glob) { return matches(glob, name); });
  });
  return all.names;
}

void run_test(const std::string& name) {
  unset_boost_variables();
  // Boost.Test must not catch crashes. They may come on any thread, and the parent reports them.
  std::array<std::string, 5> words{"envhost-conformance", "--run_test=" + name,
                                   "--catch_system_errors=no", "--log_level=error",
                                   "--report_level=no"};
  std::array<char*, words.size()> arguments{};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
#ifdef BOOST_TEST_ALTERNATIVE_INIT_API  // which the shared library has
  const auto initialize = [] { return true; };
#else
  const auto initialize = [](int, char**) -> unit::test_suite* { return nullptr; };
#endif
  unit::framework::init(initialize, arguments.size(), arguments.data());
  unit::framework::finalize_setup_phase();
  unit::unit_test_log.set_formatter(
      new JournalFormatter);  // NOLINT(cppcoreguidelines-owning-memory)
  unit::framework::run();
  unit::framework::shutdown();
}

}  // namespace envhost::conformance
