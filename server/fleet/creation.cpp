// How a fleet makes environments.
#include "lib/trees/trees.hpp"
#include "server/fleet/fleet.hpp"
#include "server/fleet/readiness.hpp"
#include "text/random_id.hpp"
#include "text/timestamp.hpp"

namespace envhost::host::service {
namespace {

constexpr std::size_t id_digits = 20;

Contents seed_of(const Offer& offer) {
  const Pipeline& pipeline = offer.pipeline;
  const bool has_seed =
      offer.gives_own_folder() && pipeline.workspace_is_chosen && fs::exists(pipeline.workspace);
  return has_seed ? Contents{pipeline.workspace} : Contents{};
}

Record new_record(const Offer& offer, std::string id) {
  return {.id = std::move(id),
          .pipeline = offer.name,
          .backend = offer.pipeline.backend_name(),
          .created = timestamp(wall_time())};
}

// A waiting environment has its seed and its first checkpoint. Files poured in later would mix with
// the one, and an undo would go back to the other.
bool waits_blank(const Offer& offer) {
  return !seed_of(offer).folder() &&
         std::ranges::count(offer.operations, ListCheckpoints::about.name, &Description::name) == 0;
}

}  // namespace

// Under the lock.
void Fleet::check_room(const Offer& offer, std::int64_t count, bool is_default) const {
  const auto taken = sizes_.find(&offer);
  if (offer.serves_one() && count + (taken != sizes_.end() ? taken->second : 0) > 1) {
    throw Error{Code::busy, "the pipeline " + in_quotes(offer.name) +
                                (offer.pipeline.binding != Binding::none
                                     ? " names one container, service or sandbox"
                                     : " has a backend that does not declare ownFiles") +
                                ", so it serves one environment at a time; use or delete that one"};
  }
  if (!is_default && size_ + count > settings_.max_environments) {
    throw Error{Code::busy, "this server has " + std::to_string(size_) + " of at most " +
                                std::to_string(settings_.max_environments) +
                                " environments; delete some, or raise [server] max_environments " +
                                "and its limit of open files"};
  }
}

// Gathers the order's contents if the choice depends on them.
std::vector<Served> Fleet::take_warm(const Order& order, std::optional<Contents>& contents) {
  const auto pool = pools_.find(&order.offer);
  if (pool == pools_.end() || !order.settings.empty() ||
      (order.contents && !waits_blank(order.offer))) {
    return {};
  }
  {
    const std::scoped_lock lock{mutex_};
    check_room(order.offer, order.count, /*is_default=*/false);
  }
  // A backend takes a folder in only as it starts.
  if (order.contents && contents.emplace(order.contents()).folder()) {
    return {};
  }
  return pool->second.take(order.count);
}

// Claims the spare ones in `fresh`, and adds new ones up to the order's count.
void Fleet::reserve(const Order& order, std::vector<Served>& fresh) {
  std::vector<Record> records;
  for (std::size_t index = 0; std::cmp_less(index, order.count); ++index) {
    Record& record = records.emplace_back(
        new_record(order.offer, index < fresh.size() ? fresh[index]->id() : random_id(id_digits)));
    record.forked_from = order.forked_from;
    record.settings = order.settings;
    record.notes = order.notes ? order.notes() : json::object{};
  }
  const std::scoped_lock lock{mutex_};
  check_room(order.offer, order.count, /*is_default=*/false);
  budget_.require_room((order.count - std::ssize(fresh)) * order.offer.traits.descriptors);
  for (std::size_t index = 0; index < records.size(); ++index) {
    if (index < fresh.size()) {
      fresh[index]->claim(records[index]);
      ++size_;
    } else {
      fresh.push_back(adopt(records[index], folder_.environment(records[index].id)));
    }
  }
  supply_.note_change();
}

void Fleet::lay_out(std::span<const Served> fresh, const Contents& contents, int cancel_fd) const {
  std::optional<fs::path> original = contents.folder();
  for (const Served& served : fresh) {
    const EnvironmentFolder folder = folder_.environment(served->id());
    folder.begin(served->record());
    if (original) {
      copy_tree({.from = *original,
                 .to = folder.workspace(),
                 .left_out = folder_.path().parent_path(),
                 .cancel_fd = cancel_fd});
      // The original may be changing, and this copy is not.
      original = folder.workspace();
    } else if (served->offer()->gives_own_folder()) {
      fs::create_directory(folder.workspace());
    }
  }
}

// The first `warm` of them have started already.
void Fleet::fill(const std::vector<Served>& fresh, std::size_t warm, const Contents& contents,
                 int cancel_fd) {
  lay_out(std::span{fresh}.subspan(warm), contents, cancel_fd);
  for_each_in_parallel(fresh, [&](const Served& served) {
    const ServedEnvironment::Use use{served, [] {}};
    start_backend(*use, cancel_fd);
    contents.pour_into(*use, cancel_fd);
  });
  // Nobody would learn their ids.
  Call{.cancel_fd = cancel_fd}.throw_if_cancelled();
  for (std::size_t index = 0; index < fresh.size(); ++index) {
    const EnvironmentFolder folder = folder_.environment(fresh[index]->id());
    index < warm ? folder.mark_whole_as(fresh[index]->record()) : folder.mark_whole();
  }
}

// Its record stays unfinished until it is handed out, so the next server clears it away.
Served Fleet::make_spare(const Offer& offer, int cancel_fd) {
  const Record record = new_record(offer, random_id(id_digits));
  const EnvironmentFolder folder = folder_.environment(record.id);
  std::unique_lock lock{mutex_};
  budget_.require_room(offer.traits.descriptors, /*is_for_pool=*/true);
  Served served = adopt(record, folder, Standing::spare);
  lock.unlock();
  try {
    lay_out({&served, 1}, seed_of(offer), cancel_fd);
    folder.sync_entry();
    warm_up(served, cancel_fd);
  } catch (...) {
    discard(served);
    throw;
  }
  return served;
}

std::vector<Served> Fleet::create(const Order& order) {
  if (order.contents &&
      (order.offer.pipeline.binding == Binding::place || !order.offer.traits.own_files)) {
    throw Error{Code::unsupported,
                "the pipeline " + in_quotes(order.offer.name) +
                    " works on one set of files, which a fork would overwrite; name another as "
                    "\"pipeline\", whose backend declares ownFiles"};
  }
  std::optional<Contents> contents;
  std::vector<Served> fresh = take_warm(order, contents);
  const std::size_t warm = fresh.size();
  try {
    reserve(order, fresh);
    if (!contents) {
      contents = order.contents ? order.contents() : seed_of(order.offer);
    }
    fill(fresh, warm, *contents, order.cancel_fd);
  } catch (...) {
    for_each_in_parallel(fresh, [this](const Served& served) { discard(served); });
    throw;
  }
  std::ranges::sort(fresh, {},
                    [](const Served& one) { return std::pair{one->summary().created, one->id()}; });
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
