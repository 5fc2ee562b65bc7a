"""Puts a gateway together inside another program: an ASGI server, or mitmproxy."""

import logging

from stylo_extract.api import Learner
from stylo_proxy.config_watcher import ConfigWatcher
from stylo_proxy.conversion.converter import ThreadConverter
from stylo_proxy.conversion.service import ConversionService
from stylo_proxy.gateway.gateway import Gateway
from stylo_proxy.policy.throttles import Throttles
from stylo_proxy.settings import Settings
from stylo_proxy.stats.log_format import as_text
from stylo_proxy.stats.record import RequestRecord

log = logging.getLogger("stylo_proxy.requests")


def in_process_gateway(settings: Settings, config: ConfigWatcher) -> Gateway:
    """It converts in a thread, and stores nothing unless the settings say where."""
    store = settings.store or (settings.state if "state" in settings.model_fields_set else None)
    learner = Learner(store and settings.layout_store)
    config.watch()
    service = ConversionService(ThreadConverter(learner, settings.limits), config, settings.limits)
    return Gateway(settings, config, service, Throttles(store), _log_request)


def _log_request(record: RequestRecord) -> None:
    if log.isEnabledFor(logging.INFO):
        log.info("%s", as_text(record))
