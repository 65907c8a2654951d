#include "container/compose_command.hpp"

#include "link/run_program.hpp"

namespace envhost::docker {
namespace {

// It may have to build or pull images.
constexpr std::int64_t compose_ms = 3'600'000;

std::vector<std::string> find_compose(int cancel_fd) {
  using Words = std::vector<std::string>;
  try {
    if (link::run_program({.argv = {"docker", "compose", "version"}}, "", after_ms(30'000),
                          cancel_fd)
            .exit_code == 0) {
      return Words{"docker", "compose"};
    }
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) {
      throw;
    }
  }
  return Words{"docker-compose"};
}

std::vector<std::string> environment_for(const Endpoint& endpoint) {
  std::vector<std::string> environment{"DOCKER_HOST=" + endpoint.host};
  if (endpoint.tls) {
    environment.push_back("DOCKER_CERT_PATH=" + endpoint.tls->folder.native());
    environment.emplace_back(endpoint.tls->verify ? "DOCKER_TLS_VERIFY=1" : "DOCKER_TLS=1");
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const Keys replaced{"DOCKER_HOST=", "DOCKER_CONTEXT=", "DOCKER_CERT_PATH=", "DOCKER_TLS"};
    if (std::ranges::none_of(replaced,
                             [&](std::string_view name) { return text.starts_with(name); })) {
      environment.emplace_back(text);
    }
  }
  return environment;
}

}  // namespace

void run_compose(const Endpoint& endpoint, const ComposeSettings& compose,
                 const std::filesystem::path& root, const std::vector<std::string>& arguments,
                 int cancel_fd, const std::vector<std::string>& files) {
  link::ChildSpec spec{
      .argv = find_compose(cancel_fd), .directory = root, .environment = environment_for(endpoint)};
  for (const std::string& file : files) {
    spec.argv.push_back("--file=" + file);
  }
  if (compose.file && files.empty()) {
    spec.argv.push_back("--file=" + (root / *compose.file).native());
  }
  if (compose.project) {
    spec.argv.push_back("--project-name=" + *compose.project);
  }
  spec.argv.insert(spec.argv.end(), arguments.begin(), arguments.end());
  link::Finished run;
  try {
    run = link::run_program(spec, "", after_ms(compose_ms), cancel_fd);
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
    throw Error{Code::unavailable,
                "the service " + in_quotes(compose.service) + " is not running, and " +
                    "neither `docker compose` nor `docker-compose` is installed"};
  }
  if (run.exit_code != 0) {
    throw Error{Code::unavailable, "`compose " + arguments[0] + "` failed for the service " +
                                       in_quotes(compose.service) + ":\n" +
                                       link::last_lines(run.out + run.err)};
  }
}

}  // namespace envhost::docker
