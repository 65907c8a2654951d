// Values that many environments have alike, kept once for as long as one of them holds it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace envhost::host {

// Safe from many threads.
template <class Value>
class Interned {
 public:
  // `make` gives the value for that key, and is called only if nobody holds it.
  std::shared_ptr<const Value> get(const std::string& key, const auto& make) {
    const std::lock_guard lock{mutex_};
    std::erase_if(values_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<const Value>& known = values_[key];
    std::shared_ptr<const Value> value = known.lock();
    if (!value) {
      known = value = std::make_shared<const Value>(make());
    }
    return value;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Value>> values_;
};

}  // namespace envhost::host
