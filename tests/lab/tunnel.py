"""Usage: tunnel.py SOCKET SSH_COMMAND...

The API server's way to kubelet, pods and Services: an HTTP CONNECT proxy whose connections are made inside
the guest. So the host itself never dials one of those addresses."""

import socketserver
import subprocess
import sys


class Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self) -> None:
        target = self.rfile.readline().split()[1].decode()
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        *ssh, guest = sys.argv[2:]
        subprocess.run([*ssh, "-W", target, guest], stdin=self.request, stdout=self.request)


if __name__ == "__main__":
    socketserver.ThreadingUnixStreamServer(sys.argv[1], Tunnel).serve_forever()
