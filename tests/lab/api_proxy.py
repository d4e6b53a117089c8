"""A way to the real API server that can hang, throttle, lose answers and expire watches. Tokens only."""

import http.client
import json
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .cluster import ClusterNode

GUEST_PROXY_PORT = 6444
_FORWARDED_HEADERS = ("Authorization", "Content-Type", "Accept")


def _status(code: int, reason: str) -> dict[str, object]:
    return {"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason}


class ApiProxy(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, node: ClusterNode) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream_port = node.api.port
        self.upstream_tls = ssl.create_default_context(cafile=node.authority.certificate)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*node.authority.issue("proxy", "/CN=proxy"))
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        # While it is clear, calls and events are held, and then delivered late.
        self.flowing = threading.Event()
        self.flowing.set()
        self.throttling = False
        self.expiring = False
        # Evictions are carried out, and never answered.
        self.mute_evictions = False
        self.watches: set[socket.socket] = set()

    def end_watches(self) -> None:
        for watch in list(self.watches):
            with suppress(OSError):
                socket.socket.shutdown(watch, socket.SHUT_RDWR)

    def handle_error(self, request: object, client_address: object) -> None:
        """Either side may vanish at any moment, and the other then sees its connection close."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ApiProxy

    def _relay(self) -> None:
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.flowing.wait()
        if proxy.throttling:
            return self._reply(429, json.dumps(_status(429, "TooManyRequests")).encode())
        headers = {name: self.headers[name] for name in _FORWARDED_HEADERS if name in self.headers}
        upstream = http.client.HTTPSConnection("127.0.0.1", proxy.upstream_port, context=proxy.upstream_tls)
        with closing(upstream):
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            if proxy.mute_evictions and self.path.endswith("/eviction"):
                self.rfile.read()
                return
            if "watch=true" not in self.path or reply.status != 200:
                return self._reply(reply.status, reply.read())
            proxy.watches.add(watch := upstream.sock)
            try:
                self._stream(reply)
            finally:
                proxy.watches.discard(watch)

    do_GET = do_POST = do_PATCH = _relay

    def _reply(self, code: int, body: bytes) -> None:
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        if code == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events: http.client.HTTPResponse) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with suppress(OSError, http.client.HTTPException):
            while not self.server.expiring and (line := events.readline()).endswith(b"\n"):
                self.server.flowing.wait()
                self._chunk(line)
        if self.server.expiring:
            self._chunk(json.dumps({"type": "ERROR", "object": _status(410, "Expired")}).encode() + b"\n")
        self._chunk(b"")

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, format: str, *arguments: object) -> None:
        """Silent."""


@contextmanager
def api_proxy(node: ClusterNode) -> Iterator[ApiProxy]:
    """The guest reaches it at GUEST_PROXY_PORT."""
    with ApiProxy(node) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        route = f"127.0.0.1:{GUEST_PROXY_PORT}:127.0.0.1:{proxy.server_port}"
        node.guest.forward("-R", route)
        try:
            yield proxy
        finally:
            proxy.shutdown()
            proxy.end_watches()
            # The guest may be gone.
            with suppress(RuntimeError):
                node.guest.cancel_forward("-R", route)
