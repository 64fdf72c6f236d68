"""MONAI Label's web server, which has no passwords, closed to web pages from elsewhere."""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from monailabel.app import app

from ..errors import UqsegError

# A page of MONAI Label's may not load scripts from other hosts, as its API pages would.
_OWN_SOURCES = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"


@app.middleware("http")
async def only_this_machine(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Any page in the user's browser can call 127.0.0.1, or point a name of its own at it."""
    own = f"http://{request.headers.get('host')}"
    foreign = request.headers.get("origin", own) != own or request.headers.get("sec-fetch-site") == "cross-site"
    if foreign or request.url.hostname not in ("127.0.0.1", "localhost"):
        return JSONResponse({"detail": "This server answers only programs on its own machine."}, 403)
    if request.url.path in ("/", "/docs"):
        return RedirectResponse("/info/")
    response = await answer(request)
    response.headers["Content-Security-Policy"] = _OWN_SOURCES
    return response


@app.exception_handler(UqsegError)
async def explain(request: Request, error: UqsegError) -> Response:
    return JSONResponse({"detail": str(error)}, 400)
