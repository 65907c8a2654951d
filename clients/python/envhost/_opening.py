"""What is on its way to being open, for both `await` and `async with`."""

from collections.abc import Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

T = TypeVar("T", bound=AbstractAsyncContextManager[Any])


class Opening(Coroutine[Any, Any, T]):
    """It is a whole coroutine, since asyncio.run and create_task take nothing less."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self._work = work

    def __await__(self) -> Generator[Any, None, T]:
        return self._work.__await__()

    def send(self, value: object, /) -> object:
        return self._work.send(value)

    def throw(self, *problem: Any) -> object:  # noqa: ANN401
        return self._work.throw(*problem)

    def close(self) -> None:
        self._work.close()

    async def __aenter__(self) -> T:
        self._opened = await self._work
        await self._opened.__aenter__()
        return self._opened

    async def __aexit__(self, *problem: Any) -> None:  # noqa: ANN401
        await self._opened.__aexit__(*problem)
