// envhost call
#include <envhost/limits.hpp>
#include <envhost/streams.hpp>

#include "host/cli/command.hpp"
#include "host/cli/console.hpp"

namespace envhost::host::cli {
namespace {

Fd open_stream(const std::string& path, int flags, int standard) {
  const int fd = path == "-" ? ::fcntl(standard, F_DUPFD_CLOEXEC, 0)
                             : ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  return Fd::checked(fd, "cannot open " + in_quotes(path));
}

// Truncates an existing file only when the first bytes arrive or the call succeeds.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(const std::string& path)
      : fd_{open_stream(path, O_WRONLY | O_CREAT, STDOUT_FILENO)}, holds_old_bytes_{path != "-"} {}

  void write(Channel channel, std::string_view bytes) override {
    if (channel == Channel::data) {
      drop_old_bytes();
      write_all(fd_.get(), bytes, "cannot write the output");
    }
  }

  void drop_old_bytes() {
    // EINVAL means a pipe or a device, which has nothing to truncate.
    if (std::exchange(holds_old_bytes_, false) && ::ftruncate(fd_.get(), 0) != 0 &&
        errno != EINVAL) {
      throw system_failure("cannot write the output");
    }
  }

 private:
  Fd fd_;
  bool holds_old_bytes_;
};

class CallOperation final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"call",
            "Call any operation, with JSON in and out",
            "OPERATION [JSON | -]",
            1,
            2,
            "  envhost call find_files '{\"pattern\": \"**/*.py\"}'\n"
            "  envhost call write_file - < arguments.json\n"
            "  envhost call export_archive '{\"path\": \"src\"}' --output src.tar\n\n"
            "envhost operations lists the operations."};
  }

  void declare(Options& options) override {
    options.text("--input", "FILE", input_path_, "Bytes for the operation; - is stdin");
    options.text("--output", "FILE", output_path_,
                 "Where its bytes go; - is stdout, and the result then goes to stderr");
  }

  int run(Invocation& invocation, const Words& words) override {
    const int result_fd = output_path_ == "-" ? STDERR_FILENO : STDOUT_FILENO;
    try {
      print_json(call(invocation, words).object(), result_fd);
      return 0;
    } catch (const Error& error) {
      if (invocation.cancelling_signal() != 0 || nobody_reads_stdout()) {
        throw;
      }
      print_json(error_object(error), result_fd);
      return 1;
    }
  }

 private:
  Result call(Invocation& invocation, const Words& words) const {
    json::object arguments = words.size() == 2 ? arguments_from(words[1]) : json::object{};
    const Description* operation = invocation.environment().find(words[0]);
    if (operation == nullptr) {
      return invocation.call(words[0], std::move(arguments));  // throws, and suggests a name
    }
    if (input_path_ && !operation->takes_bytes) {
      throw Error{Code::invalid_argument, operation->name + " takes no bytes; drop --input"};
    }
    if (output_path_ && !operation->gives_bytes) {
      throw Error{Code::invalid_argument, operation->name + " gives no bytes; drop --output"};
    }
    const Fd input_fd = input_path_ ? open_stream(*input_path_, O_RDONLY, STDIN_FILENO) : Fd{};
    FdSource input{input_fd.get()};
    std::optional<OutputFile> output;
    if (output_path_) {
      output.emplace(*output_path_);
    }
    Result result = invocation.call(words[0], std::move(arguments),
                                    {.context = {.last_call = true},
                                     .input = input_fd ? &input : nullptr,
                                     .output = output ? &*output : nullptr});
    if (output) {
      output->drop_old_bytes();
    }
    return result;
  }

  [[nodiscard]] json::object arguments_from(const std::string& word) const {
    if (word != "-") {
      return parse_object(word);
    }
    if (input_path_ == "-") {
      throw Error{Code::invalid_argument, "stdin can carry the JSON or --input, not both"};
    }
    const std::string text = read_all(STDIN_FILENO, limits::message_bytes, "cannot read stdin");
    if (std::ssize(text) > limits::message_bytes) {
      throw Error{Code::too_large, "the JSON is larger than 160 MiB; send bytes with --input"};
    }
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    return parse_object(std::string_view{text}.substr(text.starts_with(byte_order_mark) ? 3 : 0));
  }

  std::optional<std::string> input_path_;
  std::optional<std::string> output_path_;
};

}  // namespace

void add_call_command(Commands& commands) { add<CallOperation>(commands); }

}  // namespace envhost::host::cli
