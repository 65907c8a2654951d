"""Any operation. All are written once, as coroutines over either transport."""

from typing import Any
from urllib.parse import quote

from ._transport import Transport
from ._wire import Json, fetch_json, post
from .errors import InvalidArgumentError


def environment_path(environment_id: str) -> str:
    if not environment_id.strip("."):
        raise InvalidArgumentError(f"{environment_id!r} is not an environment's id")
    return f"/environments/{quote(environment_id, safe='')}"


class Calls:
    def __init__(self, transport: Transport, environment_id: str) -> None:
        self.id = environment_id
        self._transport = transport
        self._path = environment_path(environment_id)

    async def call(self, operation: str, /, **arguments: object) -> Json:
        """Any operation, with the arguments of docs/reference/operations.md. None is left out."""
        if not operation.strip("."):
            raise InvalidArgumentError(f"{operation!r} is not an operation's name")
        path = f"{self._path}/{quote(operation, safe='')}"
        return await fetch_json(self._transport, post(path, arguments))

    async def _all_of(
        self, operation: str, key: str, limit: int | None, **arguments: object
    ) -> list[Any]:
        items: list[Any] = []
        while True:
            left = None if limit is None else limit - len(items)
            page = await self.call(operation, offset=len(items), limit=left, **arguments)
            items += page[key]
            if not (page["hasMore"] and page[key]) or len(items) == limit:
                return items
