// Files as entries of folders.
#pragma once

#include <envhost/operations/files.hpp>

namespace envhost {

enum class EntryType : std::uint8_t { file, directory, symlink, other };
BOOST_DESCRIBE_ENUM(EntryType, file, directory, symlink, other)

struct FileEntry {
  std::string name;
  std::string path;
  EntryType type = EntryType::file;
  std::int64_t size = 0;
  std::string modified;
  std::optional<std::string> mode;
  std::optional<std::string> target;
  std::optional<std::string> owner;
  std::optional<std::string> group;
  std::optional<EntryType> target_type;
  std::optional<StringMap> attributes;

  void fields(auto& field) {
    field.required("name", name);
    field.required("path", path);
    field.required("type", type);
    field.required("size", size, "In bytes.");
    field.required("modified", modified, "RFC 3339.");
    field.optional("mode", mode, "Permissions in octal, like 0644.");
    field.optional("target", target, "Where a symlink points.");
    field.optional("owner", owner, "This and the rest come with details.");
    field.optional("group", group);
    field.optional("targetType", target_type,
                   "Of what a symlink leads to, if that can be reached.");
    field.optional("attributes", attributes,
                   "Its user.* extended attributes, without that prefix.");
  }
};

inline constexpr const char* about_details = "Also the mode, owner, group and attributes.";

// How a long list is cut into pages.
struct ListPage {
  std::int64_t offset = 0;
  std::int64_t limit = 10'000;

  void fields(auto& field) {
    field.optional("offset", offset, "Results to skip, to go on after hasMore.");
    field.optional("limit", limit, "The most results to return.", {.min = 1, .max = 1'000'000});
  }
};

struct ListFiles : ListPage {
  static constexpr About about{
      .name = "list_files",
      .summary =
          "List a folder, in name order. In a large tree, find_files gives shorter answers and "
          "skips ignored files.",
      .effect = Effect::none,
      .takes_user = true,
      .touches_files = true};

  std::string path = ".";
  bool recursive = false;
  bool include_hidden = false;
  std::optional<std::int64_t> depth;
  bool details = false;

  void fields(auto& field) {
    field.optional("path", path, "The folder.");
    field.optional("recursive", recursive, "Also what lies deeper. Links are not followed.");
    field.optional("includeHidden", include_hidden, "Also names that start with a dot.");
    field.optional("depth", depth,
                   "With recursive, the most levels; 1 is the folder's own entries.", {.min = 1});
    field.optional("details", details, about_details, {.operator_only = true});
    ListPage::fields(field);
  }

  struct Result {
    std::vector<FileEntry> entries;
    bool has_more = false;

    void fields(auto& field) {
      field.required("entries", entries);
      field.required("hasMore", has_more);
    }
  };
};

struct StatFile : PathArgument {
  static constexpr About about{
      .name = "stat_file",
      .summary = "Tell the type, size, time and permissions of a file, folder or link.",
      .effect = Effect::none,
      .takes_user = true,
      .touches_files = true};

  bool details = false;

  void fields(auto& field) {
    PathArgument::fields(field);
    field.optional("details", details, about_details, {.operator_only = true});
  }

  using Result = FileEntry;
};

struct DeleteFile : PathArgument {
  static constexpr About about{
      .name = "delete_file",
      .summary = "Delete a file, a link (not its target), or a folder with all that is in it.",
      .takes_user = true,
      .touches_files = true};
  using Result = PathResult;
};

struct MoveFile : PathArgument {
  static constexpr About about{
      .name = "move_file",
      .summary = "Move or rename a file, link or folder, making the destination's folders.",
      .takes_user = true,
      .touches_files = true};

  std::string destination;
  bool overwrite = false;

  void fields(auto& field) {
    PathArgument::fields(field);
    field.required("destination", destination, "Its whole new path, name included.");
    field.optional("overwrite", overwrite, "Replace a file that is already there.");
  }

  using Result = PathResult;
};

struct MakeDirectory : PathArgument {
  static constexpr About about{.name = "make_directory",
                               .summary = "Make a folder.",
                               .destructive = false,
                               .takes_user = true,
                               .touches_files = true};

  bool parents = false;
  bool exist_ok = false;

  void fields(auto& field) {
    PathArgument::fields(field);
    field.optional("parents", parents, "Also make missing folders above it.");
    field.optional("existOk", exist_ok, "Succeed if the folder is already there.");
  }

  using Result = PathResult;
};

struct ChangeDirectory : PathArgument {
  static constexpr About about{
      .name = "change_directory",
      .summary =
          "Set the working directory, where later commands and relative paths start. Returns its "
          "absolute path. For one command, its cwd argument is simpler.",
      .effect = Effect::environment,
      .destructive = false,
      .takes_user = true};
  using Result = PathResult;
};

}  // namespace envhost
