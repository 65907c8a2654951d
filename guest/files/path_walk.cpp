#include "guest/files/path_walk.hpp"

#include "guest/files/tree_walker.hpp"

namespace envhost::guest {
namespace {

constexpr int most_links = 40;
constexpr int path_flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

class Walk {
 public:
  Walk(Fd boundary, const std::string& boundary_path, const ResolveOptions& how,
       const std::string& shown)
      : boundary_path_{boundary_path}, how_{how}, shown_{shown} {
    inside_.push_back({std::move(boundary), "."});
  }

  Location run(std::string_view path) {
    queue(path);
    while (!todo_.empty()) {
      std::string name = std::move(todo_.back());
      todo_.pop_back();
      if (name == "..") {
        go_up();
      } else if (!todo_.empty() || outside_) {
        go_down(name);
      } else if (!how_.follow_last_link || !follow_link(name)) {
        return located(std::move(name));
      }
    }
    if (outside_) {
      throw escape();
    }
    std::string name = inside_.back().name;
    if (inside_.size() > 1) {
      inside_.pop_back();
    }
    return located(std::move(name));
  }

 private:
  struct Folder {
    Fd fd;
    std::string name;
  };

  [[nodiscard]] int here() const { return outside_ ? outside_.get() : inside_.back().fd.get(); }

  void queue(std::string_view path) {
    if (path.starts_with('/')) {
      inside_.resize(1);
      // The usual case needs no walk down from the root.
      if (const std::string prefix = join_path(boundary_path_, ""); path.starts_with(prefix)) {
        path.remove_prefix(prefix.size());
        outside_.reset();
      } else {
        move_outside(Fd{::open("/", path_flags)});
      }
    }
    while (!path.empty()) {
      const std::size_t start = path.rfind('/') + 1;
      if (const std::string_view name = path.substr(start); !name.empty() && name != ".") {
        todo_.emplace_back(name);
      }
      path = path.substr(0, start == 0 ? 0 : start - 1);
    }
  }

  void go_up() {
    if (is_guarded()) {
      how_.denied->check(path_of("."), /*is_folder=*/true, shown_);
    }
    if (!outside_ && inside_.size() > 1) {
      inside_.pop_back();
    } else {
      move_outside(Fd{::openat(here(), "..", path_flags)});
    }
  }

  void go_down(const std::string& name) {
    Fd folder{::openat(here(), name.c_str(), path_flags)};
    if (!folder && errno == ENOENT && !outside_ && how_.make_parents &&
        std::ranges::find(todo_, "..") == todo_.end()) {
      if (is_guarded()) {
        const std::string end = check_ahead(name);
        if (how_.before_making) {
          how_.before_making(end);
        }
      }
      if (::mkdirat(here(), name.c_str(), 0777) == 0 || errno == EEXIST) {
        folder.reset(::openat(here(), name.c_str(), path_flags));
      }
    }
    if (!folder) {
      const int cause = errno;
      if ((!todo_.empty() || how_.follow_last_link) && follow_link(name)) {
        return;
      }
      if (is_guarded()) {
        check_ahead(name);
      }
      // The error must not reveal whether a path outside the boundary exists.
      throw outside_ ? escape() : system_failure("cannot reach " + in_quotes(shown_), cause);
    }
    if (outside_) {
      move_outside(std::move(folder));
    } else {
      inside_.push_back({std::move(folder), name});
    }
  }

  bool follow_link(const std::string& name) {
    const std::optional<std::string> target = read_link(here(), name);
    if (target) {
      if (is_guarded()) {
        how_.denied->check(path_of(name), /*is_folder=*/true, shown_);
        check_ahead(name);
      }
      if (++links_ > most_links) {
        throw system_failure("cannot reach " + in_quotes(shown_), ELOOP);
      }
      queue(*target);
    }
    return target.has_value();
  }

  // Moves the walk to a folder outside the boundary, or back inside if the folder is the boundary.
  void move_outside(Fd folder) {
    struct stat found{};
    struct stat boundary{};
    if (::fstat(folder.get(), &found) != 0 || ::fstat(inside_[0].fd.get(), &boundary) != 0) {
      throw escape();
    }
    outside_ = identity_of(found) == identity_of(boundary) ? Fd{} : std::move(folder);
  }

  // A check of denied paths also covers the folders above, so one is needed only where the walk
  // goes up, follows a link, makes a folder, fails or ends.
  [[nodiscard]] bool is_guarded() const { return how_.denied != nullptr && !outside_; }

  // Checks and gives the path that the rest of the walk spells, up to any "..".
  // NOLINTNEXTLINE(modernize-use-nodiscard): the check is the point
  std::string check_ahead(const std::string& name) const {
    std::string path = path_of(name);
    auto next = todo_.rbegin();
    for (; next != todo_.rend() && *next != ".."; ++next) {
      path.append(1, '/').append(*next);
    }
    how_.denied->check(path, next != todo_.rend() || how_.becomes_folder, shown_);
    return path;
  }

  [[nodiscard]] std::string path_of(const std::string& name) const {
    std::string path = boundary_path_;
    for (const Folder& folder : std::span{inside_}.subspan(1)) {
      path = join_path(path, folder.name);
    }
    return name == "." ? path : join_path(path, name);
  }

  Location located(std::string name) {
    std::string path = path_of(name);
    // Few paths match a rule, so the file's type is looked up only after a match.
    if (is_guarded() && (how_.denied->rule_for(path, true) != nullptr ||
                         how_.denied->rule_for(path, false) != nullptr)) {
      const std::optional<struct stat> status = stat_at(here(), name);
      const bool is_folder = status && (S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
      how_.denied->check(path, is_folder || how_.becomes_folder, shown_);
    }
    return {std::move(inside_.back().fd), std::move(name), std::move(path)};
  }

  [[nodiscard]] Error escape() const {
    return {Code::outside_workspace, in_quotes(shown_) + (links_ > 0 ? " leads by a link" : " is") +
                                         " outside " + in_quotes(boundary_path_) +
                                         "; use a path inside that folder"};
  }

  const std::string& boundary_path_;
  const ResolveOptions& how_;
  const std::string& shown_;
  std::vector<Folder> inside_;     // the boundary first
  Fd outside_;                     // open while the walk stands outside
  std::vector<std::string> todo_;  // last first
  int links_ = 0;
};

}  // namespace

Location resolve_beneath(Fd boundary, const std::string& boundary_path, std::string_view path,
                         const ResolveOptions& how, const std::string& shown) {
  return Walk{std::move(boundary), boundary_path, how, shown}.run(path);
}

}  // namespace envhost::guest
