"""delay_proxy.py PORT MILLISECONDS puts a loopback port that far away, and prints its own URL."""

import asyncio
import contextlib
import sys
import time

PORT, ROUND_TRIP = int(sys.argv[1]), int(sys.argv[2]) / 1000


async def carry(reader, writer):
    """Every piece arrives half a round trip late, however many are on their way."""
    on_the_way = asyncio.Queue()

    async def deliver():
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while True:
                due, piece = await on_the_way.get()
                await asyncio.sleep(due - time.monotonic())
                if not piece:
                    return
                writer.write(piece)
                await writer.drain()

    delivery = asyncio.create_task(deliver())
    with contextlib.suppress(OSError):
        while piece := await reader.read(1 << 20):
            on_the_way.put_nowait((time.monotonic() + ROUND_TRIP / 2, piece))
    on_the_way.put_nowait((time.monotonic() + ROUND_TRIP / 2, b""))
    await delivery


async def connect(from_client, to_client):
    await asyncio.sleep(ROUND_TRIP)  # TCP's handshake
    from_server, to_server = await asyncio.open_connection("127.0.0.1", PORT)
    await asyncio.gather(carry(from_client, to_server), carry(from_server, to_client))


async def main():
    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


asyncio.run(main())
