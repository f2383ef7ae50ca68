"""MONAI Label's REST API around our app, for this computer only."""

import json
import logging
import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from microseg_monai.core.errors import MicrosegError, plain_message
from microseg_monai.label import make_monailabel_importable
from microseg_monai.label.options import LabelOptions

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"


def serve(options: LabelOptions, port: int) -> None:
    make_monailabel_importable()
    # MONAI Label reads these as it is imported, here and in the processes that train and rank.
    os.environ.update(
        MONAI_LABEL_APP_DIR=str(Path(__file__).with_name("app")),
        MONAI_LABEL_STUDIES=str(options.studies),
        MONAI_LABEL_APP_CONF=json.dumps({"options": options.model_dump_json(), "server_mode": "true"}),
        MONAI_LABEL_AUTO_UPDATE_SCORING="false",
        MONAI_LABEL_SESSIONS="false",
    )
    from monailabel.interfaces.utils.app import app_instance

    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise MicrosegError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); choose another with --port"
        ) from error
    logging.getLogger("task_train").setLevel(logging.INFO)  # 3D Slicer does not say why training has failed
    # Uploads pass through here, and the stock endpoints leave a refused one behind.
    with listener, tempfile.TemporaryDirectory(prefix="microseg-") as tempfile.tempdir:
        app = app_instance()
        logger.info("%s. %s", app.name, app.description)
        logger.info("%d cases. Labels go to %s", len(app.store.cases.sources), options.output)
        logger.info("In 3D Slicer's MONAI Label module, connect to http://%s:%d", HOST, port)
        uvicorn.Server(uvicorn.Config(_api(), log_level="warning")).run([listener])


def _api() -> FastAPI:
    """Without the stock server's proxy, its upload of weights, and its pages that load scripts from the internet."""
    from monailabel.endpoints import activelearning, datastore, infer, info, scoring, train
    from monailabel.interfaces.exception import MONAILabelException

    api = FastAPI(title="microseg-monai", docs_url=None, redoc_url=None)
    for endpoints in (info, infer, activelearning, datastore, train, scoring):
        api.include_router(endpoints.router)
    api.middleware("http")(_refuse_web_pages)
    for kind in (MicrosegError, OSError):
        api.add_exception_handler(kind, lambda _, error: JSONResponse({"detail": plain_message(error)}, 400))
    api.add_exception_handler(MONAILabelException, lambda _, error: JSONResponse({"detail": error.msg}, 400))
    return api


async def _refuse_web_pages(request: Request, answer: Callable) -> Any:
    """Any site that is open in the user's browser can send requests to 127.0.0.1, and the stock server answers."""
    from_a_page = "origin" in request.headers or request.headers.get("sec-fetch-site", "none") != "none"
    if from_a_page or request.url.hostname not in (HOST, "localhost"):
        return JSONResponse({"detail": "This server answers programs on this computer, and no web page."}, 403)
    return await answer(request)
