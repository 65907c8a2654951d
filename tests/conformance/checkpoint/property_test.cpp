// Random work, undo, redo and restore on any backend, against a model made of plain copies.
// ENVHOST_TEST_SEEDS is how many seeds to run, and ENVHOST_TEST_FIRST_SEED where to start.
#include <archive.h>
#include <archive_entry.h>

#include <cstdlib>
#include <map>
#include <random>
#include <set>

#include "checkpointed.hpp"

namespace envhost::test {
namespace {

// By path: the type and mode as ls shows them, then the bytes or the link's target.
using Tree = std::map<std::string, std::string>;

Tree tree_of(const std::string& tar) {
  const std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};
  archive_read_support_format_tar(reader.get());
  BOOST_TEST_REQUIRE(archive_read_open_memory(reader.get(), tar.data(), tar.size()) == ARCHIVE_OK);
  Tree tree;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    BOOST_TEST_REQUIRE(status >= ARCHIVE_WARN);  // a warning is for a name outside the locale
    std::string bytes(static_cast<std::size_t>(archive_entry_size(entry)), '\0');
    BOOST_TEST_REQUIRE(archive_read_data(reader.get(), bytes.data(), bytes.size()) ==
                       std::ssize(bytes));
    const char* target = archive_entry_symlink(entry);
    const char* other_name = archive_entry_hardlink(entry);
    std::string path = archive_entry_pathname(entry);
    if (path.ends_with('/')) {
      path.pop_back();
    }
    tree[path] = other_name != nullptr
                     ? tree.at(other_name)
                     : archive_entry_strmode(entry) + (target != nullptr ? target : bytes);
  }
  return tree;
}

std::string differences(const Tree& found, const Tree& expected) {
  const auto shown = [](const Tree& tree, const std::string& path) {
    return tree.contains(path) ? tree.at(path).substr(0, 40) : "absent";
  };
  Tree both = found;
  both.insert(expected.begin(), expected.end());
  std::string text;
  for (const auto& [path, node] : both) {
    if (!found.contains(path) || !expected.contains(path) || node != expected.at(path)) {
      text += path + " is " + shown(found, path) + ", not " + shown(expected, path) + '\n';
    }
  }
  return text;
}

// They act on the paths $a and $b, with $n a number of six digits and $m a mode. Many fail.
constexpr std::array commands{
    R"(echo $n > "$a")", R"(echo $n >> "$a")", R"(printf '%s\r\n\000\377' $n > "$b")",
    R"(yes $n | head -c 300000 > "$b")", R"(: > "$a")",
    R"(mkdir -p "$b/x/y" && echo $n > "$b/x/file")", R"(mkdir "$b")", R"(rm -rf "$a")",
    R"(mv "$a" "$b")", R"(mv "$a" "$b" && echo $n > "$b/moved")",
    R"(mv "$a" aside && mv "$b" "$a"; mv aside "$b")",
    R"(rm -rf "$a"; mkdir "$a" && echo $n > "$a/inner")", R"(rm -rf "$a"; echo $n > "$a")",
    R"(rm -rf "$a"; ln -s "$b" "$a")", R"(ln -s /no/such/$n "$b")",
    // It ends the call, as no watch can trace a hard link that comes and goes in a new folder.
    R"(test -f "$a" && ln "$a" "$b" && echo $n >> "$b"; exit)",
    R"(cp -a "$a" copy$n && mv copy$n "$b")", R"(chmod $m "$a")",
    R"(test -f "$a" && chmod 640 "$a")",
    R"(test -f "$a" && touch -r "$a" time && yes $n | head -c $(wc -c < "$a") > same &&
       cat same > "$a" && touch -r time "$a"; rm -f time same)",
    R"(cat "$a")"};

// Over the 16384 events that a watch queue holds by default. Two files, as repeats would merge.
constexpr const char* burst =
    "i=0; while [ $i -lt 8500 ]; do echo >&3; echo >&4; i=$((i + 1)); done 3> burst 4> burst2; ";

constexpr std::array file_names{
    "a", "b",    "A",           "a.b",   "a-",   "two words", "-rf",      "new\nline",
    "*", "it's", "back\\slash", "naïve", ".GIT", ".envhost~", "\xff\xfe", "caf\xe9"};

class Trial : Checkpointed {
 public:
  explicit Trial(unsigned seed) : random_{seed}, story_{"seed " + std::to_string(seed) + '\n'} {}

  void play(int steps) {
    for (int step = 0; step < steps; ++step) {
      const std::size_t roll = below(100);
      if (roll < 50) {
        run_commands(roll < 3);
      } else if (roll < 62) {
        use_file_operation();
      } else if (roll < 78) {
        take_back("undo");
      } else if (roll < 87) {
        take_back("redo");
      } else if (roll < 97 && !saved_.empty()) {
        go_back_to(saved_.at(below(saved_.size())));
      } else {
        story_ += "reopen\n";
        reopen();
      }
    }
    // A change that a checkpoint missed shows only when that checkpoint is restored.
    for (const Saved& saved : saved_) {
      go_back_to(saved);
    }
    check_store();
  }

 private:
  struct Saved {
    std::string execution_id;
    Tree tree;
  };

  struct Step {
    std::string operation;
    Tree before;
    std::optional<std::size_t> reverts{};
  };

  std::size_t below(std::size_t count) { return random_() % count; }
  auto one_of(const auto& choices) { return choices.at(below(choices.size())); }

  std::string old_path() {
    return present_.empty()
               ? "a"
               : std::next(present_.begin(), static_cast<int>(below(present_.size())))->first;
  }

  std::string new_path() {
    const std::string near = old_path();
    const bool is_folder = present_.contains(near) && present_.at(near).starts_with('d');
    return (is_folder ? near + '/' : near.substr(0, near.rfind('/') + 1)) + one_of(file_names);
  }

