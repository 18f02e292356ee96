"""The OpenAPI document, generated from the routes' msgspec types."""

import re
from importlib.metadata import version
from typing import Any

import msgspec

from gateway.admin.api import Api, Call, Error, File, Operation
from gateway.catalog.model import Json

api = Api()
_operations: list[Operation] = []
_FILES: dict[Any, Json] = {
    bytes: {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    File: {"*/*": {}},
}


def describe(operations: list[Operation]) -> None:
    _operations[:] = operations


@api.route("GET /v2/openapi.json", "viewer", "This document", Json, locks=False)
async def _document(_: Call) -> Json:
    used = (shape for o in _operations for shape in (o.result, o.query, o.body))
    shapes = [s for s in dict.fromkeys((Error, *used)) if s not in (None, bytes, File)]
    listed, components = msgspec.json.schema_components(
        shapes, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(shapes, listed, strict=True))
    paths: dict[str, Json] = {}
    for operation in _operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _described(
            operation, schemas, components
        )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Gateway admin API", "version": version("tracking-plan-gateway")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(operation: Operation, schemas: dict[Any, Json], components: Json) -> Json:
    def content(shape: Any) -> Json:
        return _FILES.get(shape) or {"application/json": {"schema": schemas[shape]}}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    if operation.query:
        query = components[schemas[operation.query]["$ref"].rpartition("/")[2]]
        parameters += (
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        )
    responses: Json = {"default": {"description": "Refused", "content": content(Error)}}
    if operation.result is None:
        responses["204"] = {"description": "Done"}
    else:
        responses["200"] = {"description": "Done", "content": content(operation.result)}
    body = operation.body and {
        "requestBody": {"required": True, "content": content(operation.body)}
    }
    return {
        "summary": operation.summary,
        "x-role": operation.role,
        "parameters": parameters,
        "responses": responses,
    } | (body or {})
