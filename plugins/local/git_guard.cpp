#include "git_guard.hpp"

#include <fstream>
#include <ranges>

#include "paths/real_path.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::local {
namespace {

// It follows the definitions of $envhost_git and is_fixed. Where it cannot be exact, it lists too
// much.
constexpr std::string_view guard_script = R"script(
case ${0##*/} in git-*) set -- "${0##*/git-}" "$@" ;; esac

ask() {
  "$envhost_git" -c core.quotePath=false -c diff.relative=false -c log.showSignature=false \
    -c log.showRoot=true -c log.follow=false "$@" 2>/dev/null </dev/null
}
differing() { ask diff --name-only --no-renames --ignore-submodules=dirty "$@"; }
committed() { ask log --name-only --no-renames --format= "$@" --; }
untracked() {
  ask ls-files --full-name --others "$@"
  ask ls-files --full-name --others --directory "$@"
}
has() {
  for flag; do case "$flags " in *" $flag "*) return 0 ;; esac; done
  return 1
}
object() {
  case $1 in
    -) set -- '@{-1}' ;;
    *...*) ask merge-base "$(object "${1%%...*}")" "$(object "${1#*...}")"; return ;;
  esac
  ask rev-parse --quiet --verify "${1:-HEAD}"
}
autostashed() {
  has --no-autostash && return
  if has --autostash || [ "$(ask config --bool "$1.autoStash")" = true ]; then
    differing "$head" --
  fi
}

# Prints the files that a command could write, from the top of the work tree.
written_by() {
  verb=$1 flags='' source='' before_paths=''
  shift
  if [ "$verb" = stash ]; then
    case ${1:--} in -*) verb='stash push' ;; *) verb="stash $1"; shift ;; esac
  fi
  case $verb in
    checkout) valued='-b -B --orphan --conflict' ;;
    switch) valued='-c -C --create --force-create --orphan --conflict' ;;
    restore) valued='-s --source --conflict' ;;
    merge) valued='-m --message -F --file -s --strategy -X --strategy-option --into-name' ;;
    rebase) valued='-x --exec -s --strategy -X --strategy-option' ;;
    cherry-pick | revert) valued='-m --mainline --strategy -X --strategy-option' ;;
    clean) valued='-e --exclude' ;;
    stash*) valued='-m --message' ;;
    *) valued='' ;;
  esac
  # Only the words that are no options stay in "$@".
  option='' count=0
  for word; do
    shift
    if [ -n "$option" ]; then
      source=$word option=''
    elif [ -n "$before_paths" ]; then
      set -- "$@" "$word"
    else
      case $word in
        --) before_paths=$count ;;
        --onto=*) set -- "$@" "${word#*=}" ;;
        --source=*) source=${word#*=} ;;
        --*) flags="$flags ${word%%=*}"; case " $valued " in *" $word "*) option=$word ;; esac ;;
        -[!0-9]*)
          word=${word#-}
          while [ -n "$word" ]; do
            flag=-${word%"${word#?}"} word=${word#?}
            flags="$flags $flag"
            case " $valued " in *" $flag "*) source=$word; [ -n "$word" ] || option=$flag; break ;; esac
          done ;;
        *) set -- "$@" "$word"; count=$((count + 1)) ;;
      esac
    fi
  done
  has -h --help --quit --continue --edit-todo --show-current-patch && return
  has --pathspec-from-file && set -- "$@" :/
  head=$(object HEAD) || head=$(ask hash-object -t tree --stdin)
  if has --abort --skip; then
    case $verb in rebase) differing "$head" -- ;; *) differing --cached "$head" -- ;; esac
    for file in rebase-merge/orig-head rebase-apply/orig-head sequencer/head; do
      file=$(ask rev-parse --git-path $file)
      has --abort && [ -f "$file" ] && read -r start <"$file" && differing "$head" "$start" --
    done
    return
  fi
  case $verb in
    checkout | switch)
      target=''
      if [ $# -gt 0 ] && [ "$before_paths" != 0 ]; then
        target=$(object "$1") ||
          target=$(ask for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$1")
        [ -z "$target" ] || shift
      fi
      if [ "$verb" = switch ] && has --orphan; then
        target=$(ask hash-object -t tree --stdin)
      fi
      if [ $# -gt 0 ] || has -p --patch; then
        differing $target -- "$@"
      else
        differing "$head" "${target:-$head}" --
        has -f --force --discard-changes -m --merge && differing "${target:-$head}" --
      fi ;;
    restore | checkout-index)
      if has -S --staged; then
        has -W --worktree || return
        source=${source:-$head}
      fi
      differing ${source:+"$(object "$source")"} -- "$@" ;;
    reset)
      has --hard && differing "$(object "${1-}" || echo "$head")" --
      has --merge && differing --cached "$(object "${1-}")" --
      has --keep && differing "$head" "$(object "${1-}")" -- ;;
    read-tree) has -u && for word; do differing "$word" --; done ;;
    merge)
      autostashed merge
      [ $# -gt 0 ] || set -- '@{upstream}'
      for word; do
        target=$(object "$word") || continue
        start=$(ask merge-base "$head" "$target") || start=$head
        differing "$start" "$target" --
      done ;;
    rebase)
      autostashed rebase
      has --root && committed "$head"
      [ $# -gt 0 ] || set -- '@{upstream}'
      for word; do
        target=$(object "$word") || continue
        differing "$head" "$target" --
        committed "$head...$target"
      done ;;
    cherry-pick | revert) committed -m --no-walk "$@" ;;
    'stash push' | 'stash save')
      if [ "$verb" = 'stash save' ] || [ $# = 0 ]; then set -- :/; fi
      differing --cached "$head" -- "$@"
      has -S --staged || differing -- "$@"
      has -u --include-untracked && untracked --exclude-standard -- "$@"
      has -a --all && untracked -- "$@" ;;
    'stash pop' | 'stash apply' | 'stash branch')
      [ "$verb" = 'stash branch' ] && [ $# -gt 0 ] && shift
      case ${1:-0} in *[!0-9]*) target=$1 ;; *) target="stash@{${1:-0}}" ;; esac
      differing "$target^" "$target" --
      ask ls-tree -r --name-only --full-tree "$target^3"
      [ "$verb" = 'stash branch' ] && differing "$head" "$target^" -- ;;
    clean)
      has -n --dry-run && return
      if has -x -X; then untracked -- "$@"; else untracked --exclude-standard -- "$@"; fi ;;
    rm | mv)
      has -n --dry-run --cached && return
      [ "$verb" = mv ] && for word; do count=$((count - 1)); shift; [ $count = 0 ] || set -- "$@" "$word"; done
      [ $# = 0 ] || ask ls-files --full-name -- "$@" ;;
    am | apply)
      has --check --stat --numstat --summary --cached && ! has --apply && return
      # Only am leaves the current folder.
      [ "$verb" = am ] && place=$top || place=.
      for word; do
        [ -f "$word" ] && "$envhost_git" -C "$place" apply --numstat <"$word" 2>/dev/null | cut -f 3-
      done
      [ -z "$patch" ] || "$envhost_git" -C "$place" apply --numstat <"$patch" 2>/dev/null | cut -f 3- ;;
    sparse-checkout) case ${1-} in list | check-rules) ;; *) ask ls-files --full-name :/ ;; esac ;;
  esac
}

