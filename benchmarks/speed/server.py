"""A loopback Gemini that answers after a fixed delay: `python -m benchmarks.speed.server`.

It prints its port. `GET /set?delay=S&drafts=N` changes its behaviour, and returns the times at
which each call since the last such request arrived and was answered.
"""

import asyncio
import json
import re
import time
from urllib.parse import parse_qsl

# Ordinary prose: repetition would fail the `clean` check, and compress far too well.
FILLER = (
    "Mornings go better when the water is ready before you have found a mug. Our new kettle brings "
    "a single cup to the boil in under a minute, and a full jug in about four. Its body is brushed "
    "steel with a double wall, so the outside stays cool enough to touch while the inside keeps "
    "its heat through a second round of tea. A narrow spout pours exactly where you aim it, "
    "whether over coffee grounds or into a hot water bottle. Choose one of five temperatures with "
    "the dial on the base: green leaves like eighty degrees, oolong a little more, and black tea a "
    "rolling boil. The lid lifts clear, leaving an opening wide enough for a hand and a sponge. "
    "Limescale is caught by a mesh filter that slides out for rinsing. Windows on both sides show "
    "the level, which helps left-handed cooks and saves heating more than anyone will drink. If it "
    "runs dry, or is lifted mid-boil, the element switches itself off. Spare cable winds away "
    "underneath, and rubber feet hold it steady on a wet counter. There is no beep, only a soft "
    "click and a light that fades, so early risers need not wake the house. We tested the hinge "
    "through twenty thousand openings, and sell every part separately should one ever wear out. "
    "Pick slate, cream or forest green to suit your kitchen. It arrives in plain cardboard with no "
    "plastic wrapping, carries a three-year guarantee, and can be returned within thirty days if "
    "it fails to earn its place beside your toaster. Order before noon on a weekday, and it should "
    "reach your door tomorrow."
)
FEEDBACK = "Open with the benefit, name the capacity, and cut the repeated sentences. " * 2


class Server:
    def __init__(self) -> None:
        self.delay, self.drafts = 0.2, 3
        self.calls: list[tuple[float, float]] = []

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                arrived = time.time()
                if head.startswith(b"GET"):
                    writer.write(_http(self._set(head.split()[1].decode())))
                    continue
                reply = _http(self._answer(body))
                await asyncio.sleep(self.delay)
                self.calls.append((arrived, time.time()))
                writer.write(reply)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def _set(self, path: str) -> object:
        query = dict(parse_qsl(path.partition("?")[2]))
        self.delay = float(query.get("delay", self.delay))
        self.drafts = int(query.get("drafts", self.drafts))
        calls, self.calls = self.calls, []
        return calls

    def _answer(self, body: bytes) -> object:
        shown = max(map(int, re.findall(rb"Draft (\d+)\.", body)), default=0)
        if b"responseJsonSchema" in body:
            score = 9 if shown >= self.drafts else min(4 + shown, 7)
            text = json.dumps({"feedback": FEEDBACK, "unmet": [], "score": score})
        else:
            text = f"Draft {shown + 1}. {FILLER}".strip()
        content = {"role": "model", "parts": [{"text": text}]}
        usage = {"promptTokenCount": len(body) // 4, "candidatesTokenCount": len(text) // 4}
        return {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }


def _http(value: object) -> bytes:
    body = json.dumps(value).encode()
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


async def main() -> None:
    listening = await asyncio.start_server(Server().serve, "127.0.0.1", 0, backlog=1024)
    print(listening.sockets[0].getsockname()[1], flush=True)
    await listening.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
