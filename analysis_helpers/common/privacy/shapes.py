"""What is private, going by how it looks. To hide something more, add a row to SHAPES.

Each pattern starts at a fixed word or at the start of one, so time is linear in the text.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from analysis_helpers.common.privacy.keys import ACCOUNT, BUCKET, HOST, SECRET, kind_of

HOME, EMAIL = "home folder", "email address"


class Shape(NamedTuple):
    """The group `it` is hidden, wherever `applies` agrees."""

    kind: str
    pattern: str
    applies: Callable[[re.Match[str]], bool] = lambda match: True


def _looks_random(match: re.Match[str]) -> bool:
    """40 random base-64 characters hold about 16 of each case. Paths and hashes do not."""
    text = match["it"]
    least = min(sum(map(str.isupper, text)), sum(map(str.islower, text)))
    return least >= 8 and not text.isalpha()


def _is_no_count_or_date(match: re.Match[str]) -> bool:
    """Fewer than one account in 10,000 is as round as a budget of steps, or reads as a date."""
    digits = match["it"]
    is_date = re.fullmatch(r"20[12]\d(0\d|1[012])[0-3]\d[012]\d[0-5]\d", digits)
    before = match.string[max(match.start() - 30, 0) : match.start()]
    after = match.string[match.end() : match.end() + 30]
    is_count = re.search(rf"{_COUNTED}\w*\W{{1,4}}$", before) or re.match(rf" \w*{_COUNTED}", after)
    return not (digits.endswith("00000") or is_date or is_count)


def _names_a_secret(match: re.Match[str]) -> bool:
    return kind_of(match["key"], "text") == SECRET


def _is_a_secret_value(match: re.Match[str]) -> bool:
    """In free text everything is text, so tell `per_token=0.2` and `token=None` apart here."""
    value = match["it"]
    if value.lower() in ("none", "null", "true", "false"):
        return False
    if _SENTENCE.match(match.string, match.start("it")):  # "ExpiredToken: The token has..."
        return False
    return kind_of(match["key"], 0 if re.fullmatch(r"[-\d.]+", value) else value) == SECRET


_SENTENCE = re.compile(r"(?<=: )[A-Z][a-z]* [a-z]")
_COUNTED = r"(?i:step|frame|sample|episode|iteration|byte|seed)"
_NAME = r"[a-z0-9][a-z0-9._-]{1,254}[a-z0-9]"  # Of a bucket.
_S3_HOST = r"s3[\w.-]{0,40}\.amazonaws\.com"
_QUOTE = r"""\\?['"]"""
_EQUALS = rf"(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?"
_VALUE = r"""(?<=")[^"\n\\]{1,4096}|(?<=')[^'\n]{1,4096}|[^\s'"&,;)}\]\[{\\]{1,4096}"""
_PERSON = r"""[^\s/\\'"<>:;,()\[\]]{1,64}"""
_FULL_NAME = rf"{_PERSON}(?: {_PERSON}){{1,2}}(?=[/\\])|{_PERSON}"
_OCTET = r"[.-]\d{1,3}"

SHAPES = [
    Shape(SECRET, r"(?P<it>-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(-----END[A-Z ]*-----)?)"),
    Shape(SECRET, r"://(?P<it>[^\s/:@]{0,256}:[^\s/]{1,256}|[\w-]{20,256})@"),
    Shape(
        SECRET,
        r"\b(?:Bearer|Basic|Token) (?=[a-zA-Z]{0,64}[\d_.=-]\S|\S{20})(?P<it>[\w.~+/=-]{8,})",
    ),
    Shape(SECRET, r"hooks\.slack\.com/services/(?P<it>[\w/]+)"),
    # The prefixes of AWS, OpenAI, GitHub, GitLab, Hugging Face, Slack, Google and web tokens.
    Shape(
        SECRET,
        r"(?<![A-Za-z0-9])(?P<it>A[KS]IA[A-Z0-9]{16}|sk-[\w-]{20,}|gh[opsur]_[A-Za-z0-9]{20,}"
        r"|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{20,}|xox[a-z]-[\w-]{10,}"
        r"|AIza[\w-]{30,}|(?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    ),
    # An AWS secret key has no prefix, only a length.
    Shape(SECRET, r"(?<![\w/+])(?P<it>[A-Za-z0-9/+]{40})(?![\w/+])", _looks_random),
    # The value is only looked ahead at, as it may hold the next name: "Error: password=x".
    Shape(
        SECRET,
        rf"(?<![\w.-])(?P<key>[\w.-]{{3,}})(?={_EQUALS}(?P<it>{_VALUE}))",
        _is_a_secret_value,
    ),
    Shape(SECRET, r"(?<!\S)--(?P<key>[\w-]{3,80}) (?P<it>[^\s-]\S*)", _names_a_secret),
    Shape(
        BUCKET,
        rf"(?:s3[an]?://|gs://|arn:aws[\w-]{{0,9}}:s3:::|(?<![\w.]){_S3_HOST}/)(?P<it>{_NAME})",
    ),
    Shape(BUCKET, rf"https?://(?P<it>{_NAME})\.{_S3_HOST}"),
    Shape(BUCKET, rf"https?://[\w.-]+:\d+/(?P<it>{_NAME})"),  # As MinIO is addressed.
    Shape(
        BUCKET,
        rf"(?i:bucket(?:[_ ]?name)?)(?:{_EQUALS}| {_QUOTE})(?P<it>{_NAME})",
    ),
    Shape(BUCKET, rf"(?i:bucket) (?=[a-z]*[\d_-])(?P<it>{_NAME})"),
    Shape(ACCOUNT, r"(?:arn:aws[\w-]{0,9}:[\w-]+:[\w-]*:|(?i:account)\D{1,8})(?P<it>\d{12})(?!\d)"),
    Shape(ACCOUNT, r"(?<![\da-f])(?<![\da-f]{4}-)(?P<it>\d{4}-\d{4}-\d{4})(?!-?\d)"),
    Shape(ACCOUNT, r"(?i:account)\D{1,8}(?P<it>\d{4}[ -]\d{4}[ -]\d{4})(?!\d)"),
    # Not the decimals of a number, nor part of a hash or a UUID.
    Shape(
        ACCOUNT,
        r"(?<![\da-f])(?<!\d\.)(?<!-[\da-f]{4}-[\da-f]{4}-)(?P<it>\d{12})(?![\da-f])",
        _is_no_count_or_date,
    ),
    Shape(HOME, rf"(?:[/\\]Users|\b[A-Za-z]:[/\\]+users)[/\\]+(?P<it>{_FULL_NAME})"),
    Shape(HOME, rf"[/\\]home\d?[/\\]+(?P<it>{_PERSON})"),
    # As an archive stores it, with no slash in front.
    Shape(HOME, rf"(?<![\w/\\.-])(?:home|Users)[/\\](?P<it>{_PERSON})[/\\]"),
    Shape(EMAIL, r"(?<![\w.+-])(?P<it>[\w.+-]{1,64}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[a-z]{2,})\b"),
    Shape(HOST, r"\.tfevents\.\d+\.(?P<it>(?!\d+\b)[\w-]+(?:\.[A-Za-z][\w-]*)*)"),
    # Addresses on a private network, and the names that EC2 makes of them.
    Shape(
        HOST,
        rf"(?<![\w.-])(?P<it>(?:ip-|(?=\d+\.\d+\.\d+\.))"
        rf"(?:10{_OCTET}|192[.-]168|172[.-](?:1[6-9]|2\d|3[01])){_OCTET}{_OCTET})(?!\.?\d)",
    ),
]


def name_shape(name: str) -> Shape:
    """A name or folder that is known to be private, wherever it stands as a whole."""
    # A plain word, such as `deepracer`, is no longer itself in `rl-deepracer-1`.
    joined = r"[\w-]" if name.isalpha() else "[A-Za-z0-9]"
    return Shape("private name", rf"(?<!{joined})(?P<it>{re.escape(name)})(?!{joined})")


def host_shapes(host: str) -> list[Shape]:
    """A plain word, such as `pong`, may mean something else: hide it only where it is a machine."""
    it = rf"(?<![A-Za-z0-9])(?P<it>{re.escape(host)})(?![A-Za-z0-9])"
    if not host.isalpha():
        return [Shape(HOST, it)]
    before = r"@|//|(?i:host|host_?name|node|machine|server|\bon)\W{1,4}"
    return [Shape(HOST, rf"(?:{before}){it}"), Shape(HOST, rf"{it}(?::[\d/~]|\.(?:local|lan)\b)")]
