#include "store/commits.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <ctime>

namespace envhost::checkpoint {
namespace {

constexpr std::string_view not_captured_key = "Not-Captured: ";

}  // namespace

ObjectId write_commit(Contents& contents, const Record& record,
                      const std::optional<ObjectId>& parent,
                      std::vector<NotCaptured> not_captured) {
  const std::string signature = " envhost <> " + std::to_string(std::time(nullptr)) + " +0000\n";
  std::string text = "tree " + record.tree + '\n';
  if (parent) {
    text += "parent " + parent->hex() + '\n';
  }
  // Others' text goes in as JSON, so that it can add no line of its own.
  text += "author" + signature + "committer" + signature + "\nAfter " +
          to_text(json::value(record.operation)) + ": " + to_text(json::value(record.summary)) +
          "\n\nExecution-Id: " + to_text(json::value(record.execution_id)) + '\n';
  for (NotCaptured& path : not_captured) {
    text.append(not_captured_key).append(to_text(to_object(path))).append(1, '\n');
  }
  return contents.put(ObjectType::commit, text);
}

Commit read_commit(Contents& contents, const ObjectId& id) {
  const std::string text = contents.get(id).content;
  Commit commit;
  for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string::npos;
       at = end + 1) {
    const std::string_view line = std::string_view{text}.substr(at, end - at);
    if (line.starts_with("parent ")) {
      commit.parent = ObjectId::from_hex(line.substr(7));
    } else if (line.starts_with(not_captured_key)) {
      commit.not_captured.push_back(
          from_object<NotCaptured>(parse_object(line.substr(not_captured_key.size()))));
    }
  }
  return commit;
}

fs::path branch_of(const std::string& session) {
  // Git refuses ".." and ".lock" in a branch's name.
  return "refs/heads/" + boost::replace_all_copy(session, ".", "%2E");
}

void set_ref(const fs::path& store, const fs::path& ref, const ObjectId& commit) {
  const std::string line = commit.hex() + '\n';
  if (const Fd file{::open((store / ref).c_str(), O_WRONLY | O_CLOEXEC)}) {
    write_to_store(file.get(), line);
  } else {
    fs::create_directories((store / ref).parent_path());
    replace_file(store, ref, line);
  }
}

void reset_refs(const fs::path& store, Contents& contents, Log& log) {
  std::map<std::string, ObjectId> branches;
  ObjectIds commits;
  log.for_each([&](const Record& record) {
    branches.try_emplace(record.session, record.commit_id());
    commits.insert(record.commit_id());
    if (record.change && record.change->from_id) {
      commits.insert(ObjectId::parse(*record.change->from_id));
    }
    return true;
  });
  // `shallow` tells git that these commits' parents are meant to be gone.
  std::string shallow;
  std::set<ObjectId> tips{commits.begin(), commits.end()};
  for (const ObjectId& id : commits) {
    try {
      if (const std::optional<ObjectId> parent = read_commit(contents, id).parent;
          parent && tips.erase(*parent) == 0 && !commits.contains(*parent)) {
        shallow += id.hex() + '\n';
      }
    } catch (const Error& error) {
      if (!is_damage(error)) {
        throw;
      }
      tips.erase(id);
    }
  }
  std::string packed;
  for (const ObjectId& tip : tips) {
    packed += tip.hex() + " refs/kept/" + tip.hex() + '\n';
  }
  std::set<fs::path> wanted;
  for (const auto& [session, commit] : branches) {
    set_ref(store, branch_of(session), commit);
    // On the disk, the branch may still name a commit that is about to go.
    sync_to_disk(open_file(store / branch_of(session), O_RDONLY).get());
    wanted.insert(store / branch_of(session));
  }
  for (const fs::directory_entry& branch : fs::directory_iterator{store / "refs/heads"}) {
    if (!wanted.contains(branch.path())) {
      fs::remove_all(branch);
    }
  }
  // What `git gc` adds would name commits that are about to go.
  fs::remove_all(store / "objects/info");
  replace_file(store, "packed-refs", packed);
  fs::remove_all(store / "refs/sites");
  if (!shallow.empty()) {
    replace_file(store, "shallow", shallow);
  }
}

}  // namespace envhost::checkpoint
