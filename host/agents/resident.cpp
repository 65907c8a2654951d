#include "host/agents/resident.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <envhost/stable_hash.hpp>
#include <set>
#include <thread>

#include "host/core/environment.hpp"
#include "host/core/folders.hpp"
#include "host/core/local_history.hpp"
#include "paths/real_path.hpp"
#include "wire/socket_file.hpp"

namespace envhost::host::agents {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t idle_ms = 600'000;
constexpr std::size_t largest_message = 16 * limits::mib;

fs::path hooks_folder(const fs::path& workspace) {
  return with_defaults({}).state_dir / "hooks" / stable_hash(workspace.native());
}

fs::path mark_of(const std::string& conversation, const fs::path& workspace) {
  return hooks_folder(workspace) / ("conversation-" + stable_hash(conversation));
}

class Resident {
 public:
  Resident(const PipelineChoice& choice, const std::string& session)
      : choice_{choice}, session_{session} {}

  // Ends when it is idle, when its socket has been deleted, and after a failure, since the next
  // hook should read the settings again.
  void serve(const Fd& listener, const fs::path& socket) {
    for (Deadline end = after_ms(idle_ms); Clock::now() < end && fs::exists(socket);) {
      const Fd client{wait_for(listener.get(), POLLIN, after_ms(2000))
                          ? ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)
                          : -1};
      if (client) {
        const json::object reply = answer(read_all(client.get(), largest_message));
        const std::string text = to_text(reply);
        ::send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
        end = after_ms(reply.contains("error") ? 0 : idle_ms);
      }
    }
  }

 private:
  json::object answer(const std::string& text) {
    try {
      const json::object request = parse_object(text);
      if (!environment_) {
        environment_.emplace(local_history(choice_), EnvironmentOptions{.session = session_});
      }
      const json::object& activity = request.at("activity").as_object();
      const Result result = environment_->call_directly(
          {.operation = wire::RecordActivity::about.name, .arguments = activity}, Depth::outermost);
      return {{"notice", notices_.pass_on(
                             std::string{text_at(activity, "conversation")},
                             notice_of(from_object<wire::RecordActivity::Result>(result.object())),
                             request.at("tellsModel") == true)}};
    } catch (...) {
      return {{"error", current_error().what()}};
    }
  }

  const PipelineChoice& choice_;
  const std::string& session_;
  std::optional<Environment> environment_;
  Notices notices_;
};

// Leaves the agent's session, and keeps none of its pipes open, or it would wait for them.
void leave_the_agent(const std::set<int>& kept) {
  ::setsid();
  std::vector<int> inherited;
  for (const fs::directory_entry& entry : fs::directory_iterator{"/proc/self/fd"}) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : inherited) {
    if (!kept.contains(fd)) {
      ::close(fd);
    }
    if (fd <= STDERR_FILENO) {
      Fd{::open("/dev/null", O_RDWR)}.release();
    }
  }
}

// Does nothing if a process has the lock: that one is serving, or is about to end.
void start_resident(const PipelineChoice& choice, const std::string& session,
                    const fs::path& socket) {
  const char* attempt = "cannot start the process that serves hooks";
  const Fd lock = Fd::checked(
      ::open((socket.native() + ".pid").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), attempt);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return;
  }
  const Fd listener = wire::listen_at(socket);
  const pid_t child = ::fork();
  if (child != 0) {
    return child > 0 ? void() : throw system_failure(attempt);
  }
  try {
    leave_the_agent({lock.get(), listener.get()});
    fs::resize_file(path_of_fd(lock.get()), 0);
    write_all(lock.get(), std::to_string(::getpid()) + '\n');
    Resident{choice, session}.serve(listener, socket);
  } catch (...) {
    ::_exit(1);  // a hook that finds nobody starts another
  }
  ::_exit(0);
}

}  // namespace

fs::path workspace_around(const fs::path& folder, const std::string& conversation) {
  for (fs::path above = real_path(folder); !conversation.empty() && above.has_relative_path();
       above = above.parent_path()) {
    if (fs::exists(mark_of(conversation, above))) {
      return above;
    }
  }
  const fs::path home = real_path(resolve_path("~", "/"));
  for (fs::path above = real_path(folder); !lies_in(home.native(), above.native());
       above = above.parent_path()) {
    if (fs::exists(above / ".git") || fs::exists(hooks_folder(above))) {
      return above;
    }
  }
  return real_path(folder);
}

std::string ask_resident(const PipelineChoice& choice, const std::string& session,
                         wire::RecordActivity activity, bool tells_model) {
  const fs::path place = hooks_folder(choice.workspace.value());
  fs::create_directories(place);
  fs::permissions(place, fs::perms::owner_all);  // only this user can reach the socket
  ::mknod(mark_of(activity.conversation, choice.workspace.value()).c_str(), S_IFREG | S_IRUSR, 0);
  // Other settings, or a new build of the program, get a process of their own.
  std::string key = session + '\0' + choice.name.value_or("");
  for (const fs::path& file :
       {find_settings_file(choice).value_or(""), fs::path{"/proc/self/exe"}}) {
    std::error_code missing;
    key += '\0' + file.native() +
           std::to_string(last_write_time(file, missing).time_since_epoch().count());
  }
  const fs::path socket = place / stable_hash(key);
  const std::string request =
      to_text(json::object{{"activity", to_object(activity)}, {"tellsModel", tells_model}});
  const Deadline deadline = after_ms(hook_answer_ms);
  std::string text;
  for (int tries = 0; (text = wire::ask_at(socket, request, deadline)).empty(); ++tries) {
    if (tries == 100 || Clock::now() > deadline) {
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{2 * tries});
    start_resident(choice, session, socket);
  }
  return notice_in(text);
}

std::string notice_in(const std::string& answer) {
  if (answer.empty()) {
    throw Error{Code::unavailable, "the process that takes checkpoints does not answer"};
  }
  const json::object reply = parse_object(answer);
  if (reply.contains("error")) {
    throw Error{Code::unavailable, std::string{text_at(reply, "error")}};
  }
  return std::string{text_at(reply, "notice")};
}

}  // namespace envhost::host::agents
