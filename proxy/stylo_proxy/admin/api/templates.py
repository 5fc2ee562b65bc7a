"""Lists, reads, writes and deletes the operator's templates."""

from typing import Annotated, Any

from fastapi import Header, Response
from pydantic import Field

from stylo_extract.common import Role
from stylo_proxy.admin.errors import Problem
from stylo_proxy.admin.models import ApiError, RequestModel, ResponseModel
from stylo_proxy.admin.routers import ACCEPTS_YAML, BODY_ERRORS, Backend, api_router, errors
from stylo_proxy.admin.template_files import StoredTemplate, TemplateFiles, checked_host

router = api_router("templates")
IfMatch = Annotated[str, Header(alias="If-Match", description="The etag that was read, or *.")]
_ETAG = {"headers": {"ETag": {"schema": {"type": "string"}}}}


class TemplateInfo(ResponseModel):
    """One file of the templates folder."""

    host: str
    file: str
    etag: str = Field(description="Send it as If-Match to replace or delete the file.")
    error: ApiError | None = Field(description="Why the file does not load. Its last good version stays in force.")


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


def _info(stored: StoredTemplate) -> dict[str, Any]:
    error = ApiError.in_file("invalid-template", stored.error) if stored.error else None
    return dict(TemplateInfo(host=stored.host, file=stored.path.name, etag=stored.etag, error=error))


def _template_file(stored: StoredTemplate, response: Response) -> TemplateFile:
    if stored.text is None:
        raise Problem(409, "unreadable", stored.error or "")
    response.headers["etag"] = stored.etag
    in_force = stored.template.rules if stored.template else ()
    rules = [TemplateRule.model_validate(rule, from_attributes=True) for rule in in_force]
    return TemplateFile(**_info(stored), yaml=stored.text, rules=rules)


@router.get("/templates")
async def list_templates(backend: Backend) -> TemplateList:
    """Every file in the templates folder, whether or not it loads."""

    def listing(files: TemplateFiles) -> TemplateList:
        by_host = sorted(files.all(), key=lambda each: each.host)
        summaries = [
            TemplateSummary(**_info(each), rule_count=each.template.size if each.template else 0) for each in by_host
        ]
        return TemplateList(folder=str(files.path), writable=files.is_writable, templates=summaries)

    return await backend.with_templates(listing)


@router.get("/templates/{host}", responses=errors(404, 409) | {200: _ETAG})
async def get_template(backend: Backend, host: str, response: Response) -> TemplateFile:
    """The template of exactly this host, or of this wildcard."""
    return _template_file(await backend.with_templates(lambda files: files.get(checked_host(host))), response)


@router.put(
    "/templates/{host}",
    responses=errors(*BODY_ERRORS, 409, 412, 428, 507) | {200: _ETAG, 201: {"model": TemplateFile, **_ETAG}},
    openapi_extra=ACCEPTS_YAML,
)
async def put_template(
    backend: Backend, host: str, body: TemplateText, response: Response, if_match: IfMatch = ""
) -> TemplateFile:
    """Creates a template, or with If-Match replaces one. Every worker has it in force before the response."""
    host = checked_host(host)

    def put(files: TemplateFiles) -> StoredTemplate:
        response.status_code = 201 if files.put(host, body.yaml, if_match) else 200
        return files.get(host)

    stored = await backend.with_templates(put)
    await backend.config.files_read.renewed()
    return _template_file(stored, response)


@router.delete("/templates/{host}", status_code=204, responses=errors(404, 409, 412, 428))
async def delete_template(backend: Backend, host: str, if_match: IfMatch = "") -> None:
    """Deletes the file, given its ETag in If-Match."""
    await backend.with_templates(lambda files: files.delete(checked_host(host), if_match))
    await backend.config.files_read.renewed()
