// What a server holds: for each of many environments, and after much use.
#include <sys/inotify.h>
#include <sys/resource.h>

#include <atomic>
#include <iostream>
#include <thread>

#include "benchmark.hpp"
#include "memory.hpp"
#include "serve_setup.hpp"

namespace envhost::bench {
namespace {

// A pause for spare threads and keepers to end, which they do after 10 s without use.
void rest() { std::this_thread::sleep_for(std::chrono::seconds{12}); }

// The limit is the user's and not a process's, so holding instances lowers it for the server.
std::vector<Fd> hold_inotify_instances_but(std::size_t left) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  std::vector<Fd> held;
  while (Fd instance{::inotify_init1(IN_CLOEXEC)}) {
    held.push_back(std::move(instance));
  }
  if (!Fd{::eventfd(0, EFD_CLOEXEC)}) {
    throw Error{Code::unavailable, "raise `ulimit -Hn` above fs.inotify.max_user_instances"};
  }
  held.resize(held.size() - std::min(held.size(), left));
  return held;
}

void write_and_run(ApiClient& client, const std::string& id) {
  client.call(id, "write_file", {{"path", "name"}, {"content", id}});
  expect(client.execute(id, {{"command", "cat name"}}) == id, "cat");
}

// Shares out the numbers below `count` among the clients.
void share_out(std::vector<ApiClient>& clients, std::size_t count,
               const std::function<void(ApiClient&, std::size_t)>& work) {
  std::atomic<std::size_t> next{0};
  on_threads(clients.size(), [&](std::size_t client) {
    for (std::size_t number = next++; number < count; number = next++) {
      work(clients[client], number);
    }
  });
}

// The server keeps its latest events, so it grows until it has as many as it keeps.
void fill_event_log(ApiClient& client) {
  const std::string id = client.create();
  for (int event = 0; event < 8192; ++event) {
    client.call(id, "create_checkpoint", {});
  }
}

// Runs a tenth of the count to warm up, and compares what is held then with the end.
void add_growth(std::vector<Figure>& figures, const std::string& what, std::size_t count,
                const std::function<void(std::size_t)>& run) {
  const auto held_after = [&](std::size_t amount) {
    run(amount);
    rest();
    return footprint_of_descendants();
  };
  const Memory warm = held_after(count / 10);
  const Memory end = held_after(count);
  const auto add = [&](const char* name, double before, double after, const char* unit,
                       double target) {
    figures.push_back({std::to_string(count) + ' ' + what + ", " + name, after, unit,
                       Reference{"after the warm-up", before}, target});
  };
  add("PSS", warm.pss, end.pss, "MiB", 1.1);
  add("RSS", warm.rss, end.rss, "MiB", 1.1);
  add("threads", warm.threads, end.threads, "", 1);
  add("descriptors", warm.descriptors, end.descriptors, "", 1);
}

void add_growth_over_calls(std::vector<Figure>& figures) {
  const EnvhostServer server{default_pipeline()};
  std::vector<ApiClient> clients = clients_of(server, 4);
  std::vector<std::string> ids;
  for (ApiClient& client : clients) {
    write_and_run(client, ids.emplace_back(client.create()));
  }
  fill_event_log(clients[0]);
  add_growth(figures, "calls", scaled(100'000), [&](std::size_t count) {
    on_threads(clients.size(), [&](std::size_t index) {
      ApiClient& client = clients[index];
      const std::string& id = ids[index];
      for (std::size_t number = 0; number < count / clients.size(); ++number) {
        if (number % 20 == 0) {
          client.call(id, "write_file", {{"path", "count"}, {"content", std::to_string(number)}});
        } else if (number % 10 == 1) {
          client.execute(id, {{"command", "true"}});
        } else {
          expect(text_at(client.call(id, "read_file", {{"path", "name"}}), "content") == id,
                 "read_file");
        }
      }
    });
  });
}

void add_growth_over_environments(std::vector<Figure>& figures) {
  const EnvhostServer server{default_pipeline()};
  std::vector<ApiClient> clients = clients_of(server, 4);
  fill_event_log(clients[0]);
  add_growth(figures, "environments", scaled(2000), [&](std::size_t count) {
    share_out(clients, count, [](ApiClient& client, std::size_t /*number*/) {
      const std::string id = client.create();
      write_and_run(client, id);
      client.remove(id);
    });
  });
}

}  // namespace

std::vector<Figure> serve_idle() {
  const std::size_t count = scaled(5000);
  const EnvhostServer server{default_pipeline()};
  std::vector<ApiClient> clients = clients_of(server, 8);
  std::vector<std::string> ids(count);
  share_out(clients, count, [&](ApiClient& client, std::size_t number) {
    write_and_run(client, ids[number] = client.create());
  });
  rest();
  const Memory memory = footprint_of_descendants();
  share_out(clients, count, [&](ApiClient& client, std::size_t number) {
    expect(client.execute(ids[number], {{"command", "cat name"}}) == ids[number], "cat");
  });
  const auto each = [&](double total) { return total / static_cast<double>(count); };
  return {{"PSS of each of " + std::to_string(count), each(memory.pss), "MiB", std::nullopt, 1},
          {"Threads of each", each(memory.threads), ""}};
}

std::vector<Figure> serve_memory() {
  const std::size_t count = scaled(500);
  const EnvhostServer server{default_pipeline(), "ulimit -n 1024"};
  std::atomic<int> failures{0};
  {
    const std::vector<Fd> held = hold_inotify_instances_but(100);
    std::vector<ApiClient> clients = clients_of(server, client_count);
    share_out(clients, count, [&](ApiClient& client, std::size_t /*number*/) {
      try {
        const std::string id = client.create();
        write_and_run(client, id);
        expect(!client.call(id, "list_checkpoints", {}).at("checkpoints").as_array().empty(),
               "list_checkpoints");
      } catch (const std::exception& error) {
        if (++failures <= 3) {
          std::cerr << std::string{"bench: "} + error.what() + '\n';
        }
      }
    });
  }
  rest();
  const Memory all = footprint_of_descendants();
  const Memory own = footprint_of(server.pid());
  const auto environments = static_cast<double>(count);
  const std::string name = std::to_string(count) + " environments, ";
  return {{name + "PSS of each", all.pss / environments, "MiB", std::nullopt, 4},
          {name + "summed RSS of each", all.rss / environments, "MiB"},
          {name + "failed calls", static_cast<double>(failures), "", std::nullopt, 0},
          {"The server's own descriptors", static_cast<double>(own.descriptors), ""},
          {"The server's own threads", static_cast<double>(own.threads), ""}};
}

std::vector<Figure> serve_growth() {
  std::vector<Figure> figures;
  add_growth_over_calls(figures);
  add_growth_over_environments(figures);
  return figures;
}

}  // namespace envhost::bench
