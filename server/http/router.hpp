// Finds what answers a method and a path.
#pragma once

#include "server/http/exchange.hpp"

namespace envhost::server::http {

template <class Answer>
class Router {
 public:
  // In `path`, "*" matches any one segment. If several paths match, the first one added wins.
  void add(std::string_view method, std::string_view path, Answer answer) {
    auto route = std::ranges::find(routes_, path, &Route::path);
    if (route == routes_.end()) {
      route = routes_.insert(route, {path, split(path.substr(1), '/')});
    }
    route->answers.emplace(method, std::move(answer));
  }

  // Returns null if no path matches. Throws a 405 if a path matches but the method does not.
  [[nodiscard]] const Answer* find(const RequestHead& head) const {
    const auto fits = [](std::string_view wanted, const std::string& given) {
      return wanted == "*" ? !given.empty() : wanted == given;
    };
    const auto route = std::ranges::find_if(routes_, [&](const Route& candidate) {
      return std::ranges::equal(candidate.segments, head.segments, fits);
    });
    if (route == routes_.end()) {
      return nullptr;
    }
    if (const auto found = route->answers.find(head.method); found != route->answers.end()) {
      return &found->second;
    }
    std::string methods;
    for (const auto& [method, answer] : route->answers) {
      methods.append(methods.empty() ? "" : ", ").append(method);
    }
    throw HttpError{
        405, Code::unsupported, "this route takes only " + methods, {{"Allow", methods}}};
  }

 private:
  // The views point at string literals.
  struct Route {
    std::string_view path;
    std::vector<std::string_view> segments;
    std::map<std::string_view, Answer> answers{};
  };

  std::vector<Route> routes_;
};

}  // namespace envhost::server::http
