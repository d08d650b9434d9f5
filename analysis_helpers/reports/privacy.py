"""Take account numbers, bucket names and local paths out of text that is to be shared."""

import re
from collections.abc import Iterable
from functools import partial
from html import escape

HIDDEN = "[hidden]"
_QUOTE = r"(?:['\"]|&#x27;|&quot;)"
_NAME = r"[a-z0-9][a-z0-9._-]+[a-z0-9]"
# What to keep is in a group. Pictures are matched first, so that their bytes are never changed.
_PRIVATE = re.compile(
    r"(?P<picture>data:image/\w+;base64,[\w+/=\n]+)"
    rf"|(s3://|arn:aws[\w-]*:s3:::|\bs3[\w.-]*\.amazonaws\.com/){_NAME}"
    rf"|(https?://){_NAME}(?=\.s3[\w.-]*\.amazonaws\.com)"
    rf"|(https?://[\w.-]+:\d+/){_NAME}"
    rf"|((?i:bucket(?:_name| name)?){_QUOTE}?(?: ?[:=] ?{_QUOTE}?| {_QUOTE})){_NAME}"
    rf"|((?i:bucket) )(?=[a-z]*[\d_-]){_NAME}"
    r"|(?<!\d)(?<!\d\.)\d{12}(?!\d)"
)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide whatever looks private in plain text or HTML, and each of `secrets`."""
    forms = {form for secret in secrets for form in (secret, escape(secret))}
    known = "".join(
        rf"|(?<![\w<-])(?<!</){re.escape(form)}(?![\w-])" for form in sorted(forms, key=len)[::-1]
    )

    def hide(match: re.Match[str]) -> str:
        return match["picture"] or "".join(match.groups("")) + HIDDEN

    return re.sub(_PRIVATE.pattern + known, hide, text)


def redact_charts(secrets: list[str]) -> None:
    """Hide the same in every chart that this process draws, as a picture cannot be mended later."""
    from analysis_helpers.display import style

    style.filters.append(partial(redact, secrets=secrets))
