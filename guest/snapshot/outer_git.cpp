#include "guest/snapshot/outer_git.hpp"

#include <boost/algorithm/hex.hpp>
#include <boost/endian/conversion.hpp>
#include <envhost/tree_record.hpp>
#include <envhost/variable.hpp>
#include <map>
#include <ranges>

#include "guest/files/staged_file.hpp"
#include "guest/snapshot/capture_rules.hpp"
#include "lib/trees/directory.hpp"

namespace envhost::guest {
namespace {

constexpr std::string_view branch_prefix = "refs/heads/";
constexpr std::string_view stash_prefix = "refs/stash ";

// Empty if there is no such ordinary file.
std::string git_file(const std::string& path) {
  const std::optional<struct stat> status = stat_at(AT_FDCWD, path);
  const Fd file{status && S_ISREG(status->st_mode) ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC)
                                                   : -1};
  return file ? read_all(file.get(), 256 * limits::mib) : "";
}

std::string first_line_after(std::string_view prefix, const std::string& path) {
  const std::string text = git_file(path);
  return text.starts_with(prefix) ? text.substr(0, text.find_first_of("\r\n")).substr(prefix.size())
                                  : "";
}

bool is_branch(std::string_view ref) {
  return ref.starts_with(branch_prefix) && ref.find("..") == std::string_view::npos;
}

std::vector<std::string> lines_in(std::string_view text) {
  std::vector<std::string> lines;
  for (; !text.empty(); text.remove_prefix(std::min(text.size(), lines.back().size() + 1))) {
    lines.emplace_back(text.substr(0, text.find('\n')));
  }
  return lines;
}

std::string first_word(const std::string& line) { return line.substr(0, line.find(' ')); }
std::string after_first_word(const std::string& line) { return line.substr(line.find(' ') + 1); }

// A line of a log has "NAME <MAIL> TIME ZONE" after its commits.
std::int64_t time_of(const std::string& line) {
  const std::size_t mail_end = line.find("> ");
  return mail_end != std::string::npos ? std::strtoll(&line[mail_end + 2], nullptr, 10) : 0;
}

// In a pack index of version 2, the sorted ids follow 256 counts, of which the last is of them all.
bool is_in_pack(std::string_view index, const std::string& id) {
  constexpr std::size_t ids_at = 8 + (256 * 4);
  if (index.size() < ids_at) {
    return false;
  }
  const std::string raw = boost::algorithm::unhex(id);
  const std::size_t count = std::min<std::size_t>(
      boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&index[ids_at - 4])),
      (index.size() - ids_at) / raw.size());
  return std::ranges::binary_search(
      std::views::iota(std::size_t{0}, count), std::string_view{raw}, {},
      [&](std::size_t number) { return index.substr(ids_at + (number * raw.size()), raw.size()); });
}

}  // namespace

std::optional<OuterGit> OuterGit::of(const std::string& workspace) {
  std::optional<OuterRepository> place = find_outer_repository(workspace);
  return place ? std::optional{OuterGit{std::move(*place)}} : std::nullopt;
}

bool OuterGit::is_about(const std::string& workspace) const {
  return place_.top == workspace ||
         (place_.top != variable("HOME").value_or("/") &&
          may_track_files_in(place_.own / "index",
                             std::filesystem::path{workspace}.lexically_relative(place_.top)));
}

bool OuterGit::covers(std::string_view path) const {
  const std::string_view name = path.substr(0, path.find('/'));
  const auto starts_it = [&](const char* start) { return name.starts_with(start); };
  return place_.own != place_.common || path == "logs" || path == "logs/HEAD" ||
         name == worktree_branch_file || name.ends_with("HEAD") ||
         std::ranges::any_of(
             std::array{"index", "sharedindex.", "rebase-", "sequencer", "MERGE_", "BISECT_"},
             starts_it);
}

