#include "trees/tree_format.hpp"

#include <boost/describe/enum_from_string.hpp>
#include <charconv>

#include "wire/chunker.hpp"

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

Error malformed(const ObjectId& id) {
  return {Code::internal,
          "the checkpoint store is damaged: the object " + id.hex() + " is malformed",
          {.kind = std::string{damage_kind}}};
}

std::string digits_of(std::uint64_t number, int base) {
  std::array<char, 24> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr};
}

template <class Visit>
void for_each_row(Transaction& store, const ObjectId& tree, const Visit& visit) {
  const Object object = store.get(tree);
  for (std::string_view rest = object.content; !rest.empty(); rest.remove_prefix(ObjectId::size)) {
    const std::string_view mode = take(rest, ' ');
    const std::string_view name = take(rest, '\0');
    if (object.type != ObjectType::tree || rest.size() < ObjectId::size) {
      throw malformed(tree);
    }
    visit(mode, name, ObjectId::from_raw(rest));
  }
}

void apply_note(std::string_view note, Listing& listing) {
  while (!note.empty()) {
    const std::string_view word = take(note, ' ');
    const std::string value{take(note, ' ')};
    Entry& entry = listing[std::string{take(note, '\0')}];
    if (word == "uncaptured") {
      entry.state = NodeState::skipped(SkipReason::excluded);
      boost::describe::enum_from_string(value.c_str(), entry.state.reason);
    } else if (word == "fingerprint") {
      entry = Entry::uncaptured(entry.state.reason, std::strtoull(value.c_str(), nullptr, 16));
    } else if (word == "chunked") {
      entry.chunked = true;
    } else if (word == "image") {
      entry = {state_of(file_mode), ObjectId::parse(value)};
      entry.state.metadata = PathMetadata::shared({});
    } else if (word == "pristine") {
      entry.state.pristine = true;
    } else if (word == "metadata") {
      entry.state.metadata = PathMetadata::parse(value);
    } else {
      entry.state.kind = word == "top" ? NodeKind::folder : entry.state.kind;
      entry.state.ignored = word == "ignored";
      std::from_chars(value.data(), value.data() + value.size(), entry.state.mode, 8);
    }
  }
}

}  // namespace

Entry Entry::uncaptured(SkipReason reason, std::uint64_t fingerprint) {
  Entry entry{NodeState::skipped(reason)};
  boost::endian::store_big_u64(entry.id.bytes.data(), fingerprint);
  return entry;
}

std::uint64_t Entry::fingerprint() const {
  return is_uncaptured() ? boost::endian::load_big_u64(id.bytes.data()) : 0;
}

std::uint64_t Entry::link_group() const {
  return is_file() && id.is_of_image() && state.metadata ? state.metadata->inode : 0;
}

void TreeBuilder::add(const std::string& name, const Entry& entry) {
  const NodeState& state = entry.state;
  if (name == top_path) {
    add_to_note("top", digits_of(state.mode, 8), name);
  } else if (entry.is_uncaptured()) {
    add_to_note("uncaptured", boost::describe::enum_to_string(state.reason, ""), name);
    if (entry.fingerprint() != 0) {
      add_to_note("fingerprint", digits_of(entry.fingerprint(), 16), name);
    }
  } else if (!entry.is_absent()) {
    const bool is_of_image = entry.id.is_of_image();
    const std::string_view mode = is_of_image ? file_mode : git_mode_of(state);
    if (is_of_image) {
      add_to_note("image", entry.id.hex(), name);
    } else {
      add_to_git(stored_name(name, state.kind), mode, entry.id);
    }
    if (state.pristine) {
      add_to_note("pristine", "-", name);
    }
    if (state.ignored || state.mode != state_of(mode).mode) {
      add_to_note(state.ignored ? "ignored" : "mode", digits_of(state.mode, 8), name);
    }
    if (entry.chunked) {
      add_to_note("chunked", "-", name);
    }
  }
  if (state.metadata && (!entry.id.is_of_image() || *state.metadata != PathMetadata{})) {
    add_to_note("metadata", state.metadata->text(), name);
  }
}

void TreeBuilder::add_to_git(const std::string& name, std::string_view mode, const ObjectId& id) {
  rows_.emplace_back(
      mode == folder_mode ? name + '/' : name,
      std::string{mode}.append(1, ' ').append(name).append(1, '\0').append(id.raw()));
}

