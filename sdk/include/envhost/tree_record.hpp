// The byte streams of the snapshot operations: a sequence of records, each about one path or one
// chunk of a large file.
#pragma once

#include <boost/describe/enum.hpp>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <envhost/call.hpp>
#include <envhost/limits.hpp>
#include <envhost/path_metadata.hpp>
#include <functional>

namespace envhost {

inline constexpr std::size_t max_snapshot_depth = 256;
inline constexpr std::int64_t max_snapshot_file = limits::mib * limits::mib;
// A larger file is sent and stored in chunks.
inline constexpr std::int64_t max_whole_file = 4 * limits::mib;

// The path of the record that gives the mode of the workspace's own folder.
inline constexpr std::string_view top_path = ".";
// A linked worktree keeps its HEAD and index outside the workspace. Records show that folder under
// this name, with one more file in it, which lists the branches and stashes as packed-refs would.
inline constexpr std::string_view worktree_folder = ".git~worktree";
inline constexpr std::string_view worktree_branch_file = "envhost-branch";
// When that file is written, only the lines before this one count. Each sets a ref, or names an
// object without which the write must fail.
inline constexpr std::string_view end_of_orders = "#end\n";
inline constexpr std::string_view needed_object_prefix = "#needs ";

// Where checkpoints cover a whole machine, records show its root folder under this name, without
// the workspace. People see those paths as absolute ones.
inline constexpr std::string_view machine_folder = ".envhost~machine";
// The stamp of a file that is as its image has it. Every other stamp is odd, or 0.
inline constexpr std::uint64_t image_stamp = 2;

inline bool is_in_machine(std::string_view path) {
  return path.starts_with(machine_folder) &&
         (path.size() == machine_folder.size() || path[machine_folder.size()] == '/');
}

// These two turn a record's path into the one that people see, and back.
inline std::string shown_path(std::string_view path) {
  return path == machine_folder
             ? "/"
             : std::string{path.substr(is_in_machine(path) ? machine_folder.size() : 0)};
}

inline std::string stored_path(std::string_view path) {
  return std::string{path.starts_with('/') ? machine_folder : ""}.append(path == "/" ? "" : path);
}

// The reasons' names are stored in checkpoints: add, but never change. Only checkpoints of the
// store's format 1 have `git` and `ignored`.
enum class NodeKind : std::uint8_t { absent, file, link, folder, uncaptured };
enum class SkipReason : std::uint8_t {
  git,
  too_large,
  ignored,
  excluded,
  unreadable,
  special,
  too_deep,
  cache,
  mount,
  no_room,
  in_use
};
BOOST_DESCRIBE_ENUM(SkipReason, git, too_large, ignored, excluded, unreadable, special, too_deep,
                    cache, mount, no_room, in_use)

// All about a path but its contents.
struct NodeState {
  NodeKind kind = NodeKind::absent;
  SkipReason reason{};   // of an uncaptured path
  bool ignored = false;  // git ignores it, and so all beneath it, but not the folder above it
  std::uint16_t mode = 0;
  bool pristine = false;  // all beneath this folder is as the image has it, and gets no records
  std::shared_ptr<const PathMetadata> metadata{};

  static NodeState skipped(SkipReason reason) { return {NodeKind::uncaptured, reason}; }
  [[nodiscard]] bool has_content() const {
    return kind == NodeKind::file || kind == NodeKind::link;
  }
  [[nodiscard]] bool is_captured() const { return has_content() || kind == NodeKind::folder; }
  // Whether the mode is the same, and the owner, links and attributes if both states know them.
  [[nodiscard]] bool has_rights_of(const NodeState& other) const {
    return mode == other.mode &&
           (!metadata || !other.metadata || metadata->is_like(*other.metadata));
  }
  void take_rights_of(const NodeState& other) {
    mode = other.mode;
    metadata = other.metadata;
  }
  bool operator==(const NodeState& other) const {
    return kind == other.kind && reason == other.reason && ignored == other.ignored &&
           mode == other.mode && pristine == other.pristine &&
           (metadata && other.metadata ? *metadata == *other.metadata : metadata == other.metadata);
  }
};

// What a record says about contents.
enum class Payload : std::uint8_t {
  none,
  whole,       // `content` is the file's bytes or the link's target
  unchanged,   // the contents stay, and with `size` 1 the path gets the carried metadata
  as_written,  // the contents are those that apply_to_workspace last put there
  moved,       // the path is renamed from the path in `content`, or with `size` 1 is linked to it
  recursive,   // the path is deleted with all that is in it
  chunked,     // chunks follow, and then a record of the same path with `end`
  end,
  // These three have no path.
  chunk,  // `content` is the next chunk
  zeros,  // the next chunk is `size` zero bytes
  known,  // the next chunk is number `size` of those that the request listed
};

struct TreeRecord {
  std::string path;  // from the workspace; any bytes
  NodeState state{};
  Payload payload = Payload::none;
  std::string content{};
  std::uint64_t size = 0;
  // Differs whenever a file's contents may. 0 vouches for nothing.
  std::uint64_t stamp = 0;
  // Survives a rename, and changes with most writes. It stands in for contents that are not stored.
  std::uint64_t fingerprint = 0;
};

struct TreeRecordHeader {
  std::uint8_t kind;
  std::uint8_t reason;
  std::uint8_t flags;  // 1 is ignored, and 2 pristine
  std::uint8_t payload;
  boost::endian::little_uint16_buf_t mode;
  boost::endian::little_uint32_buf_t path_size;
  boost::endian::little_uint32_buf_t content_size;
  boost::endian::little_uint64_buf_t size;
  boost::endian::little_uint64_buf_t stamp;
  boost::endian::little_uint64_buf_t fingerprint;
};

// Appends the header and the path, which a zero byte and the metadata may follow, after which
// `content_size` bytes of content must follow.
inline void encode_head(const TreeRecord& record, std::size_t content_size, std::string& bytes) {
  const NodeState& state = record.state;
  const std::string metadata = state.metadata ? '\0' + state.metadata->text() : "";
  TreeRecordHeader header{
      static_cast<std::uint8_t>(state.kind), static_cast<std::uint8_t>(state.reason),
      static_cast<std::uint8_t>((state.ignored ? 1 : 0) + (state.pristine ? 2 : 0)),
      static_cast<std::uint8_t>(record.payload)};
  header.mode = record.state.mode;
  header.path_size = static_cast<std::uint32_t>(record.path.size() + metadata.size());
  header.content_size = static_cast<std::uint32_t>(content_size);
  header.size = record.size;
  header.stamp = record.stamp;
  header.fingerprint = record.fingerprint;
  bytes.append(reinterpret_cast<const char*>(&header), sizeof header)
      .append(record.path)
      .append(metadata);
}

inline void encode(const TreeRecord& record, std::string& bytes) {
  encode_head(record, record.content.size(), bytes);
  bytes += record.content;
}

// Calls `visit` with each name in a path, and whether it is the last.
template <class Visit>
void for_each_name(std::string_view path, const Visit& visit) {
  for (std::size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
    visit(path.substr(0, slash), false);
    path.remove_prefix(slash + 1);
  }
  visit(path, true);
}

inline std::string last_name(std::string_view path) {
  return std::string{path.substr(path.rfind('/') + 1)};
}

// Whether the path is, or lies in, a folder in which git keeps its own state.
inline bool is_in_git(std::string_view path) {
  bool found = false;
  for_each_name(path, [&](std::string_view name, bool /*is_last*/) {
    found = found || name == ".git" || name == worktree_folder;
  });
  return found;
}

// Cuts a stream into records, and refuses any that could lead out of the workspace. The receiver
// may move from a record. If it does not, the next record reuses the memory.
class TreeRecordReader final : public Sink {
 public:
  explicit TreeRecordReader(std::function<void(TreeRecord&)> take) : take_{std::move(take)} {}

