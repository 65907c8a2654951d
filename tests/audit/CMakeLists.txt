envhost_add_test_program(audit_tests
  secrets_test.cpp "${PROJECT_SOURCE_DIR}/plugins/audit/redaction/secrets.cpp")
target_include_directories(audit_tests PRIVATE "${PROJECT_SOURCE_DIR}/plugins/audit")
add_test(NAME audit COMMAND audit_tests)
