"""The `detection` section of the settings file, and the format of the client table."""

from pydantic import Field

from stylo_extract.config_file import Section


class DetectionSettings(Section):
    client_ip_header: str | None = Field(None, pattern=r"^[A-Za-z0-9-]+$")
