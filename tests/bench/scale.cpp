// Ten times the usual size. What must look at everything may take ten times as long, and no more;
// all else must take as long as before.
#include <envhost/limits.hpp>
#include <map>

#include "memory.hpp"
#include "tree_host.hpp"

namespace envhost::bench {
namespace {

// Each has a margin for noise and for caches that hold the smaller size only.
constexpr double in_proportion = 12.5;
constexpr double unchanged = 1.5;

struct Job {
  std::string name;
  double most_growth;
  std::function<double(TreeHost&)> run;
};

void compare(std::vector<Figure>& figures, const Job& job, TreeHost& large, TreeHost& small,
             int runs_per_round) {
  const std::vector<double> medians = interleaved_medians(
      {[&] { return job.run(large); }, [&] { return job.run(small); }}, 3, runs_per_round);
  figures.push_back({job.name + ", median", medians[0], "ms", Reference{"at a tenth", medians[1]},
                     job.most_growth});
}

double search_in_vain(TreeHost& host) {
  const json::object result = host.client().call("search_files", {{"pattern", "no file has this"}});
  expect(result.at("matches").as_array().empty(), "search_files");
  return host.client().last_call_ms();
}

double list_ten(TreeHost& host) {
  const json::object result = host.client().call("list_checkpoints", {{"limit", 10}});
  expect(result.at("checkpoints").as_array().size() == 10, "list_checkpoints");
  return host.client().last_call_ms();
}

// The high-water mark of the only host that runs, which then ends.
double peak_until_stop(TreeHost& host) {
  const double peak = peak_memory_during([] {}).rss;
  host.stop();
  return peak;
}

}  // namespace

std::vector<Figure> scale_files() {
  TreeHost large{source_tree(scaled(500'000), /*short_files=*/true)};
  TreeHost small{source_tree(scaled(50'000), /*short_files=*/true)};
  const auto first_snapshot = [](TreeHost& host) {
    warm_cache(host.tree());
    ::sync();
    const double ms = host.start_and_checkpoint();
    return std::pair{ms, peak_until_stop(host)};
  };
  const auto [large_ms, large_peak] = first_snapshot(large);
  const auto [small_ms, small_peak] = first_snapshot(small);
  std::vector<Figure> figures{
      {"First snapshot", large_ms, "ms", Reference{"at a tenth", small_ms}, in_proportion},
      {"Its peak RSS", large_peak, "MiB", Reference{"at a tenth", small_peak}, in_proportion}};
  compare(figures, {"A later start", in_proportion, &TreeHost::start_and_checkpoint}, large, small,
          1);
  compare(figures, {"One change", unchanged, &TreeHost::checkpoint_one_change}, large, small, 9);
  compare(figures, {"A command", unchanged, [](TreeHost& host) { return run_true(host.client()); }},
          large, small, 99);
  compare(figures, {"Undo", unchanged, &TreeHost::undo_one_change}, large, small, 1);
  compare(figures, {"search_files", in_proportion, search_in_vain}, large, small, 1);
  return figures;
}

std::vector<Figure> scale_bytes() {
  const test::TemporaryFolder folder{source_tree(500).parent_path()};
  const auto first_snapshot = [&](std::optional<TreeHost>& host, std::size_t files) {
    const std::string tree = folder.path() + '/' + std::to_string(files);
    write_file(changing_file(tree), std::string(4096, 'x'));
    time_program({"sh", "-c",
                  R"(for n in $(seq $1); do head -c 64M /dev/urandom > "$0/$n"; done; sync)", tree,
                  std::to_string(files)});
    host.emplace(tree, R"("checkpoint", "local")", "[checkpoint]\nmax_store_size = '20GiB'\n");
    const double ms = host->start_and_checkpoint();
    expect(host->client().call("create_checkpoint", {}).at("notCaptured").as_array().empty(),
           "create_checkpoint");
    return std::pair{ms, peak_until_stop(*host)};
  };
  std::optional<TreeHost> large;
  std::optional<TreeHost> small;
  const auto [small_ms, small_peak] = first_snapshot(small, scaled(16));
  const auto [large_ms, large_peak] = first_snapshot(large, scaled(160));
  std::vector<Figure> figures{
      {"First snapshot", large_ms, "ms", Reference{"at a tenth", small_ms}, in_proportion},
      {"Its peak RSS", large_peak, "MiB", Reference{"at a tenth", small_peak}, unchanged}};
  const auto undo_deletion = [](TreeHost& host) {
    host.client().call("delete_file", {{"path", "1"}});
    host.client().call("undo", {});
    expect(std::filesystem::file_size(host.tree() / "1") == 64 * limits::mib, "undo");
    return host.client().last_call_ms();
  };
  for (const Job& job : {Job{"A later start", unchanged, &TreeHost::start_and_checkpoint},
                         Job{"One change", unchanged, &TreeHost::checkpoint_one_change},
                         Job{"Undo of deleting one file", unchanged, undo_deletion}}) {
    compare(figures, job, large.value(), small.value(), 3);
  }
  return figures;
}

std::vector<Figure> scale_checkpoints() {
  // Two trees, so that neither history sees the other's changes.
  TreeHost large{source_tree(500)};
  TreeHost small{source_tree(501)};
  std::map<const TreeHost*, std::string> oldest;
  const auto fill = [&](TreeHost& host, std::size_t count) {
    // A label keeps it through any clean-up.
    oldest[&host] = text_at(host.client().call("create_checkpoint", {{"label", "oldest"}}), "id");
    for (std::size_t step = 0; step < count; ++step) {
      const std::string command =
          "echo " + std::to_string(step) + " > " + changing_file(host.tree()).native();
      expect(host.client().call("execute_command", {{"command", command}}).contains("changes"),
             command);
    }
    return peak_until_stop(host);
  };
  const double large_peak = fill(large, scaled(20'000));
  const double small_peak = fill(small, scaled(2000));
  std::vector<Figure> figures{
      {"Peak RSS", large_peak, "MiB", Reference{"at a tenth", small_peak}, unchanged}};
  const auto restore_oldest = [&](TreeHost& host) {
    host.checkpoint_one_change();
    const json::object result = host.client().call("restore_checkpoint", {{"id", oldest[&host]}});
    expect(result.at("changed").as_array().size() == 1, "restore_checkpoint");
    return host.client().last_call_ms();
  };
  for (const Job& job : {Job{"A later start", unchanged, &TreeHost::start_and_checkpoint},
                         Job{"One change", unchanged, &TreeHost::checkpoint_one_change},
                         Job{"Listing the last ten", unchanged, list_ten},
                         Job{"Undo", unchanged, &TreeHost::undo_one_change},
                         Job{"Restoring the oldest", in_proportion, restore_oldest}}) {
    compare(figures, job, large, small, 5);
  }
  return figures;
}

}  // namespace envhost::bench
