"""Lists, reads, writes and deletes the operator's templates."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Header, Response
from pydantic import Field

from stylo_extract.common import Role
from stylo_proxy.admin.backend import AdminBackend, Value
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.models import ApiError, RequestModel, ResponseModel
from stylo_proxy.admin.routers import ACCEPTS_YAML, BODY_ERRORS, Backend, api_router, errors
from stylo_proxy.admin.template_files import StoredTemplate, TemplateFiles, checked_host

router = api_router("templates")
IfMatch = Annotated[str, Header(alias="If-Match", description="The etag that was read, or *.")]
_ETAG: dict[str, Any] = {"headers": {"ETag": {"schema": {"type": "string"}}}}


class TemplateInfo(ResponseModel):
    """One file of the templates folder."""

    host: str
    file: str
    etag: str = Field(description="Send it as If-Match to replace or delete the file.")
    error: ApiError | None = Field(description="Why the file does not load. Its last good version stays in force.")
    in_force: bool = Field(description="False for a file that has never loaded, or a second file for one host.")


class TemplateSummary(TemplateInfo):
    """A template as it is listed."""

    rule_count: int = Field(description="Its rules and edits.")


class TemplateList(ResponseModel):
    """The templates folder and its files."""

    folder: str
    writable: bool
    templates: list[TemplateSummary]


class TemplateRule(ResponseModel):
    """One rule of a template."""

    role: Role
    selectors: list[str]
    paths: list[str]


class TemplateFile(TemplateInfo):
    """A template's text and rules."""

    yaml: str = Field(description="The file's text, comments included.")
    rules: list[TemplateRule] = Field(description="Those in force.")


class TemplateText(RequestModel):
    """A template to save."""

    yaml: str = Field(description="Saved exactly as given.")


_WRITE_ERRORS = errors(*BODY_ERRORS, 409, 412, 428, 507)
_PUT_RESPONSES = _WRITE_ERRORS | {200: _ETAG, 201: {"model": TemplateFile, **_ETAG}}


def _info(stored: StoredTemplate) -> dict[str, Any]:
    error = ApiError.in_file("invalid-template", stored.error) if stored.error else None
    name = stored.path.name
    return dict(TemplateInfo(host=stored.host, file=name, etag=stored.etag, error=error, in_force=stored.in_force))


def _template_file(stored: StoredTemplate, response: Response) -> TemplateFile:
    if stored.text is None:
        raise Problem(409, "unreadable", stored.error or "")
    response.headers["etag"] = stored.etag
    in_force = stored.template.rules if stored.template else ()
    rules = [TemplateRule.model_validate(rule, from_attributes=True) for rule in in_force]
    return TemplateFile(**_info(stored), yaml=stored.text, rules=rules)


async def _change(backend: AdminBackend, action: Callable[[TemplateFiles], Value]) -> Value:
    """Returns once every worker has the change in force."""
    result = await backend.with_templates(action)
    await backend.config.files_read.renewed()
    return result


@router.get("/templates")
async def list_templates(backend: Backend) -> TemplateList:
    """Every file in the templates folder, whether or not it loads."""

    def listing(files: TemplateFiles) -> TemplateList:
        by_host = sorted(files.all(), key=lambda each: (each.host, not each.in_force))
        summaries = [
            TemplateSummary(**_info(each), rule_count=each.template.size if each.template else 0) for each in by_host
        ]
        return TemplateList(folder=str(files.path), writable=files.is_writable, templates=summaries)

    return await backend.with_templates(listing)


@router.get("/templates/{host}", responses=errors(404, 409) | {200: _ETAG})
async def get_template(backend: Backend, host: str, response: Response) -> TemplateFile:
    """The template of exactly this host, or of this wildcard."""
    return _template_file(await backend.with_templates(lambda files: files.get(checked_host(host))), response)


@router.put("/templates/{host}", responses=_PUT_RESPONSES, openapi_extra=ACCEPTS_YAML)
async def put_template(
    backend: Backend, host: str, body: TemplateText, response: Response, if_match: IfMatch = ""
) -> TemplateFile:
    """Creates a template, or with If-Match replaces one. Every worker has it in force before the response."""
    host = checked_host(host)

    def put(files: TemplateFiles) -> StoredTemplate:
        response.status_code = 201 if files.put(host, body.yaml, if_match) else 200
        return files.get(host)

    return _template_file(await _change(backend, put), response)


@router.delete("/templates/{host}", status_code=204, responses=errors(404, 409, 412, 428))
async def delete_template(backend: Backend, host: str, if_match: IfMatch = "") -> None:
    """Deletes the file, given its ETag in If-Match."""
    await _change(backend, lambda files: files.delete(checked_host(host), if_match))


@router.post("/template-files", status_code=201, responses=_WRITE_ERRORS | {201: _ETAG}, openapi_extra=ACCEPTS_YAML)
async def create_template_file(backend: Backend, body: TemplateText, response: Response) -> TemplateFile:
    """Creates a file that is named after the text's host, which must have none yet."""
    return _template_file(await _change(backend, lambda files: files.create(body.yaml)), response)


@router.get("/template-files/{file}", responses=errors(404, 409) | {200: _ETAG})
async def get_template_file(backend: Backend, file: str, response: Response) -> TemplateFile:
    """A file by its name, even one whose host is missing, wrong or served by another file."""
    return _template_file(await backend.with_templates(lambda files: files.get_file(file)), response)


@router.put("/template-files/{file}", responses=_PUT_RESPONSES, openapi_extra=ACCEPTS_YAML)
async def put_template_file(
    backend: Backend, file: str, body: TemplateText, response: Response, if_match: IfMatch = ""
) -> TemplateFile:
    """Creates the file, or with If-Match replaces it. Its host may change, to any that no other file serves."""

    def put(files: TemplateFiles) -> StoredTemplate:
        response.status_code = 201 if files.put_file(file, body.yaml, if_match) else 200
        return files.get_file(file)

    return _template_file(await _change(backend, put), response)


@router.delete("/template-files/{file}", status_code=204, responses=errors(404, 409, 412, 428))
async def delete_template_file(backend: Backend, file: str, if_match: IfMatch = "") -> None:
    """Deletes this file and no other, given its ETag in If-Match."""
    await _change(backend, lambda files: files.delete_file(file, if_match))
