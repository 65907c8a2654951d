// The Docker backend beside Docker's own tools, and beside the local backend.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "benchmark.hpp"
#include "link/run_program.hpp"
#include "mcp_client.hpp"
#include "python_timer.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {
namespace {

using Words = std::vector<std::string>;

constexpr const char* test_image = "envhost-test:busybox";
constexpr std::size_t payload_bytes = 100'000'000;
constexpr std::int64_t patience_ms = 120'000;

std::string output_of(const Words& argv) {
  const link::Finished run = link::run_program({.argv = argv}, "", after_ms(patience_ms), -1);
  expect(run.exit_code == 0, argv.at(0) + ' ' + argv.at(1) + ": " + run.err + run.out);
  return run.out;
}

double time_with_files(const Words& argv, const std::string& input, const std::string& output) {
  const Fd in = Fd::checked(::open(input.c_str(), O_RDONLY | O_CLOEXEC), "cannot read " + input);
  const Fd out = Fd::checked(::open(output.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
                             "cannot write " + output);
  return time_ms([&] {
    link::ChildProcess child{
        {.argv = argv, .input = in.get(), .output = out.get(), .errors = STDERR_FILENO}};
    expect(child.wait(after_ms(patience_ms)) == 0, argv.front());
  });
}

// A container's name. Whatever has it is removed on leaving scope.
class ContainerName {
 public:
  ContainerName() = default;
  ContainerName(const ContainerName&) = delete;
  ContainerName& operator=(const ContainerName&) = delete;
  ~ContainerName() {
    try {
      output_of({"docker", "rm", "--force", "--volumes", text_});
    } catch (const std::exception& error) {
      std::cerr << "bench: " << error.what() << '\n';
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = "envhost-bench-" + std::to_string(std::random_device{}());
};

std::string docker_settings(const std::string& folder, const std::string& more = "") {
  std::string path = folder + "/docker.toml";
  std::ofstream{path} << "pipeline = ['docker']\n[docker]\nworkspace = 'workspace'\nimage = '"
                      << test_image << "'\n"
                      << more;
  return path;
}

std::vector<Figure> command_latency(const std::string& folder) {
  std::ofstream{folder + "/local.toml"}
      << "pipeline = ['local']\nlocal = { workspace = 'workspace', shell = 'sh' }\n";
  McpClient on_host{folder + "/local.toml", folder + "/state"};
  McpClient inside{docker_settings(folder), folder + "/state"};
  const ContainerName peer;
  output_of({"docker", "run", "--detach", "--name", peer.text(), test_image, "sleep", "600"});
  const PythonTimer timer{"exec_run_timer.py", peer.text()};
  const std::vector<double> medians =
      interleaved_medians({[&] { return run_true(inside); }, [&] { return timer.time(""); },
                           [&] { return run_true(on_host); }},
                          10, 10);
  const std::string name = "execute_command of true, median";
  return {{name, medians[0], "ms", Reference{"exec_run", medians[1]}, 1.0 / 20},
          {name, medians[0], "ms", Reference{"local backend", medians[2]}, 2}};
}

std::vector<Figure> start_time(const std::string& folder) {
  const std::string settings = docker_settings(folder);
  const auto start = [&] {
    std::optional<McpClient> client;
    return time_ms([&] { run_true(client.emplace(settings, folder + "/state")); });
  };
  const auto run = [] {
    const ContainerName name;
    return time_program({"docker", "run", "--name", name.text(), test_image, "true"});
  };
  const auto run_and_remove = [] {
    return time_program({"docker", "run", "--rm", test_image, "true"});
  };
  const std::vector<double> medians = interleaved_medians({start, run, run_and_remove}, 9, 1);
  const std::string name = "Start to first result, median";
  return {{name, medians[0], "ms", Reference{"docker run", medians[1]}, 1.2},
          {name, medians[0], "ms", Reference{"docker run --rm", medians[2]}}};
}

std::vector<Figure> copy_time(const std::string& folder) {
  const ContainerName container;
  const std::string settings =
      docker_settings(folder, "auto_remove = false\ncontainer_name = '" + container.text() + "'\n");
  ::setenv("ENVHOST_STATE_DIR", (folder + "/state").c_str(), 1);
  const std::string envhost = test::program_dir() + "/envhost";
  const std::string null = "/dev/null";
  const std::string original = folder + "/original";
  const std::string copy = folder + "/copy";
  const std::string path = "/tmp/payload";  // not in the mounted workspace
  const std::string address = container.text() + ':' + path;
  time_with_files({"head", "-c", std::to_string(payload_bytes)}, "/dev/urandom", original);

  // Each starts with no file at its destination. What went in comes out next, and is compared.
  const auto in = [&](const Words& argv) -> Sample {
    return [&, argv] {
      output_of({envhost, "-c", settings, "exec", "rm -f " + path});
      return time_with_files(argv, original, null);
    };
  };
  const auto out = [&](const Words& argv, const std::string& output) -> Sample {
    return [&, argv, output] {
      const double time = time_with_files(argv, null, output);
      output_of({"cmp", original, copy});
      std::filesystem::remove(copy);
      return time;
    };
  };
  const std::vector<double> medians = interleaved_medians(
      {in({envhost, "-c", settings, "write", path}),
       out({envhost, "-c", settings, "read", path}, copy), in({"docker", "cp", original, address}),
       out({"docker", "cp", address, copy}, null)},
      5, 1);
  return {{"100 MB in, median", medians[0], "ms", Reference{"docker cp", medians[2]}, 1},
          {"100 MB out, median", medians[1], "ms", Reference{"docker cp", medians[3]}, 1}};
}

}  // namespace

std::vector<Figure> docker() {
  std::cout << "Docker Engine "
            << output_of({"docker", "info", "--format", "{{.ServerVersion}}, storage {{.Driver}}"})
            << '\n';
  std::vector<Figure> figures;
  for (const auto measure : {command_latency, start_time, copy_time}) {
    const test::TemporaryFolder folder;
    std::filesystem::create_directory(folder.path() + "/workspace");
    std::ranges::move(measure(folder.path()), std::back_inserter(figures));
  }
  return figures;
}

}  // namespace envhost::bench
