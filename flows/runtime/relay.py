"""The way from a command to the Prefect server of `serve`.

The command's Prefect talks to this relay, in the command's own process, for two reasons. Only that
process knows the command's secrets, so only it can redact them. And `serve` may stop at any time,
while Prefect cannot change its server in the middle of a run.
"""

import asyncio
import base64
import hmac
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import httpx
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

_ANSWER_SECONDS = 30
"""A server that is silent for so long counts as gone. Prefect's client waits twice as long."""
_EVENTS_TO_RESEND = 500
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_FORWARDED_HEADERS = ("authorization", "content-type", "x-prefect-api-version")
_RETURNED_HEADERS = ("content-type", "retry-after")


class PrefectRelay:
    """Passes Prefect's requests on to `serve`, and to a backup server once `serve` is gone.

    `start_backup` returns the address of a server on the same database, which knows the same runs.
    `note_flow_run` is told the id of each flow run that the command creates.
    """

    def __init__(
        self,
        address: str,
        login: str,
        *,
        serve_is_alive: Callable[[], bool],
        start_backup: Callable[[], str],
        note_flow_run: Callable[[str], None],
    ) -> None:
        self._address = address
        self._login = login
        self._serve_is_alive = serve_is_alive
        self._start_backup = start_backup
        self._note_flow_run = note_flow_run
        self._backup_address: str | None = None
        self._switching = asyncio.Lock()
        self._recent_events: deque[str] = deque(maxlen=_EVENTS_TO_RESEND)
        # With no connection kept open, a broken one always means that the server is gone.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._client = httpx.AsyncClient(limits=limits, timeout=_ANSWER_SECONDS, trust_env=False)
        self.app = Starlette(
            routes=[
                WebSocketRoute("/api/events/in", self._forward_events),
                Route("/api/{path:path}", self._forward_request, methods=_METHODS),
            ]
        )

    async def _forward_request(self, request: Request) -> Response:
        headers = {k: v for k, v in request.headers.items() if k in _FORWARDED_HEADERS}
        target = request.scope["raw_path"].decode()
        if request.url.query:
            target += f"?{request.url.query}"
        answer = await self._send(request.method, target, headers, await request.body())
        if target == "/api/flow_runs/" and answer.is_success:
            self._note_flow_run(answer.json()["id"])
        headers = {k: v for k, v in answer.headers.items() if k in _RETURNED_HEADERS}
        return Response(answer.content, answer.status_code, headers)

    async def _forward_events(self, websocket: WebSocket) -> None:
        """Take the stream of events, by which Prefect reports the states of task runs."""
        await websocket.accept(subprotocol="prefect")
        greeting = await websocket.receive_json()
        if not hmac.compare_digest(str(greeting.get("token")).encode(), self._login.encode()):
            await websocket.close()
            return
        await websocket.send_json({"type": "auth_success"})
        async for event in websocket.iter_text():
            self._recent_events.append(event)
            await self._send("POST", "/api/events", self._own_headers(), f"[{event}]".encode())

    async def _send(
        self, method: str, target: str, headers: dict[str, str], body: bytes
    ) -> httpx.Response:
        # Once `serve` has ended, its port may be another program's, which must not get the login.
        if not self._backup_address and self._serve_is_alive():
            with suppress(httpx.TransportError):
                url = self._address + target
                answer = await self._client.request(method, url, headers=headers, content=body)
                # A server that is shutting down answers so to the requests that it cuts short.
                if answer.status_code != httpx.codes.INTERNAL_SERVER_ERROR:
                    return answer
        url = await self._switch_to_backup() + target
        return await self._client.request(method, url, headers=headers, content=body)

    async def _switch_to_backup(self) -> str:
        """Return the backup server's address, having started it if this is the first call."""
        async with self._switching:
            if not self._backup_address:
                address = await asyncio.to_thread(self._start_backup)
                # `serve` may not have stored the last events. Prefect ignores those that it has.
                events = f"[{','.join(self._recent_events)}]"
                await self._client.post(
                    f"{address}/api/events", headers=self._own_headers(), content=events
                )
                self._backup_address = address
            return self._backup_address

    def _own_headers(self) -> dict[str, str]:
        token = base64.b64encode(self._login.encode()).decode()
        return {"authorization": f"Basic {token}", "content-type": "application/json"}
