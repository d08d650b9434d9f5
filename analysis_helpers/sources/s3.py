"""Buckets on S3 or MinIO."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.wording import some_of
from analysis_helpers.sources.files import File, Listing, is_clutter

CONNECTIONS = 16
ATTEMPTS = 3

_WRONG_KEYS = "the keys were refused. Check the profile, and that it is meant for this endpoint"
_EXPIRED = "the session token has expired or is not valid. Sign in again, then retry"
_ADVICE = {
    "InvalidAccessKeyId": _WRONG_KEYS,
    "SignatureDoesNotMatch": _WRONG_KEYS,
    "ExpiredToken": _EXPIRED,
    "InvalidToken": _EXPIRED,
    "InvalidTokenId": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "NoSuchBucket": "there is no such bucket. Check its name and, for MinIO, the endpoint",
    "AccessDenied": "access is denied. The keys need s3:ListBucket and s3:GetObject",
}


def is_s3(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith("s3://")


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the prefix, without slashes at either end."""
    bucket, _, prefix = url[len("s3://") :].partition("/")
    return bucket, prefix.strip("/")


def connect(profile: str | None = None, endpoint_url: str | None = None) -> Any:
    """A boto3 client. Without a profile, boto3's usual chain applies, instance roles included."""
    import boto3
    from botocore.config import Config

    config = Config(
        max_pool_connections=CONNECTIONS,
        connect_timeout=5,
        read_timeout=30,
        retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
    )
    with explained("S3"):
        session = boto3.Session(profile_name=profile or None)
        try:
            return session.client("s3", endpoint_url=endpoint_url or None, config=config)
        except ValueError as error:
            raise PitwallError(f"{error}. It should look like http://localhost:9000.") from None


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn boto3's errors into one sentence about `url`."""
    from botocore import exceptions as boto

    try:
        yield
    except boto.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in ("NoSuchKey", "InvalidObjectState"):
            raise UnreadableError("Deleted or archived since it was listed.") from None
        raise PitwallError(f"Cannot use {url}: {_ADVICE.get(code, error)}.") from None
    except boto.NoCredentialsError:
        advice = "no AWS credentials were found. Name a profile, or run `aws configure`"
        raise PitwallError(f"Cannot use {url}: {advice}.") from None
    except boto.ParamValidationError:
        raise PitwallError(f"{url} is not a valid address: use s3://bucket/prefix.") from None
    except boto.ConnectionError as error:
        advice = "Check the endpoint, and that the server is running"
        raise PitwallError(f"Cannot reach the endpoint for {url}. {advice}. ({error})") from None
    except boto.BotoCoreError as error:
        raise PitwallError(f"Cannot use {url}: {error}") from None


def list_s3(url: str, profile: str | None, endpoint_url: str | None, within: str = "") -> Listing:
    """List the objects below a prefix, or the one object named."""
    bucket, prefix = split_url(url)
    client = connect(profile, endpoint_url)
    location = f"{client.meta.endpoint_url}/{bucket}/{prefix}"
    listing = Listing(prefix.rpartition("/")[2] or "model", location)
    folder = prefix and f"{prefix}/"  # The slash keeps "model" from matching "model-2".
    with explained(url):
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=folder + within
        )
        found = [item for page in pages for item in page.get("Contents", [])]
        if not found and within:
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
            read = partial(_get, client, bucket, item["Key"], item["ETag"], path, listing.changed)
            version = f"{item['Size']}:{item['ETag']}"
            modified = item["LastModified"].timestamp()
            listing.files.append(File(path, item["Size"], version, read, None, True, modified))
    return listing


def _get(client: Any, bucket: str, key: str, etag: str, path: str, changed: set[str]) -> bytes:
    from botocore import exceptions as boto

    # boto3 retries a request, but not a body that breaks off.
    broken = (boto.IncompleteReadError, boto.ResponseStreamingError, boto.ReadTimeoutError)
    with explained(f"s3://{bucket}/{key}"):
        for _ in range(ATTEMPTS):
            response = client.get_object(Bucket=bucket, Key=key)
            try:
                data = response["Body"].read()
            except broken:
                continue
            if response["ETag"] != etag:
                changed.add(path)
            return data
    raise PitwallError(f"The connection dropped {ATTEMPTS} times while fetching {path}. Try again.")


def _not_found(client: Any, bucket: str, prefix: str, folder: str) -> str:
    while True:
        page = client.list_objects_v2(Bucket=bucket, Prefix=folder, Delimiter="/")
        keys = [item["Prefix"] for item in page.get("CommonPrefixes", [])]
        keys += [item["Key"] for item in page.get("Contents", [])]
        if keys or not folder:
            break
        folder = folder[: folder.rfind("/", 0, -1) + 1]
    names = some_of([key[len(folder) :] for key in keys], near=prefix[len(folder) :])
    return f"There is nothing at s3://{bucket}/{prefix}. s3://{bucket}/{folder} holds {names}."
