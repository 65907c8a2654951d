#include "host/core/validator.hpp"

#include "scratch_settings.hpp"

namespace envhost::host {
namespace {

std::string problem_of(std::string_view schema, std::string_view value) {
  check_schema(parse_object(schema), "the schema");
  json::value tree = json::parse(value);
  const auto violation = validate(tree, parse_object(schema));
  return violation ? violation->problem : "fits";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(validator)

BOOST_AUTO_TEST_CASE(each_keyword_admits_one_value_and_names_what_is_wrong_with_another) {
  const std::vector<std::array<const char*, 4>> cases{
      {R"({"pattern": "^[a-z]+$"})", R"("abc")", R"("abc\nrm")", "must match the pattern"},
      {R"({"pattern": "^[a-z]+$"})", "5", R"("abc\n")", "must match the pattern"},
      {R"({"pattern": "^.{2}$"})", R"("東京")", R"("abc")", "must match the pattern"},
      {R"({"minLength": 2})", R"("ab")", R"("é")", "must have at least 2 characters"},
      {R"({"maxLength": 2})", R"("東京")", R"("abc")", "must have at most 2 characters"},
      {R"({"minItems": 1})", "[0]", "[]", "must have at least 1 items"},
      {R"({"maxItems": 1})", "[0]", "[0, 0]", "must have at most 1 items"},
      {R"({"exclusiveMinimum": 0})", "0.5", "0", "must be more than 0"},
      {R"({"exclusiveMaximum": 1})", "0.5", "1", "must be less than 1"},
      {R"({"enum": [[1], 2.0]})", "[1.0]", "2.5", "has a value that is not allowed"},
      {R"({"required": ["a"], "allOf": [{"properties": {"a": {"type": "string"}}}]})",
       R"({"a": ""})", R"({"a": null})", "needs the key"},
      {R"({"oneOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"a": {"type": "null"}}}]})",
       R"({"a": null})", R"({"a": 1})", "fits none"},
      {R"({"const": "a"})", R"("a")", R"("b")", R"(must be "a")"},
      {R"({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]})", R"({"a": 1})",
       R"({"a": 1, "b": 1})", "must fit exactly one"},
      {R"({"anyOf": [{"type": "string"}, {"minimum": 3}]})", "3", "2",
       "it must be a string, or it must be at least 3"},
      {R"({"allOf": [{"minimum": 1}, {"maximum": 2}]})", "2", "3", "must be at most 2"},
      {R"({"not": {"const": 1}})", "2", "1", "not allowed"},
      {R"({"properties": {"a": false}})", "{}", R"({"a": 1})", "is not allowed"},
      {R"({"propertyNames": {"maxLength": 1}})", R"({"a": 1})", R"({"ab": 1})", R"(key "ab")"},
      {R"({"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}})", "[1]",
       R"(["1"])", "must be a whole number"},
      {R"({"type": "array", "items": {"$ref": "#"}})", "[[[]]]", "[[1]]", "must be an array"}};
  for (const auto& [schema, good, bad, problem] : cases) {
    BOOST_TEST(problem_of(schema, good) == "fits", schema);
    BOOST_TEST(has(problem_of(schema, bad), problem));
  }
}

BOOST_AUTO_TEST_CASE(what_cannot_be_enforced_is_refused_wherever_it_stands) {
  const std::vector<std::array<const char*, 2>> cases{
      {R"({"properties": {"a": {"items": {"multipleOf": 2}}}})", "multipleOf"},
      {R"({"$ref": "#/$defs/a", "$defs": {"a": {"oneOf": [{"if": {}}]}}})", "if"},
      {R"({"$ref": "https://example.com/schema"})", "$ref"},
      {R"({"$ref": "#/$defs/missing"})", "$ref"},
      {R"({"pattern": "("})", "pattern"},
      {R"({"minLength": "1"})", "minLength"},
      {R"({"type": "text"})", "type"},
      {R"({"items": [{}]})", "items"}};
  for (const auto& each : cases) {
    BOOST_TEST(has(failure_of([&] { problem_of(each[0], "0"); }),
                   "unsupported: the schema has the keyword " + in_quotes(each[1])));
  }
  BOOST_TEST(problem_of(R"({"properties": {"if": {"x-mine": 1, "title": ""}}})", "{}") == "fits");
}

BOOST_AUTO_TEST_CASE(a_reference_to_itself_is_an_error_and_no_crash) {
  BOOST_TEST(has(failure_of([] { problem_of(R"({"$ref": "#"})", "0"); }), "refers to itself"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::host
