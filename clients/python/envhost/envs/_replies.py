"""PandaAGI reports a failure in a dict, where the client raises."""

import contextlib
from collections.abc import Generator, Iterator
from typing import Any, Self

from ..errors import EnvhostError


class Reply(dict[str, Any]):
    """Awaiting it gives itself, since PandaAGI's versions differ in which calls are async."""

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


@contextlib.contextmanager
def replying(**always: object) -> Iterator[Reply]:
    reply = Reply(status="success", **always)
    try:
        yield reply
    except EnvhostError as error:
        # Programs look for these words of PandaAGI's.
        prefix = "not found: " if error.code == "not_found" else ""
        reply.update(status="error", message=prefix + error.message, code=error.code)
    except (OSError, UnicodeError) as error:
        reply.update(status="error", message=str(error))
