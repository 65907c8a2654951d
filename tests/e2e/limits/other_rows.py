"""The rows of docs/reference/limits.md that no test here goes past, by section and first words."""

# The file and the name of the test that does.
ELSEWHERE: dict[tuple[str, str], tuple[str, str]] = {
    # Environments and their clients
    ("Calls", "Requests over 64 KiB"): (
        "tests/unit/sdk/local_guest_test.cpp",
        "too_many_unfinished_requests_end_the_stream",
    ),
    ("Python", "A command's output under Inspect"): (
        "tests/e2e/python/test_inspect_provider.py",
        "test_a_raised_output_limit_ends_at_100_mib",
    ),
    ("Python", "deepagents'"): (
        "tests/e2e/python/test_deepagents_backend.py",
        "test_searches_stop_at_10000_results",
    ),
    # Remote backends and the server
    ("E2B", "Bytes not yet confirmed"): (
        "tests/unit/sdk/resumable_stream_test.cpp",
        "the_host_runs_at_most_a_window_ahead_of_a_stuck_packet",
    ),
    ("Kubernetes", "Bytes not yet confirmed"): (
        "tests/unit/sdk/resumable_stream_test.cpp",
        "a_writer_has_no_room_beyond_the_window_until_that_is_confirmed",
    ),
}

# Why no test can.
UNREACHED: dict[tuple[str, str], str] = {
    # Environments and their clients
    # Remote backends and the server
}
