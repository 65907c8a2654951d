#include "python_timer.hpp"

#include <array>
#include <sstream>
#include <utility>

#include "benchmark.hpp"
#include "link/run_program.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {

std::string python_program() { return test::program_dir() + "/../venv/bin/python"; }

std::string python_script(const std::string& name) {
  return test::program_dir() + "/../tests/bench/" + name;
}

PythonTimer::PythonTimer(std::string script, const std::string& argument)
    : script_{std::move(script)},
      python_{{.argv = {python_program(), python_script(script_), argument},
               .input = requests_.read.get(),
               .output = answers_.write.get(),
               .errors = STDERR_FILENO}} {
  answers_.write.reset();
}

PythonTimer::~PythonTimer() {
  requests_.write.reset();
  python_.wait(after_ms(60'000));
}

double PythonTimer::time(const std::string& work) const {
  write_all(requests_.write.get(), work + '\n');
  std::string line;
  std::array<char, 64> buffer{};
  while (!line.ends_with('\n')) {
    const std::size_t count = read_some(answers_.read.get(), buffer);
    expect(count > 0, script_);
    line.append(buffer.data(), count);
  }
  return std::stod(line);
}

std::map<std::string, std::pair<double, double>> pairs_from_script(const std::string& file) {
  const link::Finished script = link::run_program(
      {.argv = {python_program(), test::program_dir() + "/../../tests/bench/" + file}}, "", {}, -1);
  expect(script.exit_code == 0, file + ": " + script.err);
  std::map<std::string, std::pair<double, double>> pairs;
  std::istringstream lines{script.out};
  for (std::string name; lines >> name;) {
    lines >> pairs[name].first >> pairs[name].second;
  }
  return pairs;
}

}  // namespace envhost::bench
