"""Buckets on S3 or MinIO."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.wording import some_of
from analysis_helpers.sources.files import File, Listing, is_clutter

CONNECTIONS = 16
ATTEMPTS = 3

_WRONG_KEYS = "the keys were refused. Check the profile, and that it is meant for this endpoint"
_EXPIRED = (
    "your sign-in or its token has expired. Sign in again, as with `aws sso login` or `aws login`, "
    "or set new keys. In a notebook, then restart the kernel"
)
_NO_KEYS = (
    "it is not public, and no AWS credentials were found. Name a profile, or run `aws configure`"
)
# By S3's error code, or by the name of boto3's own exception.
_ADVICE = {
    "InvalidAccessKeyId": _WRONG_KEYS,
    "SignatureDoesNotMatch": _WRONG_KEYS,
    "ExpiredToken": _EXPIRED,
    "ExpiredTokenException": _EXPIRED,
    "InvalidToken": _EXPIRED,
    "InvalidTokenId": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "LoginRefreshRequired": _EXPIRED,
    "LoginTokenLoadError": _EXPIRED,
    "SSOTokenLoadError": _EXPIRED,
    "TokenRetrievalError": _EXPIRED,
    "UnauthorizedSSOTokenError": _EXPIRED,
    "NoCredentialsError": _NO_KEYS,
    "NoSuchBucket": "there is no such bucket. Check its name and, for MinIO, the endpoint",
    "AccessDenied": "access is denied. The keys need s3:ListBucket and s3:GetObject",
    "RequestTimeTooSkewed": "this computer's clock is wrong. Set it, then retry",
}
# These concern one object. The rest of the source may be fine.
_UNREADABLE = {
    "NoSuchKey": "It was deleted after it was listed.",
    "InvalidObjectState": (
        "It is archived in S3 Glacier. Restore it in the S3 console or with "
        "`aws s3api restore-object`, and try again when that is done, which can take hours."
    ),
}


def is_s3(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith("s3://")


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the prefix, without slashes at either end."""
    bucket, _, prefix = url[len("s3://") :].partition("/")
    return bucket, prefix.strip("/")


def connect(profile: str | None = None, endpoint_url: str | None = None) -> Any:
    """A boto3 client. Without a profile, boto3's usual chain applies, instance roles included.

    Where that finds no keys, requests go unsigned, which a public bucket accepts.
    """
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    config = Config(
        max_pool_connections=CONNECTIONS,
        connect_timeout=5,
        read_timeout=30,
        retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
    )
    with explained("S3"):
        session = boto3.Session(profile_name=profile or None)
        has_keys = session.get_credentials() is not None
        if not has_keys:
            config = config.merge(Config(signature_version=UNSIGNED))
        try:
            client = session.client("s3", endpoint_url=endpoint_url or None, config=config)
        except ValueError as error:
            raise PitwallError(f"{error}. It should look like http://localhost:9000.") from None
    if not has_keys:
        client.meta.events.register("after-call.s3", _blame_missing_keys)
    return client


def _blame_missing_keys(http_response: Any, parsed: dict[str, Any], **_: Any) -> None:
    """With no keys, "access is denied" would send the user to look at their permissions."""
    from botocore.exceptions import NoCredentialsError

    is_archived = parsed.get("Error", {}).get("Code") in _UNREADABLE
    if http_response.status_code == HTTPStatus.FORBIDDEN and not is_archived:
        raise NoCredentialsError


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn boto3's errors into one sentence about `url`."""
    from botocore import exceptions as boto

    try:
        yield
    except boto.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in _UNREADABLE:
            raise UnreadableError(_UNREADABLE[code]) from None
        raise PitwallError(f"Cannot use {url}: {_ADVICE.get(code, error)}.") from None
    except boto.ParamValidationError:
        raise PitwallError(f"{url} is not a valid address: use s3://bucket/prefix.") from None
    except boto.ConnectionError as error:
        advice = "Check the endpoint, and that the server is running"
        raise PitwallError(f"Cannot reach the endpoint for {url}. {advice}. ({error})") from None
    except boto.BotoCoreError as error:
        advice = _ADVICE.get(type(error).__name__, str(error).rstrip("."))
        raise PitwallError(f"Cannot use {url}: {advice}.") from None
    except RuntimeError as error:  # boto3 has no class for keys that are past their stated expiry.
        if "still expired" not in str(error):
            raise
        raise PitwallError(f"Cannot use {url}: {_EXPIRED}.") from None


