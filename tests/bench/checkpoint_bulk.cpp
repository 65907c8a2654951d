// Checkpoints of what is large: virtual environments beside restic, and one big file beside cp.
#include "memory.hpp"
#include "serve_setup.hpp"
#include "tree_host.hpp"

namespace envhost::bench {
namespace {

namespace fs = std::filesystem;

constexpr int rounds = 3;
constexpr double most_mib = 128;

double time_shell(const fs::path& folder, const std::string& script) {
  return time_program({"sh", "-ec", "cd \"$0\"; " + script, folder});
}

// Hard links count once.
double mib_in(const std::string& folders) {
  return std::stod(first_line_of("du -skc " + folders + " | tail -1")) / 1024;
}

// A clone of this repository, with copies of the two virtual environments that scripts/test makes.
fs::path checkout_with_environments() {
  const fs::path build = fs::path{test::program_dir()}.parent_path();
  fs::path checkout = build / "bench-trees/checkout";
  if (!fs::exists(checkout)) {
    time_shell(build,
               "mkdir -p bench-trees; rm -rf bench-trees/unfinished; git clone -q --no-hardlinks "
               ".. bench-trees/unfinished; "
               "cp -rH venv platforms-venv bench-trees/unfinished; cd bench-trees/unfinished; "
               "find . -name __pycache__ -prune -exec rm -r {} + -o -name mypy-cache -prune -exec "
               "rm -r {} +; echo '/*venv' >> .gitignore; mv "
               "../unfinished ../checkout");
  }
  return checkout;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::vector<Figure> environments() {
  const fs::path tree = checkout_with_environments();
  const std::string contents = "find . -type f -exec cksum {} + | sort | cksum";
  const std::string original = first_line_of("cd '" + tree.native() + "' && " + contents);
  ::setenv("RESTIC_PASSWORD", "bench", 1);
  std::array<std::vector<double>, 5> samples;
  for (int round = 0; round < rounds; ++round) {
    TreeHost host{tree};
    const std::string restic = "restic -q --no-cache -r '" + host.folder() + "/restic' ";
    time_shell(tree, restic + "init > /dev/null; sync");
    samples[0].push_back(host.start_and_checkpoint());
    samples[1].push_back(peak_memory_during([] {}).rss);
    ::sync();
    samples[2].push_back(time_shell(tree, restic + "backup ."));

    const auto remove_them = [&] {
      host.client().call("execute_command", {{"command", "rm -r venv platforms-venv; sync"}});
    };
    remove_them();
    host.client().call("undo", {});
    samples[3].push_back(host.client().last_call_ms());
    expect(first_line_of("cd '" + tree.native() + "' && " + contents) == original, "undo");
    remove_them();
    samples[4].push_back(time_shell(
        tree,
        restic +
            "restore latest --target . --include /venv --include /platforms-venv > /dev/null"));
  }
  const std::string size =
      std::to_string(static_cast<int>(mib_in('\'' + tree.native() + '\''))) + " MiB";
  return {{"First snapshot, " + size, median_of(samples[0]), "ms",
           Reference{"restic backup", median_of(samples[2])}, 0.6},
          {"Its peak RSS", std::ranges::max(samples[1]), "MiB", std::nullopt, most_mib},
          {"Undo of deleting the environments", median_of(samples[3]), "ms",
           Reference{"restic restore", median_of(samples[4])}, 1}};
}

std::vector<Figure> one_large_file() {
  const test::TemporaryFolder folder{fs::path{test::program_dir()}.parent_path()};
  const fs::path tree = fs::path{folder.path()} / "tree";
  time_shell(folder.path(), "mkdir tree; head -c 1G /dev/urandom > large; sync");
  std::array<std::vector<double>, 4> samples;
  for (int round = 0; round < rounds; ++round) {
    TreeHost host{tree};
    host.start_and_checkpoint();
    time_shell(tree, "mv ../large .; sync");
    host.client().call("create_checkpoint", {});
    samples[0].push_back(host.client().last_call_ms());
    samples[1].push_back(peak_memory_during([] {}).rss);
    const double before = mib_in('\'' + host.folder() + "/state'");
    host.client().call(
        "execute_command",
        {{"command", "dd if=/dev/urandom of=large bs=4096 seek=100000 count=1 conv=notrunc"}});
    samples[2].push_back(mib_in('\'' + host.folder() + "/state'") - before);
    time_shell(tree, "mv large ..; sync");
    samples[3].push_back(time_shell(folder.path(), "cp --reflink=never large copy; sync copy"));
    time_shell(folder.path(), "rm copy; sync");
  }
  return {
      {"A new file of 1 GiB", median_of(samples[0]), "ms",
       Reference{"cp and sync", median_of(samples[3])}, 1.2},
      {"Its peak RSS", std::ranges::max(samples[1]), "MiB", std::nullopt, most_mib},
      {"Stored when one page of it changes", std::ranges::max(samples[2]), "MiB", std::nullopt, 4}};
}

Figure eight_forks() {
  const EnvhostServer server{{"forks", R"(["checkpoint", "local"])"}};
  ApiClient client{server};
  const std::string source = client.create();
  client.execute(source,
                 {{"argv", {"cp", "-a", checkout_with_environments().native() + "/.", "."}}});
  const auto store_of = [&](const std::string& id) {
    client.execute(id, {{"command", "echo " + id + " > own"}});
    return " '" +
           std::string{text_at(client.call(id, "list_checkpoints", {{"limit", 1}}), "store")} +
           '\'';
  };
  std::string stores = store_of(source);
  const double one = mib_in(stores);
  for (int fork = 0; fork < 8; ++fork) {
    stores += store_of(client.fork(source));
  }
  return {"Stores of that checkout and eight forks", mib_in(stores), "MiB",
          Reference{"one store", one}, 1.1};
}

}  // namespace

std::vector<Figure> checkpoint_bulk() {
  std::vector<Figure> figures = environments();
  std::ranges::move(one_large_file(), std::back_inserter(figures));
  figures.push_back(eight_forks());
  return figures;
}

}  // namespace envhost::bench
