"""List and read any source."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from tqdm.auto import tqdm

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.sources import archives, s3
from analysis_helpers.sources.files import File, Listing, Source, UnrelatedError
from analysis_helpers.sources.local import list_local
from analysis_helpers.sources.threads import in_threads

MAX_FILE_BYTES = 4 * 2**30
LARGE_FILE_BYTES = 2**21  # A smaller file costs less to read whole than to ask for twice.
HUGE_FILE_BYTES = 2**26  # A smaller one is searched to its end in under a second.


def list_files(
    source: Source,
    *,
    without: Collection[str] = (),
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> Listing:
    """List a folder, file, archive or S3 prefix. Archives stay shut.

    `without` holds the paths of files and folders to leave out, such as "models/oval".
    """
    if not str(source).strip():
        raise PitwallError("The source is empty. Name a folder, a file or s3://bucket/prefix.")
    if s3.is_s3(source):
        listing = s3.list_s3(str(source), profile, endpoint_url, without=without)
    else:
        listing = list_local(source, without)
    listing.files.sort(key=lambda file: file.path)
    return listing


def open_archives(
    listing: Listing,
    *,
    keep_shut: Callable[[str], bool] = lambda path: False,
    is_related: archives.IsRelated | None = None,
    cached: bool = True,
) -> None:
    """Replace each archive in the listing by its members.

    A large one that lies beside other files is skipped unless `is_related` accepts its name, or
    the path and first bytes of one of its first files.
    """
    files = []
    alone = len(listing.files) == 1
    for file in listing.files:
        if (keep_shut(file.path) and not alone) or not _is_archive(file, sniff=alone):
            files.append(file)
            continue
        try:
            files += archives.members(
                file, listing, cached=cached, is_related=None if alone else is_related
            )
        except UnreadableError as error:
            if alone:
                raise PitwallError(f"{file.path}: {error}") from None
            listing.problems.append(Problem(file.path, str(error)))
    listing.files = sorted(files, key=lambda file: file.path)


def _is_archive(file: File, sniff: bool) -> bool:
    if file.path[-4:].lower() != ".csv" and archives.SUFFIX.search(file.name):
        return True
    return sniff and bool(file.on_disk) and archives.looks_packed(file.head())


def read_all(
    files: Sequence[File],
    *,
    screen: Callable[[bytes], None] | None = None,
    is_related: archives.IsRelated | None = None,
) -> Iterator[tuple[File, bytes | PitwallError]]:
    """Each file with its bytes, or with the reason why that one file cannot be read.

    `screen` sees the first bytes of each large file, and raises UnrelatedError to leave the
    rest of it unread. A huge file is also left unread unless `is_related` accepts it.
    """
    read = partial(_read, screen=screen, is_related=is_related)
    remote = any(file.remote for file in files)
    results = in_threads(read, files, s3.CONNECTIONS) if remote else map(read, files)
    size = sum(file.size for file in files)
    options = {"unit": "B", "unit_scale": True, "delay": 1, "leave": False, "disable": None}
    with tqdm(desc="Reading", total=size, **options) as bar:
        for file, result in zip(files, results, strict=True):
            bar.update(file.size)
            yield file, result


def _read(
    file: File, screen: Callable[[bytes], None] | None, is_related: archives.IsRelated | None
) -> bytes | PitwallError:
    try:
        if screen and file.size > LARGE_FILE_BYTES:
            screen(file.head())
        if is_related and file.size > HUGE_FILE_BYTES and not is_related(file.path, file.head()):
            raise UnrelatedError(
                "Skipped: it is a large file whose start is unrelated. To read all of it, name it"
                " as the source."
            )
        if file.size > MAX_FILE_BYTES:
            raise UnreadableError(f"Refused: it is larger than {MAX_FILE_BYTES >> 30} GiB.")
        return file.read()
    except UnreadableError as error:
        return error
