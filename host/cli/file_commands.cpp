// envhost read, write, edit, ls and rm
#include <envhost/operations/folders.hpp>
#include <envhost/streams.hpp>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/core/printable.hpp"

namespace envhost::host::cli {
namespace {

void charset_option(Options& options, std::optional<std::string>& charset) {
  options.text("--charset", "NAME", charset, "The file's encoding, if it is not UTF-8");
}

void check_is_utf8(std::string_view text) {
  if (!utf8::is_valid(text)) {
    throw Error{Code::invalid_argument,
                "give the text in UTF-8; --charset names the encoding of the file"};
  }
}

class Read final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"read",
            "Print a file's exact bytes, or a PDF's text",
            "PATH",
            1,
            1,
            "  envhost read src/main.c --offset 100 --lines 20\n"
            "  envhost read --raw paper.pdf > copy.pdf"};
  }

  void declare(Options& options) override {
    count_option(options, "--offset", request_.line_offset, "Lines to skip");
    count_option(options, "--lines", request_.line_count, "The most lines to print");
    options.flag("--raw", exact_, "The exact bytes, even of a PDF");
    charset_option(options, request_.charset);
  }

  int run(Invocation& invocation, const Words& words) override {
    request_.path = words[0];
    if (invocation.globals().json) {
      request_.encoding = exact_ ? Encoding::base64 : Encoding::text;
      print_json(invocation.call(ReadFile::about.name, to_object(request_)).object());
    } else if (request_.charset && !exact_) {
      print_text(read_whole_text(invocation));
    } else if (exact_ || !is_pdf(invocation) || !print_extracted_text(invocation)) {
      StandardStreams output;
      request_.raw = true;
      invocation.call(request_, {.output = &output});
    }
    return 0;
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& /*words*/) const override {
    return code == Code::is_directory ? "`envhost ls` lists a folder" : "";
  }

 private:
  bool is_pdf(Invocation& invocation) const {
    ReadFile start{{request_.path}};
    start.encoding = Encoding::base64;
    start.max_bytes = 5;
    return invocation.call(start).content == "JVBERi0=";  // %PDF-
  }

  ReadFile::Result read_whole_text(Invocation& invocation) const {
    ReadFile whole = request_;
    whole.max_bytes = limits::read_bytes;
    return invocation.call(whole);
  }

  static void print_text(const ReadFile::Result& result) {
    print(::isatty(STDOUT_FILENO) != 0 ? printable(result.content, "\r\n\t\f") : result.content);
  }

  // False if no layer of this pipeline extracts text.
  bool print_extracted_text(Invocation& invocation) const {
    const ReadFile::Result result = read_whole_text(invocation);
    if (result.extracted_text_length) {
      print_text(result);
    }
    return result.extracted_text_length.has_value();
  }

  ReadFile request_;
  bool exact_ = false;
};

class Write final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"write",
            "Write TEXT, or else stdin, to a file",
            "PATH [TEXT]",
            1,
            2,
            "  envhost write notes.txt 'no line break is added'\n"
            "  envhost write --create assets/logo.png < logo.png"};
  }

  void declare(Options& options) override {
    options.flag("--append", append_, "Add to the end of the file");
    options.flag("--create", create_, "Fail if the file exists");
    options.flag("--force", force_, "Replace it even if undo could not bring it back");
    charset_option(options, charset_);
  }

  int run(Invocation& invocation, const Words& words) override {
    if (append_ && create_) {
      throw Error{Code::invalid_argument, "give --append or --create, not both"};
    }
    WriteFile request{{words[0]}};
    if (append_ || create_) {
      request.mode = append_ ? WriteMode::append : WriteMode::create;
    }
    BytesSource text{words.all.back()};
    StandardInput standard_input;
    Source* input = words.size() == 2 ? static_cast<Source*>(&text) : &standard_input;
    request.charset = charset_;
    // Text takes the file's encoding, while a stream is written exactly.
    if (charset_ || (append_ && words.size() == 2 && utf8::is_valid(words[1]))) {
      request.content =
          words.size() == 2 ? words[1] : read_all(STDIN_FILENO, limits::message_bytes);
      check_is_utf8(request.content);
      input = nullptr;
    }
    invocation.show(
        request, {.input = input},
        [](const WriteFile::Result& result) {
          return "wrote " + counted(result.size, "byte") + " to " + result.path;
        },
        force_);
    return 0;
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& /*words*/) const override {
    return code == Code::conflict ? "--force goes ahead" : "";
  }

 private:
  std::optional<std::string> charset_;
  bool force_ = false;
  bool append_ = false;
  bool create_ = false;
};

