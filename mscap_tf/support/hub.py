"""Files from the Hugging Face Hub, downloaded once, and why a download failed."""

import hashlib
import logging
import os
import socket
import ssl
from collections.abc import Sequence
from functools import partial
from http.client import IncompleteRead
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.support.progress import DownloadBar

_log = logging.getLogger(__name__)

_HTTP_CAUSES = {
    401: "the server has no such file, or wants a login",  # The hub's answer to a misspelt name
    403: "the server refused access",
    404: "the server has no such file",
    429: "the server has had too many requests: try again later",
}
_NETWORK_CAUSES = {
    socket.gaierror: "the server's name was not found: is this computer online?",
    ssl.SSLError: "no secure connection could be made: check the proxy and its certificate",
    TimeoutError: "the server took too long to answer",
    ConnectionRefusedError: "the connection was refused",
    ConnectionResetError: "the connection broke off",
    IncompleteRead: "the connection broke off",
}


def explain_failure(error: BaseException) -> str:
    """Says why a download failed. HTTP libraries bury that under several errors of their own."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for each in chain:
        status = getattr(getattr(each, "response", None), "status_code", 0)
        if status >= 400:
            return f"HTTP {status}, {_HTTP_CAUSES.get(status, 'the server reported an error')}"
        for kind, words in _NETWORK_CAUSES.items():
            if isinstance(each, kind):
                return words
    first = chain[-1]
    if isinstance(first, OSError) and first.strerror:  # such as a full disk
        return f"{first.filename}: {first.strerror}" if first.filename else first.strerror
    return str(first).partition("\n")[0].rstrip(".") or type(first).__name__


def download(repository: str, revision: str | None, files: Sequence[str], advice: str) -> Path:
    """Returns the folder that holds `files`. The hub is asked only if one is missing.

    `advice` ends the message of a failed download: what to do with a folder of those files.
    """
    import huggingface_hub as hub

    cached = [hub.try_to_load_from_cache(repository, name, revision=revision) for name in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    fetch = partial(hub.hf_hub_download, repository, revision=revision)
    try:
        plans: list[Any] = [fetch(name, dry_run=True) for name in files]
        size = sum(plan.file_size or 0 for plan in plans if plan.will_download)
        _log.info("Downloading %s (%.0f MB), once.", repository, size / 1e6)
        paths = [fetch(name, tqdm_class=DownloadBar) for name in files]
    except Exception as error:  # The hub's client passes on its HTTP library's errors too.
        raise InputError(
            f"hf://{repository}: cannot be downloaded ({explain_failure(error)}). Put its "
            f"{' and '.join(files)} in a folder, and {advice}."
        ) from error
    return Path(paths[0]).parent


def locate(address: str, files: Sequence[str], kind: str, variable: str = "") -> Path:
    """Returns the folder of `hf://OWNER/NAME@REVISION`, or `address` itself if it is a folder.

    The environment's `variable` names a folder to read in place of a download.
    """
    address = os.environ.get(variable) or address
    if address.startswith("hf://"):
        repository, _, revision = address.removeprefix("hf://").partition("@")
        advice = f"name that in {variable}" if variable else "give that in its place"
        return download(repository, revision or None, files, advice)
    folder = Path(address).expanduser()
    if missing := [name for name in files if not (folder / name).is_file()]:
        raise InputError(f"{folder}: is not {kind}: it has no {missing[0]}")
    return folder


def absolute_address(address: str) -> str:
    """What a model stores, so that `locate` finds the same files from any working folder."""
    return address if address.startswith("hf://") else str(Path(address).expanduser().resolve())


def fingerprint(weights: Path) -> str:
    """Changes with the file. Reading all of it would double the time to start."""
    path = weights.resolve()
    identity = f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"
    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
