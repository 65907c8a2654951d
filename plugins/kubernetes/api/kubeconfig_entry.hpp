// One cluster, user or context of a kubeconfig, or a part of one.
#pragma once

#include <envhost/document.hpp>
#include <filesystem>
#include <vector>

namespace envhost::kubernetes {

// A key that is absent reads as empty. Messages name keys and never values, which may be secret.
class Entry {
 public:
  Entry() = default;
  // `label` is like `user "alice"`.
  Entry(json::object fields, std::filesystem::path file, std::string label)
      : fields_{std::move(fields)}, file_{std::move(file)}, label_{std::move(label)} {}

  [[nodiscard]] const json::object& fields() const { return fields_; }
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  // A relative one starts at the kubeconfig's folder.
  [[nodiscard]] std::string path(std::string_view key) const;
  // KEY-data, decoded. It is an error to give the file KEY as well.
  [[nodiscard]] std::string data(const std::string& key) const;
  [[nodiscard]] Entry part(std::string_view key, const std::string& label = "") const;
  [[nodiscard]] std::vector<Entry> parts(std::string_view key) const;

  // Like `user "alice" in /home/alice/.kube/config`.
  [[nodiscard]] std::string origin() const { return label_ + " in " + file_.string(); }
  [[nodiscard]] Error mistake(const std::string& what, Code code = Code::invalid_argument) const {
    return {code, origin() + ": " + what};
  }

 private:
  [[nodiscard]] const json::value* find(std::string_view key) const;
  [[nodiscard]] const json::array& list(std::string_view key) const;
  [[nodiscard]] std::string as_text(const json::value& value, std::string_view key) const;
  [[nodiscard]] const json::object& as_map(const json::value& value, std::string_view key) const;

  json::object fields_;
  std::filesystem::path file_;
  std::string label_;
};

}  // namespace envhost::kubernetes
