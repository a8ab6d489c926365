"""The entries of `alerts`. A URL is a secret, so no message or repr repeats one."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from spark_quality.settings import Names, Problem, Settings, nearest

if TYPE_CHECKING:
    from apprise import Apprise

Event = Literal["stopped", "failed", "drift", "anomaly", "rule_failed"]
Events = Annotated[tuple[Event, ...], BeforeValidator(lambda when: [when] if isinstance(when, str) else when)]

_holds_a_url = ContextVar("holds_a_url", default=False)


class Alert(Settings):
    to: SecretStr | None = None
    webhook: SecretStr | None = None
    callback: Callable[[Any], object] | None = Field(default=None, repr=False)
    when: Events = ("stopped", "failed", "anomaly")
    rules: Names = ()

    @field_validator("to")
    @classmethod
    def _is_for_apprise(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            with apprise_for(url):
                pass
        return url

    @field_validator("webhook")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not _can_be_posted_to(url.get_secret_value().strip()):
            raise ValueError("should be an http:// or https:// URL, with spaces and non-ASCII characters encoded")
        return url

    @field_validator("callback", mode="before")
    @classmethod
    def _is_a_function(cls, callback: Any) -> Any:
        if callback is not None and (not callable(callback) or iscoroutinefunction(callback)):
            raise ValueError("should be a function that is not async, given from Python; no code runs from a gate file")
        return callback

    @model_validator(mode="after")
    def _keys_agree(self) -> Alert:
        if sum(way is not None for way in (self.to, self.webhook, self.callback)) != 1:
            raise ValueError("give one of to, webhook and callback")
        if not self.when:
            raise ValueError("when is empty, so this alert would never be sent")
        if self.rules and set(self.when) <= {"failed", "drift"}:
            raise ValueError("rules narrows stopped and rule_failed, and when has neither")
        return self


def unknown_rules(alerts: Iterable[Alert], known: Collection[str]) -> Iterator[Problem]:
    for index, alert in enumerate(alerts):
        for name in alert.rules:
            if name not in known:
                yield Problem(("alerts", index, "rules"), f"no rule is named {name!r}. {nearest(name, known)}")


def _can_be_posted_to(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(re.fullmatch(r"(?i:https?)://[!-~]+", url) and parts.hostname and parts.port != 0)
    except ValueError:
        return False


@contextmanager
def apprise_for(url: SecretStr) -> Iterator[Apprise]:
    """An Apprise that sends on the calling thread. In the block, it and its clients log nothing from that thread."""
    try:
        import apprise
    except ImportError:
        raise ValueError("this needs Apprise: install spark-quality with its [alerts] extra") from None
    token = _holds_a_url.set(True)
    try:
        _filter_logs()
        # The default of either option uses a thread pool, which refuses work at exit and can delay the exit forever.
        sender = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
        try:
            usable = sender.add(url.get_secret_value().strip())
        except Exception:
            usable = False
        if not usable:
            raise ValueError(
                "Apprise cannot use this URL: its service is unknown, needs another package, or lacks a part. "
                "For a plain HTTP endpoint, use webhook"
            )
        if "overflow=" not in url.get_secret_value().lower():  # By default a service gets more than it takes.
            for service in sender:
                service.overflow_mode = apprise.OverflowMode.TRUNCATE
        _filter_logs()  # The service may have imported a client.
        yield sender
    finally:
        _holds_a_url.reset(token)


def _filter_logs() -> None:
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib"):
            logging.getLogger(name).addFilter(_is_safe)


def _is_safe(_: logging.LogRecord) -> bool:
    return not _holds_a_url.get()
