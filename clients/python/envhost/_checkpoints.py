"""A workspace's history."""

from collections.abc import Sequence

from . import results
from ._calls import Calls
from ._wire import StrPath, fetch_bytes, post
from .results import parse


class Checkpoints(Calls):
    async def create_checkpoint(
        self, label: str | None = None, *, execution_id: str | None = None
    ) -> str:
        """Returns its id."""
        return str(
            (await self.call("create_checkpoint", label=label, executionId=execution_id))["id"]
        )

    async def list_checkpoints(
        self, *, limit: int | None = None, paths: Sequence[StrPath] | None = None
    ) -> list[results.Checkpoint]:
        """Newest first. With `paths`, only the steps that changed those."""
        listed = await self._all_of("list_checkpoints", "checkpoints", limit, paths=paths)
        return [parse(results.Checkpoint, each) for each in listed]

    async def diff_checkpoint(
        self,
        checkpoint: str,
        *,
        to: str | None = None,
        paths: Sequence[StrPath] | None = None,
        only_step: bool = False,
        stat: bool = False,
        include_ignored: bool = False,
    ) -> results.Diff:
        answer = await self.call(
            "diff_checkpoint",
            id=checkpoint,
            to=to,
            paths=paths,
            onlyStep=only_step or None,
            stat=stat or None,
            includeIgnored=include_ignored or None,
        )
        return parse(results.Diff, answer)

    async def export_patch(self, checkpoint: str, *, to: str | None = None) -> bytes:
        """All that the workspace has changed since, of any size, for `git apply`."""
        arguments = {"id": checkpoint, "to": to, "paths": ["."]}
        request = post(
            f"{self._path}/diff_checkpoint", arguments, accept="application/octet-stream"
        )
        return await fetch_bytes(self._transport, request)

    async def restore_checkpoint(
        self,
        checkpoint: str,
        *,
        paths: Sequence[StrPath] | None = None,
        force: bool = False,
        dry_run: bool = False,
        execution_id: str | None = None,
    ) -> results.Restored:
        return await self._restore(
            "restore_checkpoint",
            force,
            dry_run,
            id=checkpoint,
            paths=paths,
            executionId=execution_id,
        )

    async def undo(
        self,
        step: str | None = None,
        *,
        force: bool = False,
        dry_run: bool = False,
        execution_id: str | None = None,
    ) -> results.Restored:
        """Takes back the latest step, or the one with that id. Raises ConflictError."""
        return await self._restore("undo", force, dry_run, step=step, executionId=execution_id)

    async def redo(
        self, *, force: bool = False, dry_run: bool = False, execution_id: str | None = None
    ) -> results.Restored:
        return await self._restore("redo", force, dry_run, executionId=execution_id)

    async def _restore(
        self, operation: str, force: bool, dry_run: bool, **arguments: object
    ) -> results.Restored:
        answer = await self.call(
            operation, force=force or None, dryRun=dry_run or None, **arguments
        )
        return parse(results.Restored, answer)
