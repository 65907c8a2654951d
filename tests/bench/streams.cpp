// How fast bytes pass through envhost, beside `cat` and a bare pipe.
#include <filesystem>
#include <random>

#include "benchmark.hpp"
#include "memory.hpp"
#include "serve_setup.hpp"

namespace envhost::bench {
namespace {

constexpr std::size_t block_bytes = 1'000'000;

// Runs a program with its output on a pipe, which is read to its end. Returns the count of bytes.
std::size_t drain(link::ChildSpec spec) {
  Pipe output = Pipe::make();
  spec.output = output.write.get();
  spec.errors = STDERR_FILENO;
  link::ChildProcess program{spec};
  output.write.reset();
  std::array<char, 131072> buffer;
  std::size_t size = 0;
  while (const std::size_t count = read_some(output.read.get(), buffer)) {
    size += count;
  }
  expect(program.wait({}) == 0, spec.argv.front());
  return size;
}

// One file, in the workspace of a server's environment and of the command line.
class Transfers {
 public:
  explicit Transfers(std::size_t blocks) : size_{blocks * block_bytes} {
    std::string block(block_bytes, '\0');
    std::ranges::generate(block, std::minstd_rand{std::random_device{}()});
    const Fd file = Fd::checked(::creat((workspace_ + "/big").c_str(), 0600), "cannot make a file");
    for (std::size_t count = 0; count < blocks; ++count) {
      write_all(file.get(), block);
    }
    ::fsync(file.get());
  }

  // Each figure is in MB/s.
  double printed_by(const std::string& command) {
    return rate([&] { return drain(shell(command)); });
  }

  double downloaded() {
    return rate([&] { return client_.download(id_, "big"); });
  }

  double copied_by(const std::string& command) {
    return rate_of_copy([&] { drain(shell("cat big | " + command)); });
  }

  double uploaded() {
    const Fd file = Fd::checked(::open((workspace_ + "/big").c_str(), O_RDONLY), "cannot read");
    return rate_of_copy([&] { client_.upload(id_, "copy", file.get(), size_); });
  }

 private:
  [[nodiscard]] link::ChildSpec shell(const std::string& command) const {
    return {.argv = {"sh", "-c", R"(export PATH="$1:$PATH" ENVHOST_STATE_DIR="$2"; )" + command,
                     "sh", test::program_dir(), server_.folder() + "/cli-state"},
            .directory = workspace_};
  }

  double rate(const std::function<std::size_t()>& transfer) const {
    const double ms = time_ms([&] { expect(transfer() == size_, "a transfer"); });
    return static_cast<double>(size_) / 1000 / ms;
  }

  double rate_of_copy(const std::function<void()>& copy) const {
    const double result = rate([&] {
      copy();
      return std::filesystem::file_size(workspace_ + "/copy");
    });
    std::filesystem::remove(workspace_ + "/copy");
    return result;
  }

  std::size_t size_;
  EnvhostServer server_{default_pipeline()};
  ApiClient client_{server_};
  std::string id_ = client_.create();
  std::string workspace_ = client_.execute(id_, {{"command", R"(printf %s "$PWD")"}});
};

// The floor for output, three ways out, the floor for input, and two ways in.
std::vector<Sample> samples_of(Transfers& file) {
  return {[&] { return file.printed_by("cat big"); },
          [&] { return file.printed_by("envhost exec -- cat big"); },
          [&] { return file.printed_by("envhost read big"); },
          [&] { return file.downloaded(); },
          [&] { return file.copied_by("cat > copy"); },
          [&] { return file.copied_by("envhost write copy"); },
          [&] { return file.uploaded(); }};
}

struct Outcome {
  std::vector<double> rates;
  Memory peak;
};

Outcome outcome_for(std::size_t blocks) {
  Transfers file{blocks};
  const std::vector<Sample> samples = samples_of(file);
  // In a round of its own, since sampling takes time from the transfer.
  return {interleaved_medians(samples, 3, 1), peak_memory_during([&] {
            for (const Sample& sample : samples) {
              sample();
            }
          })};
}

}  // namespace

std::vector<Figure> streams() {
  const Outcome small = outcome_for(scaled(200));
  const Outcome large = outcome_for(scaled(2000));
  const std::array<std::tuple<const char*, std::size_t, std::size_t>, 5> rows{
      {{"Output of envhost exec", 1, 0},
       {"envhost read", 2, 0},
       {"GET files", 3, 0},
       {"envhost write", 5, 4},
       {"PUT files", 6, 4}}};
  std::vector<Figure> figures;
  for (const auto& [name, row, floor] : rows) {
    const double rate = large.rates[row];
    figures.push_back({name, rate, "MB/s", Reference{"a pipe", large.rates[floor]}, 0.5, true});
    figures.push_back({name, rate, "MB/s", Reference{"at 200 MB", small.rates[row]}, 0.8, true});
  }
  for (const auto& [name, row] :
       {std::pair{"cat into a pipe", 0}, {"cat through a pipe into a file", 4}}) {
    figures.push_back({name, large.rates[row], "MB/s", Reference{"at 200 MB", small.rates[row]}});
  }
  figures.push_back({"Peak RSS of server and command line", large.peak.rss, "MiB",
                     Reference{"at 200 MB", small.peak.rss}, 1.2});
  return figures;
}

}  // namespace envhost::bench
