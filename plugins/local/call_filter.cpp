// The system calls that confined commands may not make. Ordinary work needs none of them, and they
// are where most attacks on the kernel begin. Debuggers work, since ptrace reaches only the
// environment's own processes.
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include "confinement.hpp"
#include "link/run_program.hpp"

namespace envhost::local {
namespace {

constexpr std::array refused_calls{SCMP_SYS(acct),
                                   SCMP_SYS(add_key),
                                   SCMP_SYS(bpf),
                                   SCMP_SYS(delete_module),
                                   SCMP_SYS(finit_module),
                                   SCMP_SYS(fsconfig),
                                   SCMP_SYS(fsmount),
                                   SCMP_SYS(fsopen),
                                   SCMP_SYS(fspick),
                                   SCMP_SYS(init_module),
                                   SCMP_SYS(kexec_file_load),
                                   SCMP_SYS(kexec_load),
                                   SCMP_SYS(keyctl),
                                   SCMP_SYS(mount),
                                   SCMP_SYS(mount_setattr),
                                   SCMP_SYS(move_mount),
                                   SCMP_SYS(open_by_handle_at),
                                   SCMP_SYS(open_tree),
                                   SCMP_SYS(perf_event_open),
                                   SCMP_SYS(pivot_root),
                                   SCMP_SYS(quotactl),
                                   SCMP_SYS(reboot),
                                   SCMP_SYS(request_key),
                                   SCMP_SYS(setns),
                                   SCMP_SYS(swapoff),
                                   SCMP_SYS(swapon),
                                   SCMP_SYS(syslog),
                                   SCMP_SYS(umount2),
                                   SCMP_SYS(userfaultfd)};

// Programs fall back on other calls if these seem to be missing. A filter cannot read their flags.
constexpr std::array missing_calls{SCMP_SYS(clone3), SCMP_SYS(io_uring_enter),
                                   SCMP_SYS(io_uring_register), SCMP_SYS(io_uring_setup)};

std::string compile_filter() {
  const std::unique_ptr<void, void (*)(void*)> filter{::seccomp_init(SCMP_ACT_ALLOW),
                                                      ::seccomp_release};
  const auto check = [](int outcome) {
    if (outcome < 0) {
      throw system_failure("cannot make the system call filter", -outcome);
    }
  };
  const auto refuse = [&](int error, int call, std::initializer_list<scmp_arg_cmp> tests = {}) {
    check(::seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), call,
                                   static_cast<unsigned>(tests.size()), tests.begin()));
  };
  const auto low_half_is = [](unsigned argument, scmp_datum_t value) {
    return scmp_arg_cmp{argument, SCMP_CMP_MASKED_EQ, 0xFFFFFFFF, value};
  };
  // A 32-bit program has other numbers for its calls, so the rules are made for those too.
  if (const std::uint32_t own = ::seccomp_arch_native();
      own == SCMP_ARCH_X86_64 || own == SCMP_ARCH_AARCH64) {
    check(
        ::seccomp_arch_add(filter.get(), own == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM));
  }
  check(::seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
  for (const int call : refused_calls) {
    refuse(EPERM, call);
  }
  for (const int call : missing_calls) {
    refuse(ENOSYS, call);
  }
  for (const int call : {SCMP_SYS(clone), SCMP_SYS(unshare)}) {
    refuse(EPERM, call, {{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}});
  }
  for (const scmp_datum_t request : {TIOCSTI, TIOCLINUX}) {
    refuse(EPERM, SCMP_SYS(ioctl), {low_half_is(1, request)});
  }
  // Some families, such as AF_VSOCK, lead past a network namespace.
  refuse(EAFNOSUPPORT, SCMP_SYS(socket), {{0, SCMP_CMP_GT, AF_NETLINK}});
  for (scmp_datum_t family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) {
      refuse(EAFNOSUPPORT, SCMP_SYS(socket), {{0, SCMP_CMP_EQ, family}});
    }
  }
  const Fd file = link::memory_file();
  check(::seccomp_export_bpf(filter.get(), file.get()));
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), std::numeric_limits<std::uint16_t>::max());
}

}  // namespace

const std::string& call_filter() {
  static const std::string program = compile_filter();
  return program;
}

}  // namespace envhost::local
