"""Prints how many of the task's three checks pass."""

from stats import median, up_to

print((median([3, 1, 2]) == 2) + (median([1, 2, 3, 4]) == 2.5) + (up_to(2) == [1, 2]))
