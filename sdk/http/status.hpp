// What a refusal's HTTP status means, where the server's own API says nothing more exact.
#pragma once

#include <envhost/error.hpp>

namespace envhost::http_client {

inline Code code_of_refusal(int status) {
  switch (status) {
    case 400:
    case 422:
      return Code::invalid_argument;
    case 401:
    case 403:
      return Code::permission_denied;
    case 404:
      return Code::not_found;
    case 413:
    case 507:
      return Code::too_large;
    case 429:
      return Code::busy;
    default:
      return Code::unavailable;
  }
}

}  // namespace envhost::http_client
