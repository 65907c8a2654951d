// Checkpoints of real trees, beside a shadow git repository of the same files.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "benchmark.hpp"
#include "conformance/fixture/machine.hpp"
#include "mcp_client.hpp"
#include "memory.hpp"

namespace envhost::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* changing_file = "0/a/b/c/d/changing.h";
constexpr std::size_t changing_size = 72'000;

std::string content_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  return std::move(text).str();
}

void write_file(const fs::path& file, const std::string& content) {
  fs::create_directories(file.parent_path());
  expect(!(std::ofstream{file} << content << std::flush).fail(), "writing " + file.native());
}

// The system's headers, repeated as needed. A line of its own keeps each file from being shared.
fs::path tree_of(std::size_t count) {
  const fs::path trees = fs::path{test::program_dir()}.parent_path() / "bench-trees";
  fs::path tree = trees / std::to_string(count);
  if (fs::exists(tree)) {
    return tree;
  }
  std::vector<fs::path> headers;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{"/usr/include"}) {
    if (!entry.is_symlink() && entry.is_regular_file()) {
      headers.push_back(entry.path());
    }
  }
  expect(!headers.empty(), "listing /usr/include");
  std::ranges::sort(headers);
  const fs::path unfinished = trees / "unfinished";
  fs::remove_all(unfinished);
  std::string sample;
  for (std::size_t index = 0; index + 1 < count; ++index) {
    const fs::path& header = headers[index % headers.size()];
    const std::string content = content_of(header) + "// " + std::to_string(index) + '\n';
    write_file(unfinished / std::to_string(index / headers.size()) /
                   header.lexically_relative("/usr/include"),
               content);
    sample += content.substr(0, changing_size - sample.size());
  }
  write_file(unfinished / changing_file, sample);
  fs::rename(unfinished, tree);
  return tree;
}

// One tree, with a new envhost store and a new shadow repository on the same disk.
class Contest {
 public:
  explicit Contest(std::size_t files) : tree_{tree_of(files)}, folder_{tree_.parent_path()} {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{tree_}) {
      std::ignore = entry.is_regular_file() ? content_of(entry) : "";  // warms the cache
    }
    git({"init", "-q"});
    ::sync();
    first_git_ms = commit();
    ::sync();
    first_ms = time_ms([this] {
      start(client_, R"("checkpoint", "local")");
      last_id_ = text_at(client_->call("create_checkpoint", {}), "id");
    });
    ::sync();
  }

  void start(std::optional<McpClient>& client, const std::string& pipeline) const {
    const std::string settings = folder_.path() + "/envhost.toml";
    write_file(settings, "pipeline = [" + pipeline + "]\n[local]\nshell = 'sh'\nworkspace = '../" +
                             tree_.filename().native() + "'\n");
    client.emplace(settings, folder_.path() + "/state");
  }

  McpClient& client() { return client_.value(); }

  double checkpoint_one_change() {
    change();
    const std::string id{text_at(client().call("create_checkpoint", {}), "id")};
    expect(std::exchange(last_id_, id) != id, "create_checkpoint");
    return client().last_call_ms();
  }

  double commit_one_change() {
    change();
    return commit();
  }

  double undo_one_change() {
    client().call("create_checkpoint", {});
    return take_back([this] {
      client().call("undo", {});
      return client().last_call_ms();
    });
  }

  double reset_one_change() {
    git({"reset", "-q", "--hard"});
    return take_back([this] { return git({"reset", "-q", "--hard"}); });
  }

  double first_ms = 0;
  double first_git_ms = 0;

 private:
  void change() {
    std::string content = content_of(tree_ / changing_file);
    const std::string line = "// " + std::to_string(Clock::now().time_since_epoch().count()) + '\n';
    write_file(tree_ / changing_file, content.replace(0, line.size(), line));
  }

  double take_back(const Sample& method) {
    const std::string before = content_of(tree_ / changing_file);
    change();
    const double time = method();
    expect(content_of(tree_ / changing_file) == before, "taking back a change");
    return time;
  }

  double commit() { return git({"add", "-A"}) + git({"commit", "-q", "-m", "step"}); }

  double git(std::vector<std::string> words) {
    words.insert(words.begin(),
                 {"git", "--git-dir", folder_.path() + "/shadow", "--work-tree", tree_, "-C", tree_,
                  "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "user.name=bench", "-c",
                  "user.email=bench@example.com"});
    return time_program(words);
  }

  fs::path tree_;
  test::TemporaryFolder folder_;
  std::optional<McpClient> client_;
  std::string last_id_;
};

double added_to_command(Contest& contest, double& spawn_ms) {
  std::optional<McpClient> plain;
  contest.start(plain, R"("local")");
  const std::vector<double> medians =
      interleaved_medians({spawn_and_wait, [&] { return run_true(*plain); },
                           [&] { return run_true(contest.client()); }},
                          50, 10);
  spawn_ms = medians[0];
  return medians[2] - medians[1];
}

}  // namespace

std::string source_tree(std::size_t files) { return tree_of(files); }

std::vector<Figure> checkpoint() {
  ::setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
  ::setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
  Contest large{50'000};
  // High-water marks, read afterwards so that no sampling slows the snapshot.
  const Memory peak = peak_memory_during([] {});
  Contest small{5'000};

  std::vector<Sample> samples;
  for (const auto method : {&Contest::checkpoint_one_change, &Contest::commit_one_change,
                            &Contest::undo_one_change, &Contest::reset_one_change}) {
    for (Contest* contest : {&large, &small}) {
      samples.emplace_back([=] { return (contest->*method)(); });
    }
  }
  const std::vector<double> ms = interleaved_medians(samples, 5, 5);
  double spawn_ms = 0;
  const double added = added_to_command(large, spawn_ms);
  const std::string commit = "git add, commit";
  const std::string reset = "git reset --hard";
  return {
      {"One change, 50,000 files, median", ms[0], "ms", Reference{commit, ms[2]}, 1.0 / 30},
      {"One change, 50,000 files, median", ms[0], "ms", Reference{"at 5,000 files", ms[1]}, 1.5},
      {"Nothing changed, added to a command", added, "ms", floor_of(spawn_ms), 0.3},
      {"First snapshot, 50,000 files", large.first_ms, "ms", Reference{commit, large.first_git_ms},
       1 / 1.5},
      {"First snapshot, peak RSS, " + std::to_string(peak.processes) + " processes", peak.rss,
       "MiB", std::nullopt, 150},
      {"Undo, 50,000 files, median", ms[4], "ms", Reference{reset, ms[6]}, 1},
      {"One change, 5,000 files, median", ms[1], "ms", Reference{commit, ms[3]}},
      {"First snapshot, 5,000 files", small.first_ms, "ms", Reference{commit, small.first_git_ms}},
      {"Undo, 5,000 files, median", ms[5], "ms", Reference{reset, ms[7]}}};
}

}  // namespace envhost::bench
