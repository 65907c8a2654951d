"""The rows of docs/limits.md that no test in this folder goes past, by section and first words."""

# The file and the name of the test that does.
ELSEWHERE: dict[tuple[str, str], tuple[str, str]] = {
    # Environments and their clients
    # Remote backends and the server
}

# Why no test can.
UNREACHED: dict[tuple[str, str], str] = {
    # Environments and their clients
    # Remote backends and the server
}
