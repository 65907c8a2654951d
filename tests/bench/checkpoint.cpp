// Checkpoints of real trees, beside a shadow git repository of the same files.
#include "memory.hpp"
#include "tree_host.hpp"

namespace envhost::bench {
namespace {

// One tree, with a new envhost store and a new shadow repository on the same disk.
class Contest : public TreeHost {
 public:
  explicit Contest(std::size_t files) : TreeHost{source_tree(files)} {
    warm_cache(tree());
    git({"init", "-q"});
    ::sync();
    first_git_ms = commit();
    ::sync();
    first_ms = start_and_checkpoint();
    ::sync();
  }

  double commit_one_change() {
    change_one_file(tree());
    return commit();
  }

  double reset_one_change() {
    git({"reset", "-q", "--hard"});
    const std::string before = content_of(changing_file(tree()));
    change_one_file(tree());
    const double time = git({"reset", "-q", "--hard"});
    expect(content_of(changing_file(tree())) == before, "git reset");
    return time;
  }

  void make_steps(std::size_t count) {
    for (std::size_t step = 0; step < count; ++step) {
      client().call("execute_command",
                    {{"command", "mkdir -p steps; for n in $(seq 30); do echo $n " +
                                     std::to_string(step) + " > steps/$n; done"}});
    }
    client().call("delete_file", {{"path", "steps"}});
  }

  double first_ms = 0;
  double first_git_ms = 0;

 private:
  double commit() { return git({"add", "-A"}) + git({"commit", "-q", "-m", "step"}); }

  double git(std::vector<std::string> words) {
    words.insert(words.begin(), {"git", "--git-dir", folder() + "/shadow", "--work-tree", tree(),
                                 "-C", tree(), "-c", "gc.auto=0", "-c", "maintenance.auto=false",
                                 "-c", "user.name=bench", "-c", "user.email=bench@example.com"});
    return time_program(words);
  }
};

// One change after many steps, beside the same in a new store, on a tree of the same size.
Figure after_many_steps(Contest& worn) {
  worn.make_steps(scaled(2000));
  TreeHost fresh{source_tree(50'001)};
  fresh.start_and_checkpoint();
  ::sync();
  const std::vector<double> ms = interleaved_medians(
      {[&] { return worn.checkpoint_one_change(); }, [&] { return fresh.checkpoint_one_change(); }},
      10, 5);
  return {"One change after 2,000 steps, median", ms[0], "ms", Reference{"in a new store", ms[1]},
          1.3};
}

}  // namespace

std::vector<Figure> checkpoint() {
  ::setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
  ::setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
  Contest large{50'000};
  // High-water marks, read afterwards so that no sampling slows the snapshot.
  const Memory peak = peak_memory_during([] {});
  Contest small{5'000};

  std::vector<Sample> samples;
  for (const auto method : std::array<double (Contest::*)(), 4>{
           &Contest::checkpoint_one_change, &Contest::commit_one_change, &Contest::undo_one_change,
           &Contest::reset_one_change}) {
    for (Contest* contest : {&large, &small}) {
      samples.emplace_back([=] { return (contest->*method)(); });
    }
  }
  const std::vector<double> ms = interleaved_medians(samples, 5, 5);
  const std::vector<double> idle =
      interleaved_medians({spawn_bash_and_wait, [&] { return run_true(large.client()); }}, 50, 10);
  const std::string commit = "git add, commit";
  const std::string reset = "git reset --hard";
  return {
      {"One change, 50,000 files, median", ms[0], "ms", Reference{commit, ms[2]}, 1.0 / 60},
      {"One change, 50,000 files, median", ms[0], "ms", Reference{"at 5,000 files", ms[1]}, 1.5},
      {"A command that changes nothing, median", idle[1], "ms",
       Reference{"spawn bash -c true", idle[0]}, 1.3},
      after_many_steps(large),
      {"First snapshot, 50,000 files", large.first_ms, "ms", Reference{commit, large.first_git_ms},
       1 / 1.5},
      {"First snapshot, peak RSS, " + std::to_string(peak.processes) + " processes", peak.rss,
       "MiB", std::nullopt, 150},
      {"Undo, 50,000 files, median", ms[4], "ms", Reference{reset, ms[6]}, 0.1},
      {"One change, 5,000 files, median", ms[1], "ms", Reference{commit, ms[3]}},
      {"First snapshot, 5,000 files", small.first_ms, "ms", Reference{commit, small.first_git_ms}},
      {"Undo, 5,000 files, median", ms[5], "ms", Reference{reset, ms[7]}}};
}

}  // namespace envhost::bench
