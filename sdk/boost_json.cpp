// Boost.JSON, compiled once, so that the static guest and every plugin can link it.
#include <boost/json/src.hpp>
