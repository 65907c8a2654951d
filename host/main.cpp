#include "frontends/cli/program.hpp"

int main(int argc, char** argv) {
  return envhost::host::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc});
}
