"""Passes TCP on to a server on loopback, and cuts it once."""

import socket
import threading
from contextlib import suppress


class Wire:
    """Cuts every open connection as soon as clients have sent `limit` bytes, so that no reply to them arrives."""

    def __init__(self, upstream: int, limit: int | None = None) -> None:
        self.upstream, self.limit = upstream, limit
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        # How many bytes the clients had sent after each piece.
        self.sent = [0]
        self.was_cut = False
        self.clients: list[socket.socket] = []
        self.lock = threading.Lock()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            server = socket.create_connection(("127.0.0.1", self.upstream))
            self.clients.append(client)
            threading.Thread(target=self.pass_on, args=(client, server, True), daemon=True).start()
            threading.Thread(target=self.pass_on, args=(server, client, False), daemon=True).start()

    def pass_on(self, source: socket.socket, sink: socket.socket, counts: bool) -> None:
        with suppress(OSError):
            while piece := source.recv(1 << 16):
                sink.sendall(self.counted(piece) if counts else piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def counted(self, piece: bytes) -> bytes:
        with self.lock:
            before = self.sent[-1]
            self.sent.append(before + len(piece))
            if self.was_cut or self.limit is None or self.sent[-1] < self.limit:
                return piece
            self.was_cut = True
            for client in self.clients:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)
            return piece[: self.limit - before]
