"""What is private, going by how it looks. To hide something more, add a row to SHAPES.

Each pattern starts at a fixed word or at the start of one, so time is linear in the text.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from analysis_helpers.common.privacy.keys import ACCOUNT, BUCKET, HOST, SECRET, kind_of

HOME, EMAIL = "home folder", "email address"

_SENTENCE = re.compile(r"(?<=: )[A-Z][a-z]* [a-z]")
_COUNTED = r"(?i:step|frame|sample|episode|iteration|byte|seed)"
_COUNT_LABEL = re.compile(rf"{_COUNTED}\w*['\"]?[:= ]{{1,3}}$")
_COUNT_UNIT = re.compile(rf" \w*{_COUNTED}s")
_LABEL_LENGTH = 30  # Room for "num_env_steps_sampled: ".
_LEAST_OF_EACH_CASE = 7  # A random key has about 16, and fewer than 7 once in 1,000.
_DATE = re.compile(r"20[12]\d(0\d|1[012])[0-3]\d[012]\d[0-5]\d")  # To the minute.

_NAME = r"[a-z0-9][a-z0-9._-]{1,254}[a-z0-9]"  # Of a bucket.
_S3_HOST = r"s3[\w.-]{0,40}\.amazonaws\.com"
_QUOTE = r"""\\?['"]"""
_EQUALS = rf"(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?"
_VALUE = r"""(?<=")[^"\n\\]{1,4096}|(?<=')[^'\n]{1,4096}|[^\s'"&,;)}\]\[{\\]{1,4096}"""
_PERSON = r"""[^\s/\\'"<>:;,()\[\]]{1,64}"""
_FULL_NAME = rf"{_PERSON}(?: {_PERSON}){{1,2}}(?=[/\\])|{_PERSON}"
_OCTET = r"[.-]\d{1,3}"


class Shape(NamedTuple):
    """The group `it` is hidden, wherever `applies` agrees."""

    kind: str
    pattern: str
    applies: Callable[[re.Match[str]], bool] = lambda match: True


def _looks_random(match: re.Match[str]) -> bool:
    """Not a path, a hash or the name of a class."""
    text = match["it"]
    rarer_case = min(sum(map(str.isupper, text)), sum(map(str.islower, text)))
    return rarer_case >= _LEAST_OF_EACH_CASE and not text.isalpha()


def _is_no_count_or_date(match: re.Match[str]) -> bool:
    """Fewer than one account in 10,000 is as round as a budget of steps, or reads as a date."""
    digits, text = match["it"], match.string
    before = text[max(match.start() - _LABEL_LENGTH, 0) : match.start()]
    is_count = _COUNT_LABEL.search(before) or _COUNT_UNIT.match(text, match.end())
    return not (digits.endswith("00000") or _DATE.fullmatch(digits) or is_count)


def _names_a_secret(match: re.Match[str]) -> bool:
    return kind_of(match["key"], "text") == SECRET


def _is_a_secret_value(match: re.Match[str]) -> bool:
    """In free text everything is text, so tell `token=None` and `per_token=0.2` apart here."""
    key, value = match["key"], match["it"]
    if value.lower() in ("none", "null", "true", "false"):
        return False
    is_number = re.fullmatch(r"[-\d.]+", value)
    is_sentence = _SENTENCE.match(match.string, match.start("it"))  # "ExpiredToken: The token..."
    # Asked about a number, kind_of answers for passwords alone, which may be anything.
    return kind_of(key, 0 if is_number or is_sentence else value) == SECRET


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
