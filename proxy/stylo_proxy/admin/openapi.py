"""The OpenAPI document, made from the routes that are served."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from stylo_proxy.admin.routing import PARAMETER, Error, Raw, Route

Json = dict[str, Any]
Schemas = Mapping[tuple[Any, JsonSchemaMode], Json]
_MODES: dict[str, JsonSchemaMode] = {"body": "validation", "query": "validation", "return": "serialization"}
_TEXT = {"type": "string"}


@cache
def document(routes: tuple[Route, ...]) -> bytes:
    used: list[tuple[Any, JsonSchemaMode]] = [
        (route.hints.get(name), mode) for route in routes for name, mode in _MODES.items()
    ]
    models = [(model, mode) for model, mode in [*used, (Error, _MODES["return"])] if _is_model(model)]
    references, shared = models_json_schema(models, ref_template="#/components/schemas/{model}")
    schemas, paths = shared["$defs"], dict[str, Json]()
    queries, bodies = ({it.hints[name].__name__ for it in routes if name in it.hints} for name in ("query", "body"))
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, references, schemas)
    described = {
        "openapi": "3.1.0",
        "info": {
            "title": "Stylo",
            "version": version("stylo-proxy"),
            "description": "Served on the admin listener. Times are in seconds since 1970.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                name: schema if name in bodies else _open(schema)
                for name, schema in schemas.items()
                if name not in queries
            },
        },
    }
    return json.dumps(described, indent=1).encode()


def _is_model(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, BaseModel)


def _open(schema: Json) -> Json:
    """Answers may gain fields, which a generated client must not take for an error."""
    return {key: value for key, value in schema.items() if key != "additionalProperties"}


def _operation(route: Route, references: Schemas, schemas: Json) -> Json:
    name = route.handler.__name__
    operation = {
        "operationId": name,
        "summary": name.replace("_", " ").capitalize(),
        "description": route.description,
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "parameters": list(_parameters(route, schemas)),
        "responses": _responses(route, references),
    }
    if body := route.hints.get("body"):
        content = _json(references[body, "validation"])
        if route.takes_yaml:
            content["application/yaml"] = {"schema": {"type": "object"}}
        operation["requestBody"] = {"required": True, "content": content}
    return operation | ({"security": []} if route.public else {})


def _parameters(route: Route, schemas: Json) -> Iterator[Json]:
    for name in PARAMETER.findall(route.path):
        yield {"name": name, "in": "path", "required": True, "schema": _TEXT}
    if query := route.hints.get("query"):
        for name, schema in schemas[query.__name__]["properties"].items():
            given = schema.get("anyOf", [schema])[0]  # a query has no null: the parameter is left out
            yield {"name": name, "in": "query", "description": schema.get("description", ""), "schema": given}
    if route.conditional:
        yield {"name": "If-Match", "in": "header", "description": "The etag that was read, or *.", "schema": _TEXT}


def _responses(route: Route, references: Schemas) -> Json:
    answer = route.hints["return"]
    statuses = {200 if answer is not type(None) else 204, 403, 500, *route.statuses}
    statuses |= set() if route.public else {401, 422, 503}
    statuses |= {413, 415} if "body" in route.hints else set()
    responses = {}
    for status in sorted(statuses):
        response = responses[str(status)] = dict[str, Any](description=HTTPStatus(status).phrase)
        model = Error if status >= 400 else answer
        if status != 204:
            response["content"] = _json({"type": "object"} if model is Raw else references[model, "serialization"])
        if _is_model(model) and "etag" in model.model_fields:
            response["headers"] = {"ETag": {"schema": _TEXT}}
    return responses


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
