#include "lib/trees/trees.hpp"

#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <boost/test/unit_test.hpp>
#include <envhost/fd.hpp>
#include <fstream>
#include <thread>

#include "text/random_id.hpp"

namespace envhost {
namespace {

namespace fs = std::filesystem;
using boost::unit_test::precondition;

constexpr uid_t other_user = 1234;

struct stat facts_of(const fs::path& path) {
  struct stat facts{};
  BOOST_REQUIRE_MESSAGE(::lstat(path.c_str(), &facts) == 0, path);
  return facts;
}

std::string text_of(const fs::path& path) {
  return read_all(Fd::checked(::open(path.c_str(), O_RDONLY), path.native()).get(), 1U << 30U);
}

void write(const fs::path& path, std::string_view text = "") {
  fs::create_directories(path.parent_path());
  std::ofstream{path} << text;
}

template <class Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string{name_of(error.code())} + ": " + error.what();
  }
  return "no failure";
}

// Deeper than a path can name.
void nest(const fs::path& top, int depth) {
  Fd here{::open(top.c_str(), O_RDONLY)};
  for (int level = 0; level < depth; ++level) {
    ::mkdirat(here.get(), "a-long-name", ACCESSPERMS);
    here = Fd::checked(::openat(here.get(), "a-long-name", O_RDONLY), "cannot nest");
  }
}

boost::test_tools::assertion_result is_root(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result result{::geteuid() == 0};
  result.message() << "it needs root";
  return result;
}

boost::test_tools::assertion_result shows_holes(boost::unit_test::test_unit_id /*test*/) {
  const fs::path probe = fs::temp_directory_path() / ("envhost-" + random_id());
  constexpr off_t size = 8'000'000;
  write(probe, "head");
  fs::resize_file(probe, size);
  const Fd file = Fd::checked(::open(probe.c_str(), O_RDONLY), probe.native());
  boost::test_tools::assertion_result result{::lseek(file.get(), 0, SEEK_HOLE) < size};
  fs::remove(probe);
  result.message() << "the temporary folder's file system does not tell where holes are";
  return result;
}

// fuse-overlayfs works by whole paths.
boost::test_tools::assertion_result is_not_fuse(boost::unit_test::test_unit_id /*test*/) {
  struct statfs system{};
  ::statfs(fs::temp_directory_path().c_str(), &system);
  boost::test_tools::assertion_result result{system.f_type != FUSE_SUPER_MAGIC};
  result.message() << "the temporary folder is on FUSE, which may hold no path over PATH_MAX";
  return result;
}

struct Trees {
  Trees() {
    fs::create_directories(from);
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
    const rlimit few{128, descriptors.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &few);
  }
  Trees(const Trees&) = delete;
  Trees& operator=(const Trees&) = delete;
  ~Trees() {
    ::setfsuid(::geteuid());
    BOOST_CHECK_NO_THROW(remove_tree(top));
    ::setrlimit(RLIMIT_NOFILE, &descriptors);
  }

  // Root would pass every permission check.
  void heed_permissions() const {
    fs::permissions(top, fs::perms::all);
    fs::remove(from);
    ::setfsuid(other_user);
    fs::create_directory(from);
  }

