"""Where golden traces are kept: a file or folder, on disk or in S3."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import Output
from analysis_helpers.experiments.discovery import list_experiments
from analysis_helpers.sources import s3
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import Listing


@dataclass(frozen=True)
class Baselines:
    """A file or folder of golden traces, which need not exist yet."""

    location: str
    profile: str | None = None
    endpoint_url: str | None = None

    def __post_init__(self) -> None:
        if not self.location.strip():
            raise PitwallError("Name a file, a folder or an s3:// prefix for the golden traces.")

    @property
    def is_file(self) -> bool:
        if self.location.lower().endswith(".csv"):
            return True
        return not (s3.is_s3(self.location) or self.is_archive) and self._path.is_file()

    @property
    def is_archive(self) -> bool:
        return bool(SUFFIX.search(self.location))

    @property
    def _path(self) -> Path:
        return Path(self.location).expanduser()

    def below(self, name: str) -> "Baselines":
        return replace(self, location=f"{self.location.rstrip('/')}/{name}")

    def listing(self) -> Listing:
        if not self._exists():
            return Listing("", self.location)
        return list_experiments(self.location, self.profile, self.endpoint_url)

    def require(self) -> None:
        """Raise if nothing is there, as after a typing slip."""
        if self._exists():
            return
        message = f"No baseline: {self.location} does not exist. Check the spelling of BASELINE."
        beside = [path.name for path in self._path.parent.glob("*")]
        if alike := get_close_matches(self._path.name, beside, n=1):
            message += f" Did you mean {alike[0]}?"
        raise PitwallError(message)

    def _exists(self) -> bool:
        if not s3.is_s3(self.location):
            return self._path.exists()
        bucket, key = s3.split_url(self.location)
        is_object = self.is_file or self.is_archive
        prefix = f"{key}/" if key and not is_object else key
        with s3.explained(self.location):
            client = s3.connect(self.profile, self.endpoint_url)
            answer = client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)
        keys = [item["Key"] for item in answer.get("Contents", [])]
        return key in keys if is_object else bool(keys)

    def write(self, target: str, data: bytes, *, over_a_baseline: bool) -> None:
        """Write one baseline whole, or not at all."""
        place = self if self.is_file else self.below(target)
        if self.is_archive or any(SUFFIX.search(part) for part in target.split("/")):
            raise PitwallError(f"Cannot write a baseline inside an archive: {place.location}.")
        if s3.is_s3(place.location):
            bucket, key = s3.split_url(place.location)
            with s3.explained(place.location):
                client = s3.connect(self.profile, self.endpoint_url)
                client.put_object(Bucket=bucket, Key=key, Body=data)
        else:
            output = Output(place._path.parent, recognise=lambda _: over_a_baseline)
            output.write({place._path.name: data})