void TreeBuilder::add_to_note(std::string_view word, std::string_view value,
                              const std::string& name) {
  note_.append(word).append(1, ' ').append(value).append(1, ' ').append(name).append(1, '\0');
}

ObjectId TreeBuilder::write(Transaction& store) && {
  if (!note_.empty()) {
    add_to_git(std::string{mark}, file_mode, store.put(ObjectType::blob, note_));
  }
  std::ranges::sort(rows_);
  std::string content;
  for (const auto& [key, row] : rows_) {
    content += row;
  }
  return store.put(ObjectType::tree, content);
}

Listing read_listing(Transaction& store, const Entry& folder) {
  Listing listing;
  if (!folder.is_folder() || folder.id == ObjectId{}) {
    return listing;
  }
  std::string note;
  for_each_row(store, folder.id,
               [&](std::string_view mode, std::string_view name, const ObjectId& id) {
                 if (name == mark) {
                   note = store.get(id).content;
                 } else {
                   listing.emplace_hint(listing.end(), real_name(name), Entry{state_of(mode), id});
                 }
               });
  apply_note(note, listing);
  return listing;
}

ObjectId write_listing(Transaction& store, const Listing& listing) {
  TreeBuilder tree;
  for (const auto& [name, entry] : listing) {
    tree.add(name, entry);
  }
  return std::move(tree).write(store);
}

std::optional<ObjectId> note_of(Transaction& store, const ObjectId& tree) {
  std::optional<ObjectId> note;
  for_each_row(store, tree, [&](std::string_view, std::string_view name, const ObjectId& id) {
    note = name == mark ? id : note;
  });
  return note;
}

std::vector<ObjectId> read_chunk_list(Transaction& store, const ObjectId& id) {
  const std::string text = store.get(id).content;
  std::vector<ObjectId> chunks;
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<ObjectId> chunk = ObjectId::from_hex(take(rest, '\n'));
    if (!chunk) {
      throw malformed(id);
    }
    chunks.push_back(*chunk);
  }
  return chunks;
}

ObjectId write_chunk_list(Transaction& store, const std::vector<ObjectId>& chunks) {
  std::string text;
  for (const ObjectId& chunk : chunks) {
    text.append(chunk.hex()) += '\n';
  }
  return store.put(ObjectType::blob, text);
}

bool has_all_chunks(Transaction& store, const Entry& file) {
  return std::ranges::all_of(read_chunk_list(store, file.id),
                             [&](const ObjectId& chunk) { return store.has_chunk(chunk); });
}

std::int64_t size_of(const std::vector<ObjectId>& chunks) {
  std::size_t size = 0;
  for (const ObjectId& chunk : chunks) {
    size += wire::size_of_chunk(chunk.bytes);
  }
  return static_cast<std::int64_t>(size);
}

std::optional<std::string> read_content(Transaction& store, const Entry& entry, std::int64_t most) {
  if (!entry.state.has_content()) {
    return {};
  }
  if (!entry.chunked) {
    std::string bytes = store.get(entry.id).content;
    return std::ssize(bytes) <= most ? std::optional{std::move(bytes)} : std::nullopt;
  }
  const std::vector<ObjectId> chunks = read_chunk_list(store, entry.id);
  if (size_of(chunks) > most || !has_all_chunks(store, entry)) {
    return {};
  }
  std::string bytes;
  for (const ObjectId& chunk : chunks) {
    bytes += store.get_chunk(chunk);
  }
  return bytes;
}

void fetch_image_files(Transaction& store, const std::unordered_map<std::string, Entry>& files) {
  std::vector<ImageFile> wanted;
  for (const auto& [path, entry] : files) {
    if (entry.id.is_of_image()) {
      wanted.push_back({path, entry.id});
    }
  }
  if (!wanted.empty() && store.fetch_from_image) {
    store.fetch_from_image(wanted);
  }
}

Entry write_content(Transaction& store, std::string_view bytes, std::uint16_t mode) {
  return {{.kind = NodeKind::file, .mode = mode}, store.put(ObjectType::blob, bytes)};
}

}  // namespace envhost::checkpoint
