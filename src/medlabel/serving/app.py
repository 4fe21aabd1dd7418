"""The routes of the service."""

import codecs
from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from pydantic.json_schema import models_json_schema
from pydantic_core import to_json
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ..dataset_scripts.errors import InputError
from ..labeller import COMMANDS, Labeller
from ..reports.rows import Task
from .admission import AdmissionControl
from .batching import Batcher, PredictionError
from .schemas import (
    EXAMPLE_RESPONSES,
    MAX_CODES_PER_REQUEST,
    CodingParameters,
    CodingRequest,
    InferenceRequest,
    TaggingRequest,
)

_REQUEST_TYPES: dict[Task, type[InferenceRequest]] = {"codes": CodingRequest, "entities": TaggingRequest}
_MIN_SELECTIVE_THRESHOLD = 0.001
_SUMMARIES = {"codes": "Assign codes, with evidence", "entities": "Find medical entities"}
_SUCCESS_DESCRIPTION = 'The results. For a list of texts, a list with the results or the `{"error"}` of each.'
_ERROR_RESPONSES: dict[int | str, dict[str, str]] = {
    401: {"description": "The API key is missing or wrong."},
    413: {"description": "The body is too large."},
    422: {"description": "The body is invalid, or the model cannot read the text."},
    503: {"description": "The service is overloaded."},
}


def create_app(labellers: Sequence[Labeller], admission: AdmissionControl, host: str) -> FastAPI:
    """Return the ASGI application.

    Args:
        labellers: One labeller for each task to serve, with its models loaded.
        admission: The API key and the limits.
        host: The address that the server listens on.
    """
    app = FastAPIOffline(
        title="medlabel",
        version=version("medlabel"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # the default is an address on the internet
        telemetry={"logs": False},  # it would export the messages of exceptions
    )
    if admission.api_key is None:
        # A web page can reach the loopback address under its own domain name (DNS rebinding).
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", "[::1]", host])
    batcher = Batcher()
    for labeller in labellers:
        paths = [f"/{COMMANDS[labeller.task]}", *(["/"] if len(labellers) == 1 else [])]
        _add_inference_routes(app, paths, labeller, batcher, admission)
    routes = " or ".join(f"/{COMMANDS[labeller.task]}" for labeller in labellers)

    @app.get("/health", summary="Check that the models are loaded")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(StarletteHTTPException)
    async def format_error(request: Request, error: StarletteHTTPException) -> Response:
        message = f"No such route: POST to {routes}." if error.status_code in (404, 405) else error.detail
        return JSONResponse({"error": message}, error.status_code, error.headers)

    _extend_openapi_schema(app, has_api_key=admission.api_key is not None)
    return app


def _add_inference_routes(
    app: FastAPI, paths: list[str], labeller: Labeller, batcher: Batcher, admission: AdmissionControl
) -> None:
    # The handler parses the body itself: FastAPI would read it before the admission check, and echo it in errors.
    async def label_inputs(request: Request) -> Response:
        async with admission.admit_request(request) as body:
            inputs, parameters = _parse_body(body, labeller)
            try:
                outcomes = await batcher.label_texts(
                    labeller, [inputs] if isinstance(inputs, str) else inputs, parameters
                )
            except PredictionError as error:
                raise HTTPException(500, f"The model failed with {error}.") from None
            if isinstance(inputs, str) and isinstance(outcomes[0], InputError):
                raise HTTPException(422, str(outcomes[0]))
            results = [{"error": str(outcome)} if isinstance(outcome, InputError) else outcome for outcome in outcomes]
            # Hugging Face's text classification nests the results of a single text; token classification does not.
            is_flat = isinstance(inputs, str) and labeller.task == "entities"
            return Response(to_json(results[0] if is_flat else results), media_type="application/json")

    schema = {"$ref": f"#/components/schemas/{_REQUEST_TYPES[labeller.task].__name__}"}
    content = {"application/json": {"example": EXAMPLE_RESPONSES[labeller.task]}}
    success_response = {"description": _SUCCESS_DESCRIPTION, "content": content}
    for path in paths:
        app.post(
            path,
            summary=_SUMMARIES[labeller.task],
            responses={200: success_response, **_ERROR_RESPONSES},
            openapi_extra={
                "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
                **({} if admission.api_key is None else {"security": [{"api_key": []}]}),
            },
        )(label_inputs)


def _parse_body(body: bytes, labeller: Labeller) -> tuple[str | list[str], dict[str, object]]:
    try:
        request = _REQUEST_TYPES[labeller.task].model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        # Of a union's errors, the deepest is that of the member which the client meant.
        detail = max(reversed(error.errors()), key=lambda detail: (len(detail["loc"]), detail["type"] == "missing"))
        location = ".".join(str(key) for key in detail["loc"] if "[" not in str(key))
        raise HTTPException(422, f"{location or 'body'}: {detail['msg']}.") from None
    parameters = request.parameters.model_dump(exclude_none=True) if request.parameters else {}
    if parameters:
        try:
            for pipeline in labeller.pipelines.values():
                pipeline([], **parameters)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
    if isinstance(request.parameters, CodingParameters):
        text_count = 1 if isinstance(request.inputs, str) else len(request.inputs)
        _check_response_size(text_count, request.parameters, labeller)
    return request.inputs, parameters


def _check_response_size(text_count: int, parameters: CodingParameters, labeller: Labeller) -> None:
    """With `top_k` or a threshold near 0, a small body could ask for more codes than fit in memory."""
    if parameters.top_k or (parameters.threshold is not None and parameters.threshold < _MIN_SELECTIVE_THRESHOLD):
        label_count = max(pipeline.model.config.num_labels for pipeline in labeller.pipelines.values())
        if text_count * min(parameters.top_k or label_count, label_count) > MAX_CODES_PER_REQUEST:
            message = f"The request asks for over {MAX_CODES_PER_REQUEST:,} codes: send fewer texts or a lower top_k."
            raise HTTPException(422, message)


def _extend_openapi_schema(app: FastAPI, *, has_api_key: bool) -> None:
    components = app.openapi().setdefault("components", {})
    _, schemas = models_json_schema(
        [(request_type, "validation") for request_type in _REQUEST_TYPES.values()],
        ref_template="#/components/schemas/{model}",
    )
    components["schemas"] = schemas["$defs"]
    if has_api_key:
        components["securitySchemes"] = {"api_key": {"type": "http", "scheme": "bearer"}}
