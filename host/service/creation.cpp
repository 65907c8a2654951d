// How a fleet makes environments.
#include <envhost/random_id.hpp>
#include <envhost/timestamp.hpp>

#include "service/fleet.hpp"
#include "service/folder_tree.hpp"

namespace envhost::host::service {
namespace {

// Starting a container is mostly waiting, so this is more than the cores.
constexpr std::size_t most_at_once = 8;
constexpr std::size_t id_digits = 20;

Contents seed_of(const Offer& offer) {
  const Pipeline& pipeline = offer.pipeline;
  const bool has_seed =
      offer.gives_own_folder() && pipeline.workspace_is_chosen && fs::exists(pipeline.workspace);
  return has_seed ? Contents{pipeline.workspace} : Contents{};
}

void start(const Served& served, const Contents& contents, int cancel_fd) {
  const ServedEnvironment::Use use{served, [] {}};
  if (use->find(EnvironmentStatus::about.name) != nullptr) {
    const Result result = use->call_directly(
        {.operation = EnvironmentStatus::about.name, .cancel_fd = cancel_fd}, Depth::backend);
    if (const auto state = from_object<StatusEvent>(result.object());
        state.status == Status::error) {
      throw Error{Code::unavailable,
                  "the environment did not start: " + state.message.value_or("")};
    }
  }
  contents.pour_into(*use, cancel_fd);
}

}  // namespace

void for_each_in_parallel(const std::vector<Served>& all,
                          const std::function<void(const Served&)>& work) {
  std::atomic<std::size_t> next = 0;
  std::once_flag failed;
  std::exception_ptr failure;
  const auto take_turns = [&] {
    try {
      for (std::size_t index = next++; index < all.size(); index = next++) {
        work(all[index]);
      }
    } catch (...) {
      next = all.size();
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min(all.size(), most_at_once)) {
        helpers.emplace_back(take_turns);
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do
    }
    take_turns();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

// Under the lock.
void Fleet::check_room(const Offer& offer, std::int64_t count, bool is_default) const {
  const auto taken = sizes_.find(&offer);
  if (offer.pipeline.binding != Binding::none &&
      count + (taken != sizes_.end() ? taken->second : 0) > 1) {
    throw Error{Code::busy, "the pipeline " + in_quotes(offer.name) +
                                " names one container, service or sandbox, so it serves one " +
                                "environment at a time; use or delete that one"};
  }
  if (!is_default && size_ + count > settings_.max_environments) {
    throw Error{Code::busy, "this server has " + std::to_string(size_) + " of at most " +
                                std::to_string(settings_.max_environments) +
                                " environments; delete some, or raise [server] max_environments " +
                                "and its limit of open files"};
  }
}

std::vector<Served> Fleet::reserve(const Order& order) {
  std::vector<Record> records;
  while (std::ssize(records) < order.count) {
    records.push_back({.id = random_id(id_digits),
                       .pipeline = order.offer.name,
                       .backend = order.offer.pipeline.backend_name(),
                       .created = timestamp(wall_time()),
                       .forked_from = order.forked_from,
                       .settings = order.settings,
                       .notes = order.notes ? order.notes() : json::object{}});
  }
  std::ranges::sort(records, {}, [](const Record& one) { return std::tie(one.created, one.id); });
  const std::scoped_lock lock{mutex_};
  check_room(order.offer, order.count, /*is_default=*/false);
  std::vector<Served> fresh;
  fresh.reserve(records.size());
  for (const Record& record : records) {
    fresh.push_back(adopt(record, folder_.environment(record.id)));
  }
  return fresh;
}

void Fleet::fill(const std::vector<Served>& fresh, const Order& order) {
  const Contents contents = order.contents ? order.contents() : seed_of(order.offer);
  std::optional<fs::path> original = contents.folder();
  for (const Served& served : fresh) {
    const EnvironmentFolder folder = folder_.environment(served->id());
    folder.begin(served->record());
    if (original) {
      copy_tree({.from = *original,
                 .to = folder.workspace(),
                 .left_out = folder_.path().parent_path(),
                 .cancel_fd = order.cancel_fd});
      // The original may be changing, and this copy is not.
      original = folder.workspace();
    } else if (order.offer.gives_own_folder()) {
      fs::create_directory(folder.workspace());
    }
  }
  for_each_in_parallel(fresh,
                       [&](const Served& served) { start(served, contents, order.cancel_fd); });
  // Nobody would learn their ids.
  Call{.cancel_fd = order.cancel_fd}.throw_if_cancelled();
  for (const Served& served : fresh) {
    folder_.environment(served->id()).mark_whole();
  }
}

std::vector<Served> Fleet::create(const Order& order) {
  if (order.contents && order.offer.pipeline.binding == Binding::place) {
    throw Error{Code::unsupported,
                "the pipeline " + in_quotes(order.offer.name) +
                    " works on files of its own, which a fork would overwrite; " +
                    "name another as \"pipeline\""};
  }
  std::vector<Served> fresh = reserve(order);
  try {
    fill(fresh, order);
  } catch (...) {
    for_each_in_parallel(fresh, [this](const Served& served) { discard(served); });
    throw;
  }
  for (const Served& served : fresh) {
    {
      const std::scoped_lock lock{mutex_};
      listed_.emplace(served->id(), served);
    }
    json::object fields{{"environmentId", served->id()}, {"pipeline", order.offer.name}};
    if (order.forked_from) {
      fields["forkedFrom"] = *order.forked_from;
    }
    events_.add("environment_created", fields);
  }
  return fresh;
}

}  // namespace envhost::host::service