def list_s3(
    url: str,
    profile: str | None,
    endpoint_url: str | None,
    without: Collection[str] = (),
) -> Listing:
    """List the objects below a prefix but for the paths in `without`, or the one object named."""
    bucket, prefix = split_url(url)
    client = connect(profile, endpoint_url)
    location = f"{client.meta.endpoint_url}/{bucket}/{prefix}"
    listing = Listing(prefix.rpartition("/")[2] or "model", location)
    folder = prefix and f"{prefix}/"  # The slash keeps "model" from matching "model-2".
    with explained(url):
        found = list(_objects(client, bucket, folder, {folder + path for path in without}))
        if not found and without:
            return listing
        if not found:
            folder = prefix[: prefix.rfind("/") + 1]
            first = client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)
            found = [item for item in first.get("Contents", []) if item["Key"] == prefix]
        if not found:
            raise PitwallError(_not_found(client, bucket, prefix, folder))
    for item in found:
        path = item["Key"][len(folder) :]
        if path and not path.endswith("/") and not any(map(is_clutter, path.split("/"))):
            listing.files.append(_file(client, bucket, item, path, listing.changed))
    return listing


def _objects(client: Any, bucket: str, folder: str, without: set[str]) -> Iterator[dict[str, Any]]:
    """Everything below a folder. It goes level by level only where something is to be left out."""
    without = {key for key in without if key.startswith(folder)}
    one_level = {"Delimiter": "/"} if without else {}
    paginator = client.get_paginator("list_objects_v2")
    for page in paginator.paginate(Bucket=bucket, Prefix=folder, **one_level):
        yield from (item for item in page.get("Contents", []) if item["Key"] not in without)
        for inner in page.get("CommonPrefixes", []):
            if inner["Prefix"][:-1] not in without:
                yield from _objects(client, bucket, inner["Prefix"], without)


def _file(client: Any, bucket: str, item: dict[str, Any], path: str, changed: set[str]) -> File:
    """One entry of a bucket's listing. Its path joins `changed` if a read finds it newer."""

    def read(**options: str) -> bytes:
        data, etag = _get(client, bucket, item["Key"], options)
        if etag != item["ETag"]:
            changed.add(path)
        return data

    def read_start(size: int) -> bytes:
        # S3 refuses any range of an empty object.
        return read(Range=f"bytes=0-{size - 1}") if item["Size"] > size else read()[:size]

    return File(
        path,
        item["Size"],
        version=f"{item['Size']}:{item['ETag']}",
        read=read,
        remote=True,
        modified=item["LastModified"].timestamp(),
        read_start=read_start,
    )


def _get(client: Any, bucket: str, key: str, options: dict[str, str]) -> tuple[bytes, str]:
    """An object's bytes and its ETag."""
    from botocore import exceptions as boto

    # boto3 retries a request, but not a body that breaks off.
    broken = (boto.IncompleteReadError, boto.ResponseStreamingError, boto.ReadTimeoutError)
    with explained(f"s3://{bucket}/{key}"):
        for _ in range(ATTEMPTS):
            response = client.get_object(Bucket=bucket, Key=key, **options)
            with suppress(*broken):
                return response["Body"].read(), response["ETag"]
    raise PitwallError(f"The connection dropped {ATTEMPTS} times while fetching {key}. Try again.")


def _not_found(client: Any, bucket: str, prefix: str, folder: str) -> str:
    """Say what the nearest folder above `prefix` does hold."""
    while True:
        page = client.list_objects_v2(Bucket=bucket, Prefix=folder, Delimiter="/")
        keys = [item["Prefix"] for item in page.get("CommonPrefixes", [])]
        keys += [item["Key"] for item in page.get("Contents", [])]
        if keys or not folder:
            break
        folder = folder[: folder.rfind("/", 0, -1) + 1]
    names = some_of([key[len(folder) :] for key in keys], near=prefix[len(folder) :])
    return f"There is nothing at s3://{bucket}/{prefix}. s3://{bucket}/{folder} holds {names}."
