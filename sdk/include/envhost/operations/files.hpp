// The contents of one file. A path in a result is relative to the working directory when it lies
// beneath it, and absolute otherwise, so it can always be passed back.
#pragma once

#include <envhost/limits.hpp>
#include <envhost/operation.hpp>
#include <envhost/operations/encoding.hpp>

namespace envhost {

struct PathArgument {
  std::string path;
  void fields(auto& field) {
    field.required("path", path, "Absolute, or relative to the working directory.");
  }
};

struct PathResult {
  std::string path;
  void fields(auto& field) { field.required("path", path); }
};

inline constexpr const char* about_charset =
    "For text that is not UTF-8 and has no byte-order mark: a name that iconv knows, like "
    "windows-1252 or CP932.";

struct ReadFile : PathArgument {
  static constexpr About about{
      .name = "read_file",
      .summary =
          "Read a file, or some of its lines. A long file comes in pages: while hasMore is true, "
          "go on with lineOffset set to nextLineOffset or, where that is missing, with byteOffset "
          "set to nextByteOffset. To find something in many files, use search_files first.",
      .effect = Effect::none,
      .takes_user = true,
      .gives_bytes = true,
      .touches_files = true};

  Encoding encoding = Encoding::text;
  std::int64_t line_offset = 0;
  std::optional<std::int64_t> line_count;
  std::int64_t byte_offset = 0;
  std::optional<std::int64_t> max_bytes;
  bool raw = false;
  std::optional<std::string> charset{};

  void fields(auto& field) {
    PathArgument::fields(field);
    field.optional("encoding", encoding, "base64 gives the exact bytes.");
    field.optional("lineOffset", line_offset, "Lines to skip: 0 starts at the first line.");
    field.optional("lineCount", line_count, "The most lines to return.", {.min = 1});
    field.optional("byteOffset", byte_offset, "Bytes to skip, before any lineOffset.");
    field.optional("maxBytes", max_bytes, "The most bytes to return.",
                   {.min = 1, .max = limits::read_bytes});
    field.optional("raw", raw, "Send the exact bytes as a stream of any size, not in the result.",
                   {.operator_only = true});
    field.optional("charset", charset, about_charset);
  }

  [[nodiscard]] std::int64_t page_bytes(const Context& context) const {
    if (raw) {
      return max_bytes.value_or(max_json_integer);
    }
    const bool text = encoding == Encoding::text;
    return max_bytes.value_or(
        context.output_limit.value_or(text ? limits::default_output_bytes : limits::read_bytes));
  }

  struct Result : PathResult {
    std::int64_t size = 0;
    std::string content;
    bool has_more = false;
    bool lossy = false;
    std::optional<std::int64_t> next_line_offset;
    std::optional<std::int64_t> next_byte_offset;
    std::optional<std::int64_t> extracted_text_length;
    std::optional<std::string> note{};

    void fields(auto& field) {
      PathResult::fields(field);
      field.required("size", size, "Of the whole file, in bytes.");
      field.required("content", content);
      field.required("hasMore", has_more, "The file goes on after this page.");
      field.required("lossy", lossy, "Bytes that are not UTF-8 were replaced.");
      field.optional("nextLineOffset", next_line_offset, "The next page, if it starts a line.");
      field.optional("nextByteOffset", next_byte_offset, "The next page, with no lineOffset.");
      field.optional("extractedTextLength", extracted_text_length,
                     "For a PDF, the characters in all of its text.");
      field.optional("note", note,
                     "The file's encoding if it has a mark, or how to read it right.");
    }
  };
};

enum class WriteMode : std::uint8_t { overwrite, append, create };
BOOST_DESCRIBE_ENUM(WriteMode, overwrite, append, create)

// Streamed input is appended to `content`.
struct WriteFile : PathArgument {
  static constexpr About about{
      .name = "write_file",
      .summary =
          "Write a whole file, making its folders if needed. A write that fails leaves the old "
          "file as it was. To change part of a file, use edit_file.",
      .takes_user = true,
      .takes_bytes = true,
      .touches_files = true};

  std::string content;
  Encoding encoding = Encoding::text;
  WriteMode mode = WriteMode::overwrite;
  std::optional<StringMap> attributes;
  std::optional<std::string> charset{};

  void fields(auto& field) {
    PathArgument::fields(field);
    field.required("content", content, "Written exactly; no line break is added.");
    field.optional("encoding", encoding, "Of content.");
    field.optional("mode", mode, "create fails if the file exists.");
    field.optional("attributes", attributes,
                   "Its user.* extended attributes from now on, without that prefix.",
                   {.operator_only = true});
    field.optional("charset", charset, about_charset);
  }

  struct Result : PathResult {
    std::int64_t size = 0;

    void fields(auto& field) {
      PathResult::fields(field);
      field.required("size", size, "Bytes written.");
    }
  };
};

struct Edit {
  std::string search;
  std::string replace;
  bool replace_all = false;

  void fields(auto& field) {
    field.required("search", search);
    field.required("replace", replace);
    field.optional("replaceAll", replace_all);
  }
};

// Stands for a line that is too long to show beside a match or an edit. A part of such a line would
// get past a middleware that masks text.
inline constexpr std::string_view long_line_note = "[... a long line, left out ...]";

struct LineRange {
  std::int64_t line = 0;
  std::string text;

  void fields(auto& field) {
    field.required("line", line, "The number of the first, from 1.");
    field.required("text", text);
  }
};

struct EditFile : PathArgument {
  static constexpr About about{
      .name = "edit_file",
      .summary =
          "Replace exact text in a file. search must match once, indentation included, so add "
          "nearby lines until it is unique, or set replaceAll. Both texts are literal. The file "
          "keeps its line endings, encoding and permissions.",
      .takes_user = true,
      .touches_files = true};

  std::string search;
  std::string replace;
  bool replace_all = false;
  std::optional<std::vector<Edit>> edits{};
  std::optional<std::string> charset{};

  void fields(auto& field) {
    PathArgument::fields(field);
    field.optional("search", search, "The text to find. Give this and replace, or edits.");
    // A forgotten replacement must not delete the text.
    if (search.empty()) {
      field.optional("replace", replace, "What to put there; empty deletes it.");
    } else {
      field.required("replace", replace);
    }
    field.optional("replaceAll", replace_all, "Replace every match.");
    field.optional("edits", edits,
                   "Several of search, replace and replaceAll, made in order: all or none.");
    field.optional("charset", charset, about_charset);
  }

  struct Result : PathResult {
    std::int64_t replacements = 0;
    std::vector<LineRange> lines{};

    void fields(auto& field) {
      PathResult::fields(field);
      field.required("replacements", replacements);
      field.optional("lines", lines, "The first changed lines as they now are, and those beside.");
    }
  };
};

struct ApplyPatch {
  static constexpr About about{
      .name = "apply_patch",
      .summary =
          "Add, change, move and delete text files by a unified diff, or a patch that starts with "
          "*** Begin Patch. All files change, or none. Each keeps its line endings and encoding.",
      .takes_user = true,
      .touches_files = true};

  std::string patch;
  std::optional<std::string> charset{};

  void fields(auto& field) {
    field.required("patch", patch, "Its paths start at the working directory.");
    field.optional("charset", charset, about_charset);
  }

  struct Result {
    std::vector<std::string> added;
    std::vector<std::string> modified;
    std::vector<std::string> deleted;

    void fields(auto& field) {
      field.required("added", added);
      field.required("modified", modified);
      field.required("deleted", deleted, "A file that was moved is deleted and added.");
    }
  };
};

}  // namespace envhost
