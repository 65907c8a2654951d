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

  void fields(auto& field) {
    PathArgument::fields(field);
    field.required("content", content, "Written exactly; no line break is added.");
    field.optional("encoding", encoding, "Of content.");
    field.optional("mode", mode, "create fails if the file exists.");
    field.optional("attributes", attributes,
                   "Its user.* extended attributes from now on, without that prefix.",
                   {.operator_only = true});
  }

  struct Result : PathResult {
    std::int64_t size = 0;

    void fields(auto& field) {
      PathResult::fields(field);
      field.required("size", size, "Bytes written.");
    }
  };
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

  void fields(auto& field) {
    PathArgument::fields(field);
    field.required("search", search, "The text to find.");
    field.required("replace", replace, "What to put there; empty deletes it.");
    field.optional("replaceAll", replace_all, "Replace every match.");
  }

  struct Result : PathResult {
    std::int64_t replacements = 0;

    void fields(auto& field) {
      PathResult::fields(field);
      field.required("replacements", replacements);
    }
  };
};

}  // namespace envhost
