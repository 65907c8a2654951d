"""Ties tests to the rows of docs/reference/limits.md."""

import pytest

KIB = 1 << 10
MIB = 1 << 20

# Filled as the tests are imported, so it does not depend on which of them were selected.
MARKED: set[tuple[str, str]] = set()


def limit(section: str, start: str) -> pytest.MarkDecorator:
    """Marks a test that goes past the row whose first cell starts so."""
    MARKED.add((section, start))
    return pytest.mark.limit(section, start)