# Prints the first fixed path that a command line could write.
obstacle() {
  while [ $# -gt 0 ]; do
    case $1 in
      -C) cd -P -- "${2:-.}" 2>/dev/null || return; shift ;;
      --git-dir) export GIT_DIR="$2"; shift ;;
      --work-tree) export GIT_WORK_TREE="$2"; shift ;;
      --git-dir=*) export GIT_DIR="${1#*=}" ;;
      --work-tree=*) export GIT_WORK_TREE="${1#*=}" ;;
      -c | --namespace | --config-env) shift ;;
      -*) ;;
      *) break ;;
    esac
    shift
  done
  unset GIT_LITERAL_PATHSPECS
  top=$(ask rev-parse --show-toplevel) || return
  written_by "$@" | while IFS= read -r name; do
    name=${name#\"}
    if [ -n "$name" ] && is_fixed "$top/${name%\"}"; then printf %s "$top/$name"; break; fi
  done
}

guarded() (
  patch='' verb=$1
  shift
  # A patch on stdin can be read only once.
  if [ "$verb" = am ] || [ "$verb" = apply ]; then
    reads=yes
    for word; do
      case $word in
        --abort | --skip | --continue | --resolved | -r | --quit | --show-* | --rebasing | -h | --help) reads='' ;;
        *) [ -f "$word" ] && reads='' ;;
      esac
    done
    if [ -n "$reads" ] && [ ! -t 0 ]; then
      patch=$(mktemp) && cat >"$patch" || exit
    fi
  fi
  printf '%s\n%s' "$patch" "$(obstacle "$@")"
)

