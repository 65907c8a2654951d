// Before any test: whether the pipeline starts, and how it can be given a scratch folder.
#pragma once

#include "tests/conformance/fixture/subject.hpp"

namespace envhost::conformance {

// Sets the subject's placement, and writes nothing where its commands start. Throws Error.
void survey(test::Subject& subject);

}  // namespace envhost::conformance
