#include "server/fleet/token.hpp"

#include <sys/stat.h>

#include "host/core/folders.hpp"
#include "server/fleet/server_folder.hpp"
#include "text/random_id.hpp"

namespace envhost::host::service {

Token made_up_token(std::string origin) {
  // Older E2B clients take a key only in this shape.
  return {"e2b_" + random_id(40), std::move(origin)};
}

Token obtain_token(const PipelineChoice& choice, const fs::path& state_dir) {
  const fs::path file = state_dir / "token";
  std::optional<Token> token = find_token(choice);
  if (!token) {
    token = made_up_token(file);
    write_whole_file(file, token->secret + '\n');
  }
  if (token->origin == file) {
    ::chmod(file.c_str(), S_IRUSR | S_IWUSR);
  }
  if (!can_be_token(token->secret)) {
    throw Error{Code::invalid_argument, "the token in " + token->origin +
                                            " must be 1 to 512 ASCII characters with no space; " +
                                            "remove it to have one made up"};
  }
  return *token;
}

}  // namespace envhost::host::service
