// search_files beside ripgrep, on the same tree and cores.
#include "tree_host.hpp"

namespace envhost::bench {
namespace {

struct Query {
  std::string name;
  std::string pattern;
  bool regex = false;
  bool ignore_case = false;
};

// ripgrep's matches go to a file. Both must find the same number of lines.
Figure compare(TreeHost& host, const Query& query) {
  const std::string found = host.folder() + "/found";
  std::ptrdiff_t lines = 0;
  const auto by_ripgrep = [&] {
    const double ms = time_program(
        {"sh", "-c", R"(rg --no-config --no-ignore-parent --hidden -n "$@" >"$0" || [ $? = 1 ])",
         found, query.regex ? "--no-fixed-strings" : "-F", query.ignore_case ? "-i" : "-s", "-e",
         query.pattern, host.tree()});
    lines = std::ranges::count(content_of(found), '\n');
    return ms;
  };
  const auto by_envhost = [&] {
    const json::object result = host.client().call(
        "search_files",
        {{"pattern", query.pattern}, {"regex", query.regex}, {"ignoreCase", query.ignore_case}});
    expect(std::ssize(result.at("matches").as_array()) == lines && result.at("hasMore") == false,
           "search_files of " + query.pattern);
    return host.client().last_call_ms();
  };
  const std::vector<double> medians = interleaved_medians({by_ripgrep, by_envhost}, 7, 1);
  return {query.name + ", " + std::to_string(lines) + " lines, median", medians[1], "ms",
          Reference{first_line_of("rg --version"), medians[0]}, 1};
}

}  // namespace

std::vector<Figure> search() {
  TreeHost host{source_tree(50'000), R"("pdf", "checkpoint", "local")"};
  warm_cache(host.tree());
  return {compare(host, {"Text", "posix_spawnp"}),
          compare(host, {"Short text", "EDOM"}),
          compare(host, {.name = "Any case", .pattern = "epollexclusive", .ignore_case = true}),
          compare(host, {"Expression", R"(\w+_fallocate\w* ?\()", /*regex=*/true}),
          compare(host, {"Alternatives", "SIGWINCH|ENOTRECOVERABLE|O_TMPFILE", /*regex=*/true}),
          compare(host, {"Alternatives in any case", "sigwinch|enotrecoverable|o_tmpfile",
                         /*regex=*/true, /*ignore_case=*/true}),
          compare(host, {"No literal", R"([a-z]{22}[A-Z]{9}[0-9])", /*regex=*/true})};
}

}  // namespace envhost::bench
