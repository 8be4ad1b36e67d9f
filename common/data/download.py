"""Downloads a file."""

import http.client
import shutil
import urllib.request
from pathlib import Path

from tqdm.auto import tqdm

from common.errors import UserError


def download(url: str, destination: Path, advice: str) -> None:
    """`advice` tells a user who is offline what to do instead."""
    try:
        with urllib.request.urlopen(url, timeout=30) as response, destination.open("wb") as file:
            size = int(response.headers.get("Content-Length", 0)) or None
            with tqdm.wrapattr(response, "read", size, desc=destination.name, delay=1) as stream:
                shutil.copyfileobj(stream, file)
            if size not in (None, file.tell()):
                raise OSError(f"it ended after {file.tell()} of {size} bytes")
    except (OSError, http.client.HTTPException) as error:
        raise UserError(f"could not download {url}: {error}. {advice}") from None
