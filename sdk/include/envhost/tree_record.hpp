// The byte streams of the snapshot operations: a sequence of records, each about one path.
#pragma once

#include <boost/describe/enum.hpp>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <envhost/call.hpp>
#include <envhost/limits.hpp>
#include <functional>

namespace envhost {

inline constexpr std::size_t max_snapshot_depth = 256;
inline constexpr std::int64_t max_snapshot_file = 1024 * limits::mib;

// These numbers and the reasons' names are stored in checkpoints: add, but never change.
enum class NodeKind : std::uint8_t { absent, file, link, folder, uncaptured };
enum class SkipReason : std::uint8_t {
  git,
  too_large,
  ignored,
  excluded,
  unreadable,
  special,
  too_deep
};
BOOST_DESCRIBE_ENUM(SkipReason, git, too_large, ignored, excluded, unreadable, special, too_deep)

// All about a path but its contents.
struct NodeState {
  NodeKind kind = NodeKind::absent;
  SkipReason reason{};  // of an uncaptured one
  bool ignored = false;
  std::uint16_t mode = 0;

  static NodeState skipped(SkipReason reason) { return {NodeKind::uncaptured, reason}; }
  [[nodiscard]] bool has_content() const {
    return kind == NodeKind::file || kind == NodeKind::link;
  }
  [[nodiscard]] bool is_captured() const { return has_content() || kind == NodeKind::folder; }
  bool operator==(const NodeState&) const = default;
};

struct TreeRecord {
  std::string path;  // from the workspace; any bytes
  NodeState state{};
  // Differs whenever a file's contents may. 0 vouches for nothing.
  std::uint64_t stamp = 0;
  std::uint64_t size = 0;
  std::optional<std::string> content{};  // a file's bytes or a link's target
};

struct TreeRecordHeader {
  std::uint8_t kind;
  std::uint8_t reason;
  std::uint8_t ignored;
  std::uint8_t has_content;
  boost::endian::little_uint16_buf_t mode;
  boost::endian::little_uint32_buf_t path_size;
  boost::endian::little_uint64_buf_t stamp;
  boost::endian::little_uint64_buf_t size;
};

// Appends the header, the path and any content.
inline void encode(const TreeRecord& record, std::string& bytes) {
  TreeRecordHeader header{static_cast<std::uint8_t>(record.state.kind),
                          static_cast<std::uint8_t>(record.state.reason), record.state.ignored,
                          record.content.has_value()};
  header.mode = record.state.mode;
  header.path_size = static_cast<std::uint32_t>(record.path.size());
  header.stamp = record.stamp;
  header.size = record.content ? record.content->size() : record.size;
  bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(record.path);
  if (record.content) {
    bytes += *record.content;
  }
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

// Cuts a stream into records, and refuses any that could lead out of the workspace or into a .git.
class TreeRecordReader final : public Sink {
 public:
  explicit TreeRecordReader(std::function<void(TreeRecord&&)> take,
                            std::int64_t largest_content = max_snapshot_file)
      : take_{std::move(take)}, largest_content_{static_cast<std::uint64_t>(largest_content)} {}

  void write(Channel channel, std::string_view bytes) override {
    while (channel == Channel::data && fill(header_bytes_, sizeof(TreeRecordHeader), bytes)) {
      const TreeRecordHeader header = checked_header();
      const std::size_t content_size = header.has_content != 0 ? header.size.value() : 0;
      if (!fill(path_, header.path_size.value(), bytes) || !fill(content_, content_size, bytes)) {
        return;
      }
      header_bytes_.clear();
      TreeRecord record{.path = std::exchange(path_, {}),
                        .state = {NodeKind{header.kind}, SkipReason{header.reason},
                                  header.ignored != 0, header.mode.value()},
                        .stamp = header.stamp.value(),
                        .size = header.size.value()};
      if (header.has_content != 0) {
        record.content = std::exchange(content_, {});
      }
      check_path(record);
      take_(std::move(record));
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
    part.reserve(size);
    const std::size_t count = std::min(bytes.size(), size - part.size());
    part += bytes.substr(0, count);
    bytes.remove_prefix(count);
    return part.size() == size;
  }

  [[nodiscard]] TreeRecordHeader checked_header() const {
    TreeRecordHeader header{};
    std::memcpy(&header, header_bytes_.data(), sizeof header);
    check(NodeKind{header.kind} <= NodeKind::uncaptured &&
          SkipReason{header.reason} <= SkipReason::too_deep && header.mode.value() <= 07777 &&
          header.path_size.value() <= 1024 * (max_snapshot_depth + 1) &&
          header.size.value() <= std::max<std::uint64_t>(largest_content_, 4096));
    return header;
  }

  static void check_path(const TreeRecord& record) {
    std::size_t depth = 0;
    for_each_name(record.path, [&](std::string_view name, bool is_last) {
      check(!name.empty() && name != "." && name != ".." && depth++ <= max_snapshot_depth &&
            name.find('\0') == std::string_view::npos &&
            (name != ".git" || (is_last && !record.state.is_captured())));
    });
  }

  static void check(bool holds) {
    if (!holds) {
      throw Error{Code::internal, "a stream of workspace records is malformed"};
    }
  }

  std::function<void(TreeRecord&&)> take_;
  std::uint64_t largest_content_;
  std::string header_bytes_;
  std::string path_;
  std::string content_;
};

}  // namespace envhost
