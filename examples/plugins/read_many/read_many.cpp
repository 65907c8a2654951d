// A middleware that adds read_files, so that an agent reads a set of files in one call.
#include <envhost/operations/search.hpp>
#include <envhost/plugin.hpp>

namespace {

using namespace envhost;

struct File {
  std::string path;
  std::optional<std::string> content;
  std::optional<bool> truncated;
  std::optional<std::string> error;

  void fields(auto& field) {
    field.required("path", path);
    field.optional("content", content);
    field.optional("truncated", truncated, "The file goes on; read_file has the rest.");
    field.optional("error", error, "Why it has no content.");
  }
};

// The MCP tool, the HTTP route, their schemas and the checks of arguments all come from this.
struct ReadFiles {
  static constexpr About about{
      .name = "read_files",
      .summary = "Read all files that match a glob, such as docs/*.md. Skips ignored files.",
      .effect = Effect::none,
      .takes_user = true};

  std::string pattern;
  std::int64_t offset = 0;
  std::int64_t limit = 50;
  std::int64_t max_bytes = 30'000;

  void fields(auto& field) {
    field.required("pattern", pattern, "A glob, as in find_files.");
    field.optional("offset", offset, "Files to skip, to go on after hasMore.");
    field.optional("limit", limit, "The most files to return.", {.min = 1, .max = 1000});
    field.optional("maxBytes", max_bytes, "The most bytes to return, of all files together.",
                   {.min = 1, .max = limits::read_bytes});
  }

  struct Result {
    std::vector<File> files;
    bool has_more = false;

    void fields(auto& field) {
      field.required("files", files);
      field.required("hasMore", has_more, "More files match.");
    }
  };
};

class ReadMany final : public Middleware {
 public:
  explicit ReadMany(const Setup& setup) : Middleware{setup} {
    offer<ReadFiles>([this](const ReadFiles& request, Call& call) { return read(request, call); });
  }

 private:
  // A nested call keeps its cause's user, denied paths and cancellation.
  template <class Operation>
  typename Operation::Result ask(const Operation& request, const Call& cause) const {
    return from_object<typename Operation::Result>(next(cause.nested(request)).object());
  }

  ReadFiles::Result read(const ReadFiles& request, const Call& call) const {
    FindFiles find;
    find.pattern = request.pattern;
    find.offset = request.offset;
    find.limit = request.limit;
    const FindFiles::Result found = ask(find, call);

    ReadFiles::Result result;
    std::int64_t room = request.max_bytes;
    for (auto path = found.paths.begin(); path != found.paths.end() && room > 0; ++path) {
      const File& file = result.files.emplace_back(read_one(*path, room, call));
      room -= file.truncated == true ? room : std::ssize(file.content.value_or(""));
    }
    result.has_more = found.has_more || result.files.size() < found.paths.size();
    return result;
  }

  // One file that cannot be read does not cost the others.
  File read_one(const std::string& path, std::int64_t max_bytes, const Call& call) const {
    ReadFile request;
    request.path = path;
    request.max_bytes = max_bytes;
    try {
      ReadFile::Result page = ask(request, call);
      return {.path = path, .content = std::move(page.content), .truncated = page.has_more};
    } catch (const Error& error) {
      call.throw_if_cancelled();
      return {.path = path, .error = error.what()};
    }
  }
};

}  // namespace

ENVHOST_PLUGIN(ReadMany, "read_many", "1.0.0", "Adds read_files, which reads files by a glob.")
