"""A web server for a folder."""

from tests.stand_ins.server import Response, StandIn


class FileServer(StandIn):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def answer(self, request):
        file = self.folder / request.path.partition("?")[0].lstrip("/")
        return Response(200, file.read_bytes()) if file.is_file() else Response(404)
