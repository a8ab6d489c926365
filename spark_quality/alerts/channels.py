"""Hand one message to Apprise, a webhook or a callback."""

from __future__ import annotations

import base64
import json
from urllib.parse import unquote_to_bytes, urlsplit

from spark_quality.alerts.messages import Message
from spark_quality.config.alerts import Alert, apprise_for

_TIMEOUT_SECONDS = 10


def send(alert: Alert, message: Message) -> str | None:
    """Send the message, and return what went wrong in words that hold no part of the URL. An exception may hold it."""
    if alert.to is not None:
        with apprise_for(alert.to) as sender:
            level = "warning" if message.result.status == "succeeded" else "failure"
            if not sender.notify(message.body, message.title, notify_type=level, body_format="text"):
                return "the service refused it or could not be reached"
    elif alert.webhook is not None:
        return _post(alert.webhook.get_secret_value().strip(), message)
    elif alert.callback is not None:
        alert.callback(message.result)
    return None


def _post(url: str, message: Message) -> str | None:
    from urllib import error, request  # This import is slow, and most gates have no webhook.

    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "spark-quality"}
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(login)).decode()}"
    body = json.dumps({**message.result.to_dict(), "summary": message.body, "events": message.events})
    # Redirects are not followed: urllib would turn the POST into a GET with no body, and count that as sent.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    post = request.Request(parts._replace(netloc=host).geturl(), body.encode(), headers)
    try:
        with opener.open(post, timeout=_TIMEOUT_SECONDS) as answer:
            return None if 200 <= answer.status < 300 else f"the webhook answered with status {answer.status}"
    except error.URLError as failure:
        return f"the webhook could not be reached ({type(failure.reason).__name__})"
