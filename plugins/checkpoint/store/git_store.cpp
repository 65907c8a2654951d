// The store as a bare git repository on the host's disk.
// docs/internals/checkpoint-store.md gives the format.
#include <sys/file.h>

#include <envhost/stable_hash.hpp>
#include <list>
#include <thread>

#include "store/commits.hpp"
#include "store/layout.hpp"
#include "store/log.hpp"
#include "text/random_id.hpp"

namespace envhost::checkpoint {
namespace {

// Each hold is a lock on one byte of this empty file.
constexpr const char* holds_file = "envhost-commands";

fs::path note_name(std::string_view name) { return "envhost-" + std::string{name}; }

struct flock byte_lock(short type, std::int64_t key) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = key, .l_len = 1};
}

class ByteHold final : public Hold {
 public:
  ByteHold(const fs::path& store, std::int64_t key)
      : file_{open_file(store / holds_file, O_RDONLY | O_CREAT)}, key_{key} {
    set(F_RDLCK);
  }
  ByteHold(const ByteHold&) = delete;
  ByteHold& operator=(const ByteHold&) = delete;
  // Closing is not enough while a child that is being started has a copy of the descriptor.
  ~ByteHold() override { set(F_UNLCK); }

 private:
  void set(short type) const {
    struct flock lock = byte_lock(type, key_);
    ::fcntl(file_.get(), F_OFD_SETLK, &lock);
  }

  Fd file_;
  std::int64_t key_;
};

// What lasts from one transaction to the next.
struct GitStoreParts {
  StoreOptions options;
  fs::path folder = options.path;
  std::timed_mutex mutex{};
  Contents contents{folder};
  Log log{folder};
  SharedState state{};
  // The lock file's line as this host left it. Any other means that another host has been there.
  std::string line_as_left{};
  std::string host_id = random_id();
  std::string branch_set_to{};
  std::optional<std::string> noted_folder{};
};

class GitTransaction final : public Transaction {
 public:
  GitTransaction(GitStoreParts& store, const std::function<void()>& while_waiting)
      : store_{store}, among_threads_{store.mutex, std::defer_lock} {
    while (!among_threads_.try_lock_for(std::chrono::milliseconds{50})) {
      while_waiting();
    }
    lock(while_waiting);
    try {
      read_state();
    } catch (...) {
      unlock();
      throw;
    }
  }
  GitTransaction(const GitTransaction&) = delete;
  GitTransaction& operator=(const GitTransaction&) = delete;

  ~GitTransaction() override {
    try {
      save_state();
    } catch (const std::exception&) {
      store_.line_as_left.clear();
    }
    scratch_files_.clear();
    unlock();
  }

  ObjectId put(ObjectType type, std::string_view content) override {
    return contents_.put(type, content);
  }
  bool has(const ObjectId& id) override { return contents_.has(id); }
  Object get(const ObjectId& id) override {
    ImageFile file{.id = id};
    if (id.is_of_image() && !fetch_from_image) {
      throw Error{Code::unsupported, "that needs a file of an image which this environment lacks"};
    }
    if (id.is_of_image()) {
      fetch_from_image({&file, 1});
    }
    return contents_.get(file.id);
  }
  void put_chunk(const ObjectId& id, std::string_view bytes) override {
    contents_.put_chunk(id, bytes);
  }
  bool has_chunk(const ObjectId& id) override { return contents_.has_chunk(id); }
  std::string get_chunk(const ObjectId& id) override { return contents_.get_chunk(id); }
  std::optional<std::vector<ObjectId>> put_clone(int file) override {
    return contents_.put_clone(file);
  }
  bool may_clone() override { return contents_.may_clone(); }

  ObjectId put_commit(const Record& record, std::vector<NotCaptured> not_captured) override {
    const ObjectId parent = ObjectId::parse(record.change->from_id.value_or(""));
    return write_commit(contents_, record, has(parent) ? std::optional{parent} : std::nullopt,
                        std::move(not_captured));
  }

  std::vector<NotCaptured> not_captured_in(const ObjectId& commit) override {
    return read_commit(contents_, commit).not_captured;
  }

  void set_image_ref(const ObjectId& tree) override { set_ref(store_.folder, "refs/image", tree); }

  void flush() override { contents_.flush(); }

  void make_room() override {
    contents_.close();
    use_reserve();
  }

  std::int64_t size() override { return contents_.size(); }
  std::int64_t added() override { return contents_.added(); }

  std::int64_t free_space() override {
    const std::int64_t bytes = free_space_at(store_.folder);
    if (bytes >= 256 * limits::kib) {
      keep_reserve(store_.folder);
      return bytes;
    }
    use_reserve();
    return free_space_at(store_.folder);
  }

  void append(Record& record, bool sync) override {
    try {
      store_.log.append(record, sync);
    } catch (const Error& error) {
      if (!is_no_room(error)) {
        throw;
      }
      use_reserve();
      store_.log.append(record, sync);
    }
    if (record.change) {
      ++store_.state.changes;
      set_ref(store_.folder, "refs/sites/" + stable_hash(record.site()), record.commit_id());
    }
    // A step that put a new folder in the workspace's place has to be undone there.
    if (record.change && std::exchange(store_.noted_folder, record.folder) != record.folder) {
      note_folder(store_.folder, store_.options.workspace);
    }
    if (record.change || store_.branch_set_to != record.id) {
      set_ref(store_.folder, branch_of(record.session), record.commit_id());
      store_.branch_set_to = record.id;
    }
  }

  void for_each_record(const std::function<bool(Record&)>& visit) override {
    store_.log.for_each(visit);
  }
  std::optional<Record> head(const std::string& site) override { return store_.log.head(site); }
  std::int64_t next_sequence() override { return store_.log.next_sequence(); }

