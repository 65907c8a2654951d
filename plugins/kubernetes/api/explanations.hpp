// Turns a refusal, or the lack of an answer, into an error that names the cause and the fix.
#pragma once

#include "api/endpoint.hpp"
#include "api/kubeconfig.hpp"

namespace envhost::kubernetes {

Refusal explain(const http_client::Response& response, const KubeContext& context,
                const Endpoint& endpoint);
Error explain(const http_client::Failure& failure, const KubeContext& context,
              const Endpoint& endpoint);

}  // namespace envhost::kubernetes
