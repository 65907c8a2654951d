"""A web server that greets whoever is named in the path."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote


def greeting(path: str) -> str:
    name = unquote(path).strip("/") or "world"
    return f"Hello, {name}!\n"


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(greeting(self.path).encode())


if __name__ == "__main__":
    # A published port does not reach the container's own 127.0.0.1.
    HTTPServer(("0.0.0.0", 8000), Greeter).serve_forever()
