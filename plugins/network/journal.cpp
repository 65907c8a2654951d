#include "journal.hpp"

#include <envhost/limits.hpp>

#include "rules.hpp"
#include "wire/step_connections.hpp"

namespace envhost::network {
namespace {

constexpr std::size_t most_entries = 4096;

std::string sentence_on(const NetworkConnection& connection) {
  const std::string place = host_and_port(connection.host, connection.port);
  return (connection.allowed ? "The connection to " + place + " failed: "
                             : "The sandbox refused a connection to " + place + ": ") +
         connection.problem.value_or("") + '.';
}

}  // namespace

Journal::Step::Step(Journal& journal, std::string execution_id) : journal_{journal} {
  const std::lock_guard lock{journal.mutex_};
  journal.last_started_ = execution_id;
  place_ = journal.running_.insert(journal.running_.end(), std::move(execution_id));
  start_ = journal.failures_;
  added_at_start_ = journal.added_;
}

Journal::Step::~Step() {
  const std::lock_guard lock{journal_.mutex_};
  journal_.running_.erase(place_);
}

std::vector<NetworkConnection> Journal::Step::connections() const {
  const std::lock_guard lock{journal_.mutex_};
  std::vector<NetworkConnection> own;
  for (auto entry = journal_.entries_.begin();
       added_at_start_ < journal_.added_ && entry != journal_.entries_.end() &&
       own.size() < wire::StepConnections::most;
       ++entry) {
    if (entry->added_at > added_at_start_ && entry->connection.step == *place_) {
      own.push_back(entry->connection);
    }
  }
  return own;
}

void Journal::add(NetworkConnection connection) {
  std::unique_lock lock{mutex_};
  connection.step = running_.empty() ? last_started_ : running_.back();
  const std::int64_t failed_at = connection.problem ? ++failures_ : 0;
  const auto key = [](const NetworkConnection& one) {
    return std::tie(one.port, one.allowed, one.host, one.step, one.problem);
  };
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (key(entry->connection) == key(connection)) {
      ++entry->connection.count;
      entry->failed_at = failed_at;
      entry->added_at = ++added_;
      return;
    }
  }
  entries_.push_back({connection, failed_at, ++added_});
  if (entries_.size() > most_entries) {
    entries_.pop_front();
    ++dropped_;
  }
  if (connection.allowed && used_.size() < most_entries) {
    used_.insert(host_and_port(connection.host, connection.port));
  }
  for (const auto& waiter : std::exchange(waiters_, {})) {
    if (const auto flag = waiter.lock()) {
      flag->raise();
    }
  }
  const bool has_command = !running_.empty();
  lock.unlock();
  setup_.emit(NetworkConnection::type, to_object(connection));
  // A person in `envhost shell` gets no result that could tell them.
  if (!connection.allowed && !has_command && !setup_.lasting && !is_quiet_) {
    setup_.log(LogLevel::warning, sentence_on(connection));
  }
}

std::string Journal::note_since(std::int64_t start) {
  constexpr std::size_t most_told = 5;
  const std::lock_guard lock{mutex_};
  start = std::min(start, std::exchange(told_, failures_));
  std::set<std::string> sentences;
  for (auto entry = entries_.begin(); start < failures_ && entry != entries_.end(); ++entry) {
    if (entry->failed_at > start) {
      sentences.insert(sentence_on(entry->connection));
    }
  }
  std::string note;
  std::for_each_n(
      sentences.begin(), std::min(sentences.size(), most_told),
      [&](const std::string& one) { note.append(note.empty() ? "" : " ").append(one); });
  return sentences.size() > most_told ? note + " list_connections has more." : note;
}

ListConnections::Result Journal::list(const ListConnections& request, const Call& call) {
  std::unique_lock lock{mutex_};
  if (request.wait_ms > 0 && request.offset >= dropped_ + std::ssize(entries_)) {
    const auto flag = std::make_shared<Flag>();
    std::erase_if(waiters_, [](const auto& waiter) { return waiter.expired(); });
    waiters_.push_back(flag);
    lock.unlock();
    std::array fds{pollfd{flag->fd(), POLLIN, 0}, pollfd{call.cancel_fd, POLLIN, 0}};
    poll_until(fds, after_ms(request.wait_ms));
    call.throw_if_cancelled();
    lock.lock();
  }
  ListConnections::Result page{.dropped = std::max<std::int64_t>(0, dropped_ - request.offset)};
  std::int64_t room = call.known_context().output_limit.value_or(limits::default_output_bytes);
  std::int64_t index = std::max<std::int64_t>(0, request.offset - dropped_);
  for (; index < std::ssize(entries_) && (room > 0 || page.connections.empty()); ++index) {
    page.connections.push_back(entries_[static_cast<std::size_t>(index)].connection);
    room -= std::ssize(to_text(to_object(page.connections.back())));
  }
  page.has_more = index < std::ssize(entries_);
  return page;
}

std::set<std::string> Journal::sufficient_rules() const {
  const std::lock_guard lock{mutex_};
  return used_;
}

}  // namespace envhost::network
