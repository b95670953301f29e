"""Downloads a file once, and keeps it only if it is whole and can be read."""

import hashlib
import math
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from cytepool._common.files import replacing
from cytepool._common.parallel import progress_bar
from cytepool.io.tables.files import PathLike

Content = TypeVar("Content")
MIRROR, CACHE = "CYTEPOOL_MIRROR", "CYTEPOOL_CACHE"
RETRIES, TIMEOUT_SECONDS, PIECE_BYTES = 3, 30, 2**16
UNTRUSTED = (
    "the connection is not secure, or the server's certificate is not trusted. If your institute "
    "inspects web traffic, ask for its file of certificates, and name that in the environment "
    "variable REQUESTS_CA_BUNDLE"
)


def read_published(
    site: str,
    name: str,
    read: Callable[[Path], Content],
    mirror: str | None,
    cache: PathLike | None,
) -> tuple[Content, str]:
    """What `read` makes of a site's file, and its SHA-256. A mirror and the cache copy the site."""
    import pooch

    path = Path(cache or os.environ.get(CACHE) or pooch.os_cache("cytepool")).expanduser() / name
    if path.exists():
        content = read(path)
    else:
        url = f"{(mirror or os.environ.get(MIRROR) or site).rstrip('/')}/{name}"
        content = _download(url, path, read)
    return content, hashlib.sha256(path.read_bytes()).hexdigest()


def _download(url: str, path: Path, read: Callable[[Path], Content]) -> Content:
    import requests

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            f"Cannot make the folder for downloads, {path.parent}: {error.strerror}. Name another "
            f"in the environment variable {CACHE}."
        ) from None
    with replacing(path) as draft:
        try:
            _fetch(url, draft)
            if draft.read_bytes().lstrip().startswith(b"<"):
                raise ValueError("It is a web page.")
            return read(draft)
        except requests.exceptions.ChunkedEncodingError as error:
            problem = "the transfer was cut short, so try again"
            cause: Exception = error
        except requests.exceptions.SSLError as error:
            problem, cause = UNTRUSTED, error
        except (requests.ConnectionError, requests.Timeout) as error:
            problem, cause = "there is no connection to the server", error
        except requests.RequestException as error:
            problem, cause = str(error).rstrip("."), error
        except ValueError as error:
            problem, cause = "the server sent something else, such as an error page", error
        raise OSError(
            f"Cannot download {url}: {problem}. Nothing was kept. You can also fetch the file in "
            f"another way and save it as {path}, or name a mirror in the environment variable "
            f"{MIRROR}."
        ) from cause


def _fetch(url: str, draft: Path) -> None:
    import requests
    from urllib3 import Retry

    # Only an answer that says when to come back is asked for again.
    retry = Retry(RETRIES, connect=0, read=0, other=0, raise_on_status=False)
    with requests.Session() as session, draft.open("wb") as file:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        response = session.get(url, stream=True, timeout=TIMEOUT_SECONDS)
        _check_answer(response)
        n_pieces = math.ceil(int(response.headers.get("Content-Length", 0)) / PIECE_BYTES)
        with closing(progress_bar(n_pieces, "downloading")) as bar:
            for piece in response.iter_content(PIECE_BYTES):
                file.write(piece)
                bar.update()


def _check_answer(response: Any) -> None:
    from requests import RequestException

    if (status := response.status_code) >= 400:
        later = ", so try again later"
        advice = {404: ", so check the name and the version", 429: later, 503: later}.get(
            status, ""
        )
        raise RequestException(f"the server answered {status} {response.reason}{advice}")
    if status == 200 and not any(
        map(response.headers.get, ["Content-Length", "Transfer-Encoding"])
    ):
        raise RequestException(
            "the server does not say how long the file is, so a part could pass for the whole"
        )