class Edit final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"edit",
            "Replace exact text in a file",
            "PATH SEARCH REPLACE",
            3,
            3,
            "  envhost edit setup.py 'version = 1' 'version = 2'\n"
            "  envhost edit --all Makefile -- -O2 -O3"};
  }

  void declare(Options& options) override {
    options.flag("--all", request_.replace_all, "Replace every match; otherwise there must be one");
    charset_option(options, request_.charset);
  }

  int run(Invocation& invocation, const Words& words) override {
    request_.path = words[0];
    request_.search = words[1];
    request_.replace = words[2];
    check_is_utf8(words[1] + words[2]);
    invocation.show(request_, {}, [](const EditFile::Result& result) {
      return "made " + counted(result.replacements, "replacement") + " in " + result.path;
    });
    return 0;
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& /*words*/) const override {
    return code == Code::ambiguous_match ? "--all replaces every match" : "";
  }

 private:
  EditFile request_;
};

class List final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"ls", "List a folder", "[PATH]", 0, 1, "  envhost ls\n  envhost ls -Rl src"};
  }

  void declare(Options& options) override {
    options.flag("-R,--recursive", request_.recursive, "Also what lies deeper");
    options.flag("-a,--all", request_.include_hidden, "Also names that start with a dot");
    options.flag("-l,--long", detailed_, "Also the size and time");
  }

  int run(Invocation& invocation, const Words& words) override {
    request_.path = words.size() == 1 ? words[0] : ".";
    ListFiles::Result all;
    for (bool more = true; more; request_.offset = std::ssize(all.entries)) {
      auto page = invocation.call(request_);
      more = page.has_more && !page.entries.empty();
      std::ranges::move(page.entries, std::back_inserter(all.entries));
    }
    if (invocation.globals().json) {
      print_json(to_object(all));
      return 0;
    }
    std::vector<std::vector<std::string>> rows;
    rows.reserve(all.entries.size());
    for (const FileEntry& entry : all.entries) {
      rows.push_back(row_of(entry));
    }
    print_table(rows);
    return 0;
  }

 private:
  [[nodiscard]] std::vector<std::string> row_of(const FileEntry& entry) const {
    const std::string name = entry.path + (entry.type == EntryType::directory ? "/" : "");
    if (!detailed_) {
      return {name};
    }
    return {std::to_string(entry.size), entry.modified,
            entry.target ? name + " -> " + *entry.target : name};
  }

  ListFiles request_;
  bool detailed_ = false;
};

class Remove final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"rm",       "Delete files, links or whole folders", "PATH...", 1,
            any_number, "  envhost rm build notes.txt"};
  }

  void declare(Options& options) override {
    options.flag("--force", force_, "Delete them even if undo could not bring them back");
  }

  int run(Invocation& invocation, const Words& words) override {
    for (const std::string& path : words.all) {
      invocation.show(
          DeleteFile{{path}}, {}, [](const PathResult& result) { return "deleted " + result.path; },
          force_);
    }
    return 0;
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& /*words*/) const override {
    return code == Code::conflict ? "--force goes ahead" : "";
  }

 private:
  bool force_ = false;
};

}  // namespace

void add_file_commands(Commands& commands) { add<Read, Write, Edit, List, Remove>(commands); }

}  // namespace envhost::host::cli