verb_of() {
  while [ $# -gt 0 ]; do
    case $1 in
      -C | -c | --git-dir | --work-tree | --namespace | --config-env) [ $# = 1 ] || shift ;;
      -*) ;;
      *) break ;;
    esac
    shift
  done
  envhost_verb=${1-}
}

verb_of "$@"
case $envhost_verb in
  checkout | switch | restore | checkout-index | reset | read-tree | merge | rebase | cherry-pick | \
    revert | stash | clean | rm | mv | am | apply | sparse-checkout)
    envhost_found=$(guarded "$envhost_verb" "$@") || exit 128
    envhost_newline='
'
    envhost_patch=${envhost_found%%"$envhost_newline"*}
    if [ -n "$envhost_patch" ]; then exec <"$envhost_patch"; rm -f "$envhost_patch"; fi
    case $envhost_found in *"$envhost_newline"*)
      printf '%s\n' "envhost: git $envhost_verb was not run, and changed nothing. It would write ${envhost_found#*"$envhost_newline"}, which git cannot replace in this sandbox, and so would stop halfway. Limit it to other paths, as in \`git stash -- .\` or \`git restore --source BRANCH .\`, or ask the user to run it outside." >&2
      exit 128 ;;
    esac ;;
esac
exec "$envhost_git" "$@"
)script";

// A script could look for its neighbours, which it would not find from another place.
bool is_binary(const std::string& program) {
  std::string start(4, '\0');
  std::ifstream{program}.read(start.data(), std::ssize(start));
  return start == "\177ELF";
}

bool is_shown(const View& view, const std::string& path) {
  for (const Mount& mount : std::views::reverse(view.mounts)) {
    if (lies_in(path, mount.target)) {
      return mount.kind == Mount::Kind::read_only && mount.source == mount.target;
    }
  }
  return false;
}

// Returns the shell function is_fixed, or nothing if no path is. Inner mounts come first.
std::string fixed_paths_test(const View& view, const std::string& top) {
  std::string cases;
  bool has_any = false;
  const auto add = [&](const std::string& path, bool is_fixed) {
    // No folder that is a mount point can be removed.
    const std::string word = shell_quoted(path);
    cases += is_fixed ? word + " | " + word + "/*) true ;;\n"
                      : word + "/) true ;; " + word + "/*) false ;;\n";
    has_any = has_any || is_fixed;
  };
  for (const Mount& mount : std::views::reverse(view.mounts)) {
    if (lies_in(mount.target, top) &&
        (mount.target + '/').find("/.git/", top.size()) == std::string::npos) {
      add(mount.target,
          mount.kind != Mount::Kind::read_write && mount.kind != Mount::Kind::scratch);
    }
  }
  return has_any ? "is_fixed() {\ncase $1 in\n" + cases + "*) false ;;\nesac\n}\n" : "";
}

}  // namespace

void guard_git(View& view, const std::string& top, const Writable& writable) {
  const std::string test = fixed_paths_test(view, top);
  if (test.empty()) {
    return;
  }
  const std::string on_path = writable.safe_program("git");
  std::vector<Mount> added;
  for (const std::filesystem::path& program :
       std::set{real_path("/usr/bin/git"), real_path(on_path.empty() ? "/usr/bin/git" : on_path)}) {
    if (!is_shown(view, program) || !is_binary(program)) {
      continue;
    }
    // A relocatable git finds its libraries and helpers from its own place.
    const std::filesystem::path prefix = program.parent_path().parent_path();
    const std::string moved = "/.envhost/git-" + std::to_string(added.size());
    added.push_back({Mount::Kind::read_only, moved + "/bin/git", program});
    for (const char* name : {"lib", "lib64", "libexec", "share", "etc"}) {
      added.push_back({Mount::Kind::link, moved + '/' + name, prefix / name});
    }
    std::string script = "#!/bin/sh\nenvhost_git=" + moved + "/bin/git\n";
    script.append(test).append(guard_script);
    for (const std::filesystem::path& place :
         std::set{program, real_path(prefix / "lib/git-core/git"),
                  real_path(prefix / "libexec/git-core/git")}) {
      if (is_shown(view, place) && is_binary(place)) {
        added.push_back({Mount::Kind::script, place, script});
      }
    }
  }
  std::ranges::move(added, std::back_inserter(view.mounts));
}

}  // namespace envhost::local
