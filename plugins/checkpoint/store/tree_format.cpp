#include "store/tree_format.hpp"

#include <boost/describe/enum_from_string.hpp>
#include <charconv>

namespace envhost::checkpoint {
namespace {

// The note's name, and the prefix of every escaped name.
constexpr std::string_view mark = ".envhost~";
constexpr std::string_view folder_mode = "40000";
constexpr std::string_view link_mode = "120000";
constexpr std::string_view program_mode = "100755";
constexpr std::string_view file_mode = "100644";

// Names that `git fsck` refuses, or whose content it judges, on any file system that it knows.
bool needs_escape(std::string_view name, NodeKind kind) {
  std::string plain;
  for (const unsigned char c : name) {
    plain.append(c < 0x80 ? 1 : 0, static_cast<char>(std::tolower(c)));
  }
  if (name == ".gitignore" || name == ".gitkeep" || name == ".github" || name == ".mailmap") {
    return kind == NodeKind::link;
  }
  const std::size_t tilde = plain.find('~');
  return plain.starts_with(".git") || plain.starts_with(".mailmap") || plain.starts_with(mark) ||
         name.find('\\') != std::string::npos ||
         (tilde != std::string::npos && std::isdigit(plain[tilde + 1]) != 0);
}

std::string stored_name(const std::string& name, NodeKind kind) {
  if (!needs_escape(name, kind)) {
    return name;
  }
  std::string escaped{mark};
  for (const char c : name) {
    escaped += c == '%' ? "%25" : c == '\\' ? "%5C" : std::string_view{&c, 1};
  }
  return escaped;
}

std::string real_name(std::string_view stored) {
  if (!stored.starts_with(mark)) {
    return std::string{stored};
  }
  std::string name;
  for (stored.remove_prefix(mark.size()); !stored.empty();) {
    const bool is_code = stored.starts_with("%25") || stored.starts_with("%5C");
    name += stored.starts_with("%5C") ? '\\' : stored[0];
    stored.remove_prefix(is_code ? 3 : 1);
  }
  return name;
}

std::string_view git_mode_of(const NodeState& state) {
  if (state.kind == NodeKind::file) {
    return (state.mode & 0100U) != 0 ? program_mode : file_mode;
  }
  return state.kind == NodeKind::folder ? folder_mode : link_mode;
}

NodeState state_of(std::string_view git_mode) {
  if (git_mode == link_mode) {
    return {.kind = NodeKind::link};
  }
  return {.kind = git_mode == folder_mode ? NodeKind::folder : NodeKind::file,
          .mode = git_mode == file_mode ? std::uint16_t{0644} : std::uint16_t{0755}};
}

// Takes what comes before `end` off the front.
std::string_view take(std::string_view& text, char end) {
  const std::string_view part = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

template <class Visit>
void for_each_row(ObjectDatabase& objects, const ObjectId& tree, const Visit& visit) {
  const Object object = objects.read(tree);
  for (std::string_view rest = object.content; !rest.empty(); rest.remove_prefix(ObjectId::size)) {
    const std::string_view mode = take(rest, ' ');
    const std::string_view name = take(rest, '\0');
    if (object.type != ObjectType::tree || rest.size() < ObjectId::size) {
      throw DamagedStore{objects.store(), tree};
    }
    visit(mode, name, ObjectId::from_raw(rest));
  }
}

void apply_note(std::string_view note, Listing& listing) {
  while (!note.empty()) {
    const std::string_view word = take(note, ' ');
    const std::string value{take(note, ' ')};
    NodeState& state = listing[std::string{take(note, '\0')}].state;
    if (word == "uncaptured") {
      state = NodeState::skipped(SkipReason::excluded);
      boost::describe::enum_from_string(value.c_str(), state.reason);
    } else {
      state.ignored = word == "ignored";
      std::from_chars(value.data(), value.data() + value.size(), state.mode, 8);
    }
  }
}

}  // namespace

void TreeBuilder::add(const std::string& name, const Entry& entry) {
  const NodeState& state = entry.state;
  if (!state.is_captured()) {
    note_.append("uncaptured ").append(boost::describe::enum_to_string(state.reason, ""));
    note_.append(1, ' ').append(name).append(1, '\0');
    return;
  }
  const std::string_view mode = git_mode_of(state);
  add_to_git(stored_name(name, state.kind), mode, entry.id);
  if (state != state_of(mode)) {
    std::array<char, 8> octal{};
    std::to_chars(octal.begin(), octal.end(), state.mode, 8);
    note_.append(state.ignored ? "ignored " : "mode ").append(octal.data());
    note_.append(1, ' ').append(name).append(1, '\0');
  }
}

void TreeBuilder::add_to_git(const std::string& name, std::string_view mode, const ObjectId& id) {
  rows_.emplace_back(
      mode == folder_mode ? name + '/' : name,
      std::string{mode}.append(1, ' ').append(name).append(1, '\0').append(id.raw()));
}

ObjectId TreeBuilder::write(ObjectWriter& writer) && {
  if (!note_.empty()) {
    add_to_git(std::string{mark}, file_mode, writer.add(ObjectType::blob, note_));
  }
  std::ranges::sort(rows_);
  std::string content;
  for (const auto& [key, row] : rows_) {
    content += row;
  }
  return writer.add(ObjectType::tree, content);
}

Listing read_listing(ObjectDatabase& objects, const ObjectId& tree) {
  Listing listing;
  std::string note;
  for_each_row(objects, tree,
               [&](std::string_view mode, std::string_view name, const ObjectId& id) {
                 if (name == mark) {
                   note = objects.read(id).content;
                 } else {
                   listing.emplace_hint(listing.end(), real_name(name), Entry{state_of(mode), id});
                 }
               });
  apply_note(note, listing);
  return listing;
}

std::vector<std::pair<ObjectId, bool>> objects_in_tree(ObjectDatabase& objects,
                                                       const ObjectId& tree) {
  std::vector<std::pair<ObjectId, bool>> named;
  for_each_row(objects, tree, [&](std::string_view mode, std::string_view, const ObjectId& id) {
    named.emplace_back(id, mode == folder_mode);
  });
  return named;
}

}  // namespace envhost::checkpoint