  Tree copy() {
    std::string tar;
    call("export_archive", {{"path", "."}}, {.output = into(tar)});
    return tree_of(tar);
  }

  void run_commands(bool after_burst) {
    std::string script = after_burst ? burst : "";
    story_ += after_burst ? "burst\n" : "";
    for (std::size_t count = 1 + below(3); count > 0; --count) {
      const std::string a = "./" + old_path();
      const std::string b = "./" + new_path();
      std::string rest = "; n=" + std::to_string(100'000 + below(900'000));
      rest += std::string{"; m="} + one_of(std::array{"700", "755", "777", "1770", "2751", "4711"});
      rest += std::string{"; "} + one_of(commands) + '\n';
      script += "a=" + shell_word(a) + "; b=" + shell_word(b) + rest;
      story_ += "  a=" + a + "; b=" + b + rest;
    }
    BOOST_TEST_REQUIRE(work("execute_command", {{"command", script}}) == "ok", story_);
  }

  void use_file_operation() {
    // Arguments are JSON, so these paths must be UTF-8.
    const auto plain = [](const std::string& path) {
      return path.find_first_of("\xff\xe9") == std::string::npos ? path : "plain";
    };
    const std::string a = plain(old_path());
    const std::string b = plain(new_path());
    const std::string text = std::to_string(below(1000));
    const auto [operation, arguments] = one_of(std::vector<std::pair<std::string, json::object>>{
        {"write_file", {{"path", a}, {"content", text}}},
        {"write_file", {{"path", b + "/deep/file"}, {"content", text}}},
        {"edit_file", {{"path", a}, {"search", "1"}, {"replace", "2"}, {"replaceAll", true}}},
        {"move_file", {{"path", a}, {"destination", b}, {"overwrite", true}}},
        {"make_directory", {{"path", b}}},
        {"delete_file", {{"path", a}}}});
    story_ += "  " + a + ", " + b + '\n';
    BOOST_TEST_REQUIRE(work(operation, arguments) != "internal", story_);
  }

  std::string work(const std::string& operation, json::object arguments) {
    saved_.push_back({"step-" + std::to_string(saved_.size()), present_});
    arguments["executionId"] = saved_.back().execution_id;
    const Reply reply = attempt(operation, std::move(arguments));
    story_ += saved_.back().execution_id + ' ' + operation + ' ' + reply.message + '\n';
    move_to(copy(), operation);
    return reply.code;
  }

  void move_to(Tree tree, const std::string& operation) {
    if (tree != present_) {
      steps_.push_back({operation, std::exchange(present_, std::move(tree))});
    }
  }

  // Undo takes the latest work back. Redo takes an undo or a restore back, unless work came after
  // it.
  [[nodiscard]] std::optional<std::size_t> step_for(const std::string& operation) const {
    std::set<std::size_t> undone;
    for (std::size_t number = steps_.size(); number-- > 0;) {
      const Step& step = steps_[number];
      if (undone.contains(number)) {
        continue;
      }
      undone.insert(step.reverts.value_or(number));
      if (operation == "undo" ? !step.reverts : step.operation != "redo") {
        return operation == "undo" || step.reverts || step.operation == "restore"
                   ? std::optional{number}
                   : std::nullopt;
      }
    }
    return {};
  }

  void take_back(const std::string& operation) {
    story_ += operation + '\n';
    const std::optional<std::size_t> number = step_for(operation);
    if (number) {
      Tree before = steps_[*number].before;
      steps_.push_back({operation, std::exchange(present_, std::move(before)), number});
    }
    expect(attempt(operation), number ? "ok" : "not_found");
  }

  void go_back_to(const Saved& saved) {
    story_ += "restore " + saved.execution_id + '\n';
    move_to(saved.tree, "restore");
    expect(attempt("restore_checkpoint", {{"id", saved.execution_id}}), "ok");
  }

  void expect(const Reply& reply, std::string_view code) {
    BOOST_TEST_REQUIRE(reply.code == code, story_ << reply.code << ": " << reply.message);
    const std::string wrong = differences(copy(), present_);
    BOOST_TEST_REQUIRE(wrong.empty(), story_ << wrong);
  }

  std::mt19937 random_;
  std::string story_;
  Tree present_;
  std::vector<Step> steps_;
  std::vector<Saved> saved_;
};

unsigned number_from(const char* variable, unsigned usual) {
  const char* text = std::getenv(variable);
  return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : usual;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(property)

BOOST_FIXTURE_TEST_CASE(a_copy_shows_bytes_targets_modes_and_empty_folders, TestEnvironment) {
  sh(R"sh(mkdir -m 1770 d; printf x > "$(printf '\377')"; ln -s "$(printf '\376')" l; printf y > é; chmod 4711 é)sh"
     R"sh(; chmod 600 "$(printf '\377')")sh");
  std::string tar;
  call("export_archive", {{"path", "."}}, {.output = into(tar)});
  const Tree expected{{"d", "drwxrwx--T "},
                      {"l", "lrwxrwxrwx \xfe"},
                      {"é", "-rws--x--x y"},
                      {"\xff", "-rw------- x"}};
  BOOST_TEST(differences(tree_of(tar), expected) == "");
}

BOOST_AUTO_TEST_CASE(every_restored_state_equals_the_copy_taken_at_the_time) {
  const unsigned first = number_from("ENVHOST_TEST_FIRST_SEED", 1);
  for (unsigned seed = first; seed < first + number_from("ENVHOST_TEST_SEEDS", 3); ++seed) {
    Trial{seed}.play(static_cast<int>(number_from("ENVHOST_TEST_STEPS", 120)));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