  SharedState& state() override { return store_.state; }

  void save_state() override {
    json::object fields = to_object(store_.state);
    fields["host"] = store_.host_id;
    if (std::string line = to_text(fields) + '\n'; line != store_.line_as_left) {
      if (::pwrite(file_.get(), line.data(), line.size(), 0) != std::ssize(line)) {
        throw write_failure();
      }
      store_.line_as_left = std::move(line);
    }
  }

  std::unique_ptr<Hold> hold(std::int64_t key) override {
    return std::make_unique<ByteHold>(store_.folder, key);
  }

  bool is_held(std::int64_t key) override {
    const Fd file = open_file(store_.folder / holds_file, O_RDONLY | O_CREAT);
    struct flock lock = byte_lock(F_WRLCK, key);
    return ::fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
  }

  std::optional<std::string> read_note(std::string_view name) override {
    return read_file(store_.folder / note_name(name));
  }

  void write_note(std::string_view name, std::string_view bytes, bool sync) override {
    if (sync) {
      replace_file(store_.folder, note_name(name), bytes);
    } else {
      NewFile{store_.folder, bytes}.move_to(store_.folder / note_name(name));
    }
  }

  void append_to_note(std::string_view name, std::string_view bytes) override {
    write_to_store(open_file(store_.folder / note_name(name), O_WRONLY | O_CREAT | O_APPEND).get(),
                   bytes);
  }

  void remove_note(std::string_view name) override {
    fs::remove(store_.folder / note_name(name));
    sync_folder(store_.folder);
  }

  std::string scratch_file(std::string_view bytes) override {
    return scratch_files_.emplace_back(store_.folder, bytes).path();
  }

  ObjectSizes sizes() override { return contents_.sizes(); }

  // Nothing may name an object any more by the time that it goes.
  void keep_only(const Survivors& survivors) override {
    begin_generation();
    store_.log.keep_only(survivors.records);
    reset_refs(store_.folder, contents_, store_.log);
    if (survivors.is_complete) {
      contents_.keep_only(survivors.objects);
    }
  }

  void discard_damaged() override {
    begin_generation();
    contents_.discard_damaged();
  }

  bool needs_compacting() override { return contents_.needs_compacting(); }
  void compact() override { contents_.compact(); }
  void share_contents_of(const std::string& store, bool copies) override {
    contents_.share_contents_of(store, copies);
  }

 private:
  void use_reserve() {
    release_reserve(store_.folder);
    uses_reserve_ = true;
  }

  void begin_generation() {
    store_.state.generation = random_id();
    save_state();
  }

  void open_lock(bool is_known) {
    file_.reset(is_known ? ::open((store_.folder / lock_file).c_str(), O_RDWR | O_CLOEXEC) : -1);
    // Deleting the store is how a user frees its disk, also while a host runs.
    if (!file_) {
      file_ = open_lock_file(store_.options);
    }
  }

  void lock(const std::function<void()>& while_waiting) {
    open_lock(/*is_known=*/!store_.line_as_left.empty());
    for (std::chrono::microseconds pause{200}; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0;
         pause = std::min(pause * 2, std::chrono::microseconds{10'000})) {
      if (errno != EWOULDBLOCK && errno != EINTR) {
        throw system_failure("cannot lock the checkpoint store");
      }
      while_waiting();
      std::this_thread::sleep_for(pause);
      open_lock(/*is_known=*/true);  // its holder may have set the store aside
    }
  }

  // Closing is not enough while a child that is being started has a copy of the descriptor.
  void unlock() {
    contents_.close();
    store_.log.close();
    // Whatever has filled the disk would take the rest of the reserve too.
    if (uses_reserve_) {
      keep_reserve(store_.folder, /*takes_last_bytes=*/true);
    }
    ::flock(file_.get(), LOCK_UN);
  }

  void read_state() {
    const std::string& left = store_.line_as_left;
    if (!left.empty() && read_at(file_.get(), 0, left.size()) == left) {
      return;
    }
    store_.line_as_left.clear();
    store_.branch_set_to.clear();
    complete_layout(store_.options, contents_);
    const std::string text = read_all(file_.get(), 16 * limits::mib);
    try {
      store_.state = from_object<SharedState>(parse_object(text.substr(0, text.find('\n'))));
    } catch (const Error&) {
      store_.state = {.generation = random_id()};
      store_.log.for_each([this](const Record& record) {
        store_.state.changes += record.change ? 1 : 0;
        return true;
      });
    }
    // If this host is killed, the next must see that it was here, and clear up after it.
    save_state();
  }

  GitStoreParts& store_;
  Contents& contents_ = store_.contents;
  std::unique_lock<std::timed_mutex> among_threads_;
  Fd file_;
  bool uses_reserve_ = false;
  std::list<NewFile> scratch_files_;
};

class GitStore final : public Store {
 public:
  explicit GitStore(StoreOptions options) : parts_{std::move(options)} {}

  [[nodiscard]] std::string path() const override { return parts_.options.path; }

  [[nodiscard]] bool has_note(std::string_view name) const override {
    return ::access((parts_.options.path + "/envhost-").append(name).c_str(), F_OK) == 0;
  }

  std::unique_ptr<Transaction> begin(const std::function<void()>& while_waiting) override {
    return std::make_unique<GitTransaction>(parts_, while_waiting);
  }

  void erase() override { fs::remove_all(parts_.folder); }

 private:
  GitStoreParts parts_;
};

}  // namespace

std::unique_ptr<Store> open_git_store(StoreOptions options) {
  return std::make_unique<GitStore>(std::move(options));
}

}  // namespace envhost::checkpoint
