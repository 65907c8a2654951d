import six  # type: ignore[import-untyped]


def median(values: list[int]) -> float:
    return values[len(values) // 2]


def up_to(last: int) -> list[int]:
    return list(six.moves.range(1, last))
