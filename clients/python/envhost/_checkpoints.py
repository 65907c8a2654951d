"""A workspace's history."""

from collections.abc import Sequence

from . import results
from ._calls import Calls
from ._wire import StrPath
from .results import parse


class Checkpoints(Calls):
    async def create_checkpoint(self, label: str | None = None) -> str:
        """Returns its id."""
        return str((await self.call("create_checkpoint", label=label))["id"])

    async def list_checkpoints(self, *, limit: int | None = None) -> list[results.Checkpoint]:
        """Newest first."""
        listed = await self._all_of("list_checkpoints", "checkpoints", limit)
        return [parse(results.Checkpoint, each) for each in listed]

    async def diff_checkpoint(
        self, checkpoint: str, *, to: str | None = None, paths: Sequence[StrPath] | None = None
    ) -> results.Diff:
        answer = await self.call("diff_checkpoint", id=checkpoint, to=to, paths=paths)
        return parse(results.Diff, answer)

    async def restore_checkpoint(
        self, checkpoint: str, *, paths: Sequence[StrPath] | None = None
    ) -> results.Restored:
        answer = await self.call("restore_checkpoint", id=checkpoint, paths=paths)
        return parse(results.Restored, answer)

    async def undo(self) -> results.Restored:
        return parse(results.Restored, await self.call("undo"))

    async def redo(self) -> results.Restored:
        return parse(results.Restored, await self.call("redo"))