// Git deletes a loose ref only after it has packed it, so the loose ones are read first.
std::string OuterGit::branches() const {
  std::map<std::string, std::string> commits;
  const std::string top = repository() + '/';
  std::error_code problem;
  for (std::filesystem::recursive_directory_iterator file{top + std::string{branch_prefix},
                                                          problem};
       file != end(file); file.increment(problem)) {
    if (std::string commit = first_line_after("", file->path());
        !commit.empty() && !commit.starts_with("ref: ") && file->path().extension() != ".lock") {
      commits[file->path().native().substr(top.size())] = std::move(commit);
    }
  }
  const std::string packed = git_file(top + "packed-refs");
  const std::string wanted = ' ' + std::string{branch_prefix};
  for (std::size_t at = 0; (at = packed.find(wanted, at)) != std::string::npos;) {
    const std::size_t start = packed.rfind('\n', at) + 1;
    const std::size_t line_end = packed.find('\n', at);
    commits.try_emplace(packed.substr(at + 1, line_end - at - 1), packed.substr(start, at - start));
    at = line_end;
  }
  std::string lines;
  for (const auto& [ref, commit] : commits) {
    lines.append(commit).append(1, ' ').append(ref) += '\n';
  }
  for (const std::string& line : lines_in(git_file(top + "logs/refs/stash"))) {
    const std::string stash = after_first_word(line);
    lines.append(first_word(stash)).append(1, ' ').append(stash_prefix).append(stash) += '\n';
  }
  return lines;
}

void OuterGit::set_branches(std::string_view lines) const {
  std::vector<std::string> all = lines_in(lines.substr(0, lines.find(end_of_orders)));
  std::vector<std::string> objects;
  std::erase_if(all, [&](const std::string& line) {
    const std::string rest = after_first_word(line);
    const bool is_ref = !line.starts_with(needed_object_prefix);
    if (is_ref && !is_branch(rest) && !rest.starts_with(stash_prefix)) {
      throw Error{Code::invalid_argument, in_quotes(rest) + " is no branch"};
    }
    objects.push_back(is_ref ? first_word(line) : rest);
    return !is_ref;
  });
  check_objects(std::move(objects));
  std::vector<std::string> stashes;
  for (const std::string& line : all) {
    if (const std::string ref = after_first_word(line); is_branch(ref)) {
      replace_file(ref, first_word(line) + '\n');
    } else {
      stashes.push_back(after_first_word(ref));
    }
  }
  if (!stashes.empty()) {
    add_stashes(std::move(stashes));
  }
}

// A repository that borrows objects, or fetches them on demand, is taken to have them all.
void OuterGit::check_objects(std::vector<std::string> ids) const {
  const std::string objects = repository() + "/objects/";
  std::erase_if(ids, [&](const std::string& id) {
    return stat_at(AT_FDCWD, objects + std::string{id}.insert(2, "/"));
  });
  bool has_others = stat_at(AT_FDCWD, objects + "info/alternates").has_value();
  std::error_code problem;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator{objects + "pack", problem}) {
    const std::filesystem::path& file = entry.path();
    has_others = has_others || file.extension() == ".promisor";
    if (file.extension() == ".idx" && !ids.empty()) {
      const std::string index = git_file(file);
      std::erase_if(ids, [&](const std::string& id) { return is_in_pack(index, id); });
    }
  }
  if (!ids.empty() && !has_others) {
    throw Error{Code::not_found,
                "git has pruned the object " + ids[0] +
                    " from a repository outside the workspace; restore the files by their paths"};
  }
}

void OuterGit::replace_file(std::string_view name, const std::string& text) const {
  const std::filesystem::path path = std::filesystem::path{repository()} / name;
  std::filesystem::create_directories(path.parent_path());
  const Fd parent = open_directory(AT_FDCWD, path.parent_path());
  StagedFile file{parent.get(), path.filename(), std::string{name}};
  file.write(text);
  file.commit();
}

// Each line of the stash's log starts with the commit of the line before it.
void OuterGit::add_stashes(std::vector<std::string> stashes) const {
  std::vector<std::string> present = lines_in(git_file(repository() + "/logs/refs/stash"));
  std::ranges::transform(present, present.begin(), after_first_word);
  stashes.insert(stashes.begin(), present.begin(), present.end());
  std::ranges::stable_sort(stashes, {}, time_of);
  std::string commit(first_word(stashes[0]).size(), '0');
  std::string log;
  for (const std::string& stash : stashes) {
    log.append(std::exchange(commit, first_word(stash))).append(1, ' ').append(stash) += '\n';
  }
  replace_file("logs/refs/stash", log);
  replace_file("refs/stash", commit + '\n');
}

}  // namespace envhost::guest
