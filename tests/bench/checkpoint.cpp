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
    return take_back_one_change(tree(), [this] { return git({"reset", "-q", "--hard"}); });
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

double added_to_command(Contest& contest, double& spawn_ms) {
  TreeHost plain{contest.tree(), R"("local")"};
  const std::vector<double> medians =
      interleaved_medians({spawn_and_wait, [&] { return run_true(plain.client()); },
                           [&] { return run_true(contest.client()); }},
                          50, 10);
  spawn_ms = medians[0];
  return medians[2] - medians[1];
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
  double spawn_ms = 0;
  const double added = added_to_command(large, spawn_ms);
  const std::string commit = "git add, commit";
  const std::string reset = "git reset --hard";
  return {
      {"One change, 50,000 files, median", ms[0], "ms", Reference{commit, ms[2]}, 1.0 / 30},
      {"One change, 50,000 files, median", ms[0], "ms", Reference{"at 5,000 files", ms[1]}, 1.5},
      {"Nothing changed, added to a command", added, "ms", floor_of(spawn_ms),
       idle_checkpoint_share},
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
