"""A socket in front of the Docker engine, which a test can cut."""

import os
import socket
import threading
from contextlib import suppress

_ENGINE = os.getenv("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


class DockerRelay:
    def __init__(self, path):
        self.variables = {"DOCKER_HOST": f"unix://{path}"}
        self._sockets = [socket.create_server(str(path), family=socket.AF_UNIX)]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._sockets[0].accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(_ENGINE)
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_copy, args=ends, daemon=True).start()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
