"""A stand-in for a model's API, which makes a fixed list of tool calls and records each request.

    python scripted_model.py JOB.json

It runs the job's agent beside itself, and so belongs in a network namespace of its own. It speaks
OpenAI's Responses API for Codex, and Anthropic's Messages API for Claude Code.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 18080
LAST_WORDS = "The script has ended."


def responses_events(request, calls):
    done = sum(item.get("type") == "function_call_output" for item in request["input"])
    if done < len(calls):
        call = calls[done]
        item = {"type": "function_call", "call_id": f"call_{done}", "name": call["tool"]}
        item["arguments"] = json.dumps(call["arguments"])
        if call["server"]:
            item["namespace"] = f"mcp__{call['server']}"
    else:
        text = [{"type": "output_text", "text": LAST_WORDS}]
        item = {"type": "message", "role": "assistant", "id": "last", "content": text}
    response = {"id": f"response_{done}"}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def tool_results(request):
    lists = [each["content"] for each in request["messages"] if isinstance(each["content"], list)]
    return [block for blocks in lists for block in blocks if block["type"] == "tool_result"]


def messages_events(request, calls):
    done = len(tool_results(request))
    # Claude Code also asks side questions, such as for a title, and those offer no tools.
    if done < len(calls) and request.get("tools"):
        call = calls[done]
        name = f"mcp__{call['server']}__{call['tool']}" if call["server"] else call["tool"]
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"message_{done}", "type": "message", "role": "assistant", "content": []}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    yield {"type": "message_start", "message": message | {"model": "scripted", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


APIS = {"/v1/responses": responses_events, "/v1/messages": messages_events}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = APIS.get(self.path.partition("?")[0])
        if events is None:
            self.send_error(404)
            return
        self.server.requests.append(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(request, self.server.calls):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def main(job_file):
    job = json.loads(Path(job_file).read_text())
    with ThreadingHTTPServer(("127.0.0.1", PORT), Handler) as server:
        server.calls, server.requests = job["calls"], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        agent = subprocess.run(job["argv"], cwd=job["cwd"], env=job["env"], check=False)
        Path(job["record"]).write_text(json.dumps(server.requests))
    return agent.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
