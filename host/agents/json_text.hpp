// Edits a JSON file in place, so that its order, spacing and comments stay as the user saved them.
#pragma once

#include <envhost/fields.hpp>
#include <variant>

namespace envhost::host::agents {

class JsonText {
 public:
  using Path = std::vector<std::variant<std::string, std::size_t>>;

  // Empty text counts as an empty object. Throws invalid_argument, which names `file`.
  JsonText(std::string text, std::string file);

  [[nodiscard]] const std::string& text() const { return text_; }
  // Null if there is no such value.
  [[nodiscard]] json::value at(const Path& path) const;

  // Adds a member, or with an index appends an item. Makes the containers above it.
  void add(Path path, json::value value);
  // Also removes each container above it that it leaves empty.
  void remove(Path path);

 private:
  struct Item {
    std::size_t start;  // of its key, if it has one
    std::size_t value;
    std::size_t end;
  };

  [[nodiscard]] std::size_t skip_blanks(std::size_t at) const;
  [[nodiscard]] std::size_t skip_value(std::size_t at) const;
  [[nodiscard]] std::vector<Item> items_in(const Item& container) const;
  [[nodiscard]] std::optional<Item> find(const Path& path) const;
  [[nodiscard]] json::value parse(std::size_t start, std::size_t end) const;

  std::string text_;
  std::string file_;
};

}  // namespace envhost::host::agents