  fs::path top = fs::temp_directory_path() / ("envhost-" + random_id());
  fs::path from = top / "from";
  fs::path to = top / "to";
  rlimit descriptors{};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(folder_tree, Trees)

BOOST_AUTO_TEST_CASE(a_copy_keeps_kinds_modes_and_times) {
  heed_permissions();
  write(from / "locked/file", "text");
  write(from / "shared");
  fs::create_directory_symlink("/", from / "link");
  fs::create_hard_link(from / "locked/file", from / "twin");
  ::mkfifo((from / "fifo").c_str(), 0640);
  ::mknod((from / "socket").c_str(), S_IFSOCK | 0600U, 0);
  const bool has_attributes = ::setxattr((from / "twin").c_str(), "user.a", "b", 1, 0) == 0;
  ::chmod((from / "twin").c_str(), 0444);
  ::chmod((from / "shared").c_str(), 0777);
  ::chmod((from / "locked").c_str(), 0555);
  const std::array names{"locked/file", "locked", "shared", "link", "twin", "fifo", "."};
  for (const char* name : names) {
    const std::array times{timespec{1000, 5}, timespec{2000, 7}};
    ::utimensat(AT_FDCWD, (from / name).c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  }
  copy_tree({from, to});
  for (const char* name : names) {
    BOOST_TEST(facts_of(to / name).st_mode == facts_of(from / name).st_mode, name);
    BOOST_TEST(facts_of(to / name).st_mtim.tv_sec == 2000, name);
  }
  BOOST_TEST(text_of(to / "locked/file") == "text");
  BOOST_TEST(fs::read_symlink(to / "link") == "/");
  BOOST_TEST(fs::equivalent(to / "twin", to / "locked/file"));
  BOOST_TEST(!fs::equivalent(to / "twin", from / "twin"));
  BOOST_TEST(!fs::exists(to / "socket"));
  BOOST_TEST((::getxattr((to / "twin").c_str(), "user.a", nullptr, 0) == 1) == has_attributes);
}

BOOST_AUTO_TEST_CASE(root_keeps_owners, *precondition(is_root)) {
  write(from / "file");
  BOOST_REQUIRE(::chown((from / "file").c_str(), other_user, other_user) == 0);
  ::chmod((from / "file").c_str(), 04755);
  copy_tree({from, to});
  BOOST_TEST(facts_of(to / "file").st_uid == other_user);
  BOOST_TEST(facts_of(to / "file").st_mode == facts_of(from / "file").st_mode);
}

BOOST_AUTO_TEST_CASE(holes_stay_holes, *precondition(shows_holes)) {
  (std::ofstream{from / "sparse"} << "head").seekp(4'000'000) << "middle";
  fs::resize_file(from / "sparse", 8'000'000);
  copy_tree({from, to});
  BOOST_TEST((text_of(to / "sparse") == text_of(from / "sparse")));
  BOOST_TEST(facts_of(to / "sparse").st_blocks <= 2 * facts_of(from / "sparse").st_blocks);
}

BOOST_AUTO_TEST_CASE(a_large_folder_is_copied_whole_through_a_link_at_the_top) {
  for (int number = 0; number < 700; ++number) {
    write(from / std::to_string(number), std::to_string(number));
  }
  fs::create_directory_symlink(from, top / "link");
  copy_tree({top / "link", to});
  for (int number = 0; number < 700; ++number) {
    BOOST_TEST(text_of(to / std::to_string(number)) == std::to_string(number));
  }
}

BOOST_AUTO_TEST_CASE(a_copy_holds_neither_itself_nor_what_is_left_out) {
  write(from / "state/token");
  write(from / "kept");
  copy_tree({from, from / "copy", from / "state"});
  BOOST_TEST(fs::exists(from / "copy/kept"));
  BOOST_TEST(!fs::exists(from / "copy/copy"));
  BOOST_TEST(!fs::exists(from / "copy/state"));
}

BOOST_AUTO_TEST_CASE(copying_has_a_depth_limit_and_removing_has_none, *precondition(is_not_fuse)) {
  nest(from, 512);
  copy_tree({from, to});
  nest(from, 1500);
  const std::string failure = failure_of([&] { copy_tree({from, top / "deeper"}); });
  BOOST_TEST(failure.find("more than 512 deep") != std::string::npos, failure);
  remove_tree(from);
  BOOST_TEST(!fs::exists(from));
}

BOOST_AUTO_TEST_CASE(a_failure_names_its_path_and_a_cancelled_copy_ends) {
  heed_permissions();
  write(from / "in/secret");
  fs::permissions(from / "in/secret", fs::perms::none);
  BOOST_TEST(failure_of([&] { copy_tree({from, to}); }) ==
             "permission_denied: cannot copy " + in_quotes((from / "in/secret").native()) +
                 ": Permission denied");
  const Flag cancel;
  cancel.raise();
  BOOST_TEST(failure_of([&] {
               copy_tree({from, top / "next", {}, cancel.fd()});
             }).starts_with("cancelled"));
}

BOOST_AUTO_TEST_CASE(entries_may_vanish_or_turn_into_links_meanwhile) {
  write(top / "outside/secret");
  const std::jthread churn{[this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      write(from / "changing/file");
      fs::remove_all(from / "changing");
      fs::create_directory_symlink(top / "outside", from / "changing");
      fs::remove(from / "changing");
    }
  }};
  for (int round = 0; round < 200; ++round) {
    copy_tree({from, to});
    BOOST_TEST((fs::is_symlink(to / "changing") || !fs::exists(to / "changing/secret")));
    remove_tree(to);
  }
}

BOOST_AUTO_TEST_CASE(removal_opens_locked_folders_and_follows_no_link) {
  heed_permissions();
  write(top / "outside/kept");
  write(from / "read-only/shut/file");
  fs::create_directory_symlink(top / "outside", from / "link");
  fs::create_directory_symlink(top / "outside", to);
  ::chmod((from / "read-only/shut").c_str(), 0);
  ::chmod((from / "read-only").c_str(), 0555);
  for (const fs::path& path : {from / "", to, top / "missing", top / "missing/too"}) {
    remove_tree(path);
    BOOST_TEST(!fs::exists(fs::symlink_status(path)), path);
  }
  BOOST_TEST(fs::exists(top / "outside/kept"));
}

BOOST_AUTO_TEST_CASE(removal_stops_at_a_mount, *precondition(is_root)) {
  write(top / "outside/kept");
  fs::create_directory(from / "mount");
  if (::mount((top / "outside").c_str(), (from / "mount").c_str(), nullptr, MS_BIND, nullptr) !=
      0) {
    BOOST_WARN_MESSAGE(false, "skipped, as mounting is not allowed here");
    return;
  }
  const std::string failure = failure_of([&] { remove_tree(from); });
  ::umount2((from / "mount").c_str(), MNT_DETACH);
  BOOST_TEST(failure.find("unmount it first") != std::string::npos, failure);
  BOOST_TEST(fs::exists(top / "outside/kept"));
}

BOOST_AUTO_TEST_CASE(a_copy_for_a_move_is_whole_or_refused) {
  write(from / "folder/file", "text");
  fs::create_hard_link(from / "folder/file", from / "folder/same");
  fs::create_symlink("folder", from / "link");
  BOOST_REQUIRE(::mkfifo((from / "folder/pipe").c_str(), 0640) == 0);
  fs::create_directory(to);
  const Fd source{::open(from.c_str(), O_PATH)};
  const Fd destination{::open(to.c_str(), O_RDONLY)};
  const auto copy = [&](const std::string& name) {
    return failure_of([&] { copy_for_move({source.get(), name, name}, destination.get(), -1); });
  };

  BOOST_TEST(copy("folder") == "no failure");
  BOOST_TEST(text_of(to / "folder/same") == "text");
  BOOST_TEST(facts_of(to / "folder/file").st_nlink == 2);
  BOOST_TEST(facts_of(to / "folder/file").st_mode == facts_of(from / "folder/file").st_mode);
  BOOST_TEST(fs::is_fifo(to / "folder/pipe"));
  BOOST_TEST(copy("link") == "no failure");
  BOOST_TEST(fs::read_symlink(to / "link") == "folder");

  fs::create_directory(from / "run");
  BOOST_REQUIRE(::mknod((from / "run/socket").c_str(), S_IFSOCK | 0600, 0) == 0);
  BOOST_TEST(copy("run").starts_with(R"(unsupported: cannot move "run/socket")"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost
