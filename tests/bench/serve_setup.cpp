#include "serve_setup.hpp"

#include <csignal>
#include <fstream>
#include <future>
#include <sstream>

#include "benchmark.hpp"
#include "text/random_id.hpp"

namespace envhost::bench {
namespace {

const std::string& token() {
  static const std::string made_up = random_id() + random_id();
  return made_up;
}

std::string path_of(const std::string& id) { return "/v1/environments/" + id; }

}  // namespace

void on_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, std::cref(work), index));
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

ServerProcess::ServerProcess(const std::string& script)
    : log_{Fd::checked(
          ::open((folder() + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
          "cannot make the server's log")},
      process_{{.argv = {"sh", "-ec", "echo $$; " + script},
                .output = log_.get(),
                .errors = log_.get(),
                .directory = folder()}} {
  constexpr std::string_view url_start = "http://127.0.0.1:";
  for (const Deadline deadline = after_ms(60'000); port_ == 0;) {
    const bool has_ended = process_.wait(after_ms(20)).has_value();
    std::ostringstream text;
    text << std::ifstream{folder() + "/log"}.rdbuf();
    const std::string log = text.str();
    if (has_ended || Clock::now() > deadline) {
      throw Error{Code::unavailable, "a server did not start: " + log};
    }
    if (const std::size_t url = log.find(url_start); url != std::string::npos) {
      pid_ = std::stoi(log);
      port_ = static_cast<std::uint16_t>(std::stoi(log.substr(url + url_start.size())));
    }
  }
}

ServerProcess::~ServerProcess() {
  ::kill(pid_, SIGTERM);
  process_.wait(after_ms(120'000));
}

EnvhostServer::EnvhostServer(const Pipeline& pipeline, const std::string& preparation)
    : ServerProcess{preparation + "; printf '%s\\n' 'pipeline = " + pipeline.layers +
                    R"(' 'local = { shell = ")" + pipeline.shell +
                    R"(" }' 'server = { max_environments = 5000, token = ")" + token() +
                    R"(" }' ')" + pipeline.settings +
                    R"(' > envhost.toml; unset ENVHOST_TOKEN ENVHOST_LOG;)"
                    R"( export ENVHOST_STATE_DIR="$PWD/state"; mkdir default; cd default; exec ')" +
                    test::program_dir() +
                    "/envhost' -c ../envhost.toml serve --listen 127.0.0.1:0"} {}

ApiClient::ApiClient(const EnvhostServer& server)
    : http_{server.port(), "Authorization: Bearer " + token()} {}

std::string ApiClient::create(const json::object& wishes) {
  return std::string{text_at(http_.request("POST", "/v1/environments", wishes, 201), "id")};
}

std::string ApiClient::fork(const std::string& id) {
  const json::object answer = http_.request("POST", path_of(id) + "/fork", {}, 201);
  return std::string{text_at(answer.at("environments").at(0).as_object(), "id")};
}

void ApiClient::remove(const std::string& id) { http_.request("DELETE", path_of(id), {}, 204); }

json::object ApiClient::call(const std::string& id, const std::string& operation,
                             const json::object& arguments) {
  return http_.request("POST", path_of(id) + '/' + operation, arguments);
}

std::string ApiClient::execute(const std::string& id, const json::object& arguments) {
  const json::object result = call(id, "execute_command", arguments);
  if (result.at("status") != "success") {
    throw Error{Code::internal, to_text(arguments) + " gave " + to_text(result)};
  }
  return std::string{text_at(result, "stdout")};
}

std::size_t ApiClient::download(const std::string& id, const std::string& path) {
  return http_.download(path_of(id) + "/files?path=" + path);
}

void ApiClient::upload(const std::string& id, const std::string& path, int source,
                       std::size_t size) {
  http_.upload(path_of(id) + "/files?path=" + path, source, size);
}

std::vector<ApiClient> clients_of(const EnvhostServer& server, std::size_t count) {
  std::vector<ApiClient> clients;
  clients.reserve(count);
  while (clients.size() < count) {
    clients.emplace_back(server);
  }
  return clients;
}

}  // namespace envhost::bench
