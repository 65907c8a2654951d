#define BOOST_TEST_MODULE envhost
#include <boost/test/unit_test.hpp>