  void write(Channel channel, std::string_view bytes) override {
    while (channel == Channel::data && fill(header_bytes_, sizeof(TreeRecordHeader), bytes)) {
      const TreeRecordHeader header = checked_header();
      if (!fill(record_.path, header.path_size.value(), bytes) ||
          !fill(record_.content, header.content_size.value(), bytes)) {
        return;
      }
      header_bytes_.clear();
      record_.state = {NodeKind{header.kind}, SkipReason{header.reason}, (header.flags & 1U) != 0,
                       header.mode.value(), (header.flags & 2U) != 0};
      if (const std::size_t end = record_.path.find('\0'); end != std::string::npos) {
        record_.state.metadata =
            PathMetadata::parse(std::string_view{record_.path}.substr(end + 1));
        check(record_.state.metadata != nullptr);
        record_.path.resize(end);
      }
      record_.payload = Payload{header.payload};
      record_.size = header.size.value();
      record_.stamp = header.stamp.value();
      record_.fingerprint = header.fingerprint.value();
      check_paths();
      take_(record_);
      record_.path.clear();
      record_.content.clear();
    }
  }

  void read_all(Source& source) {
    std::array<char, 65536> buffer;
    while (const std::size_t count = source.read(buffer)) {
      write(Channel::data, {buffer.data(), count});
    }
    finish();
  }

  void finish() const { check(header_bytes_.empty()); }

 private:
  static bool fill(std::string& part, std::size_t size, std::string_view& bytes) {
    // The size was only announced, so little is set aside on the strength of it.
    part.reserve(std::min(size, std::size_t{1} << 20));
    const std::size_t count = std::min(bytes.size(), size - part.size());
    part += bytes.substr(0, count);
    bytes.remove_prefix(count);
    return part.size() == size;
  }

  [[nodiscard]] TreeRecordHeader checked_header() const {
    TreeRecordHeader header{};
    std::memcpy(&header, header_bytes_.data(), sizeof header);
    check(NodeKind{header.kind} <= NodeKind::uncaptured &&
          SkipReason{header.reason} <= SkipReason::in_use &&
          Payload{header.payload} <= Payload::known && header.mode.value() <= 07777 &&
          header.path_size.value() <=
              (1024 * (max_snapshot_depth + 1)) + (2 * PathMetadata::most_attribute_bytes) &&
          header.content_size.value() <= max_whole_file &&
          header.size.value() <= max_snapshot_file);
    return header;
  }

  void check_paths() const {
    if (record_.payload >= Payload::chunk) {
      check(record_.path.empty());
    } else if (record_.path == top_path) {
      check(record_.state.kind == NodeKind::folder && record_.payload != Payload::moved);
    } else {
      check_path(record_.path);
    }
    if (record_.payload == Payload::moved) {
      check_path(record_.content);
    }
  }

  static void check_path(std::string_view path) {
    std::size_t depth = 0;
    for_each_name(path, [&](std::string_view name, bool /*is_last*/) {
      check(!name.empty() && name != "." && name != ".." && depth++ <= max_snapshot_depth &&
            name.find('\0') == std::string_view::npos);
    });
  }

  static void check(bool holds) {
    if (!holds) {
      throw Error{Code::internal, "a stream of workspace records is malformed"};
    }
  }

  std::function<void(TreeRecord&)> take_;
  std::string header_bytes_;
  TreeRecord record_;
};

}  // namespace envhost
