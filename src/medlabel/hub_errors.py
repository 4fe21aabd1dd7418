"""Turns the Hub client's network and permission failures into one sentence that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx


@contextmanager
def explain_offline_errors(repo_id: str) -> Iterator[None]:
    """Raise ConnectionError if a download of `repo_id` fails for lack of a network."""
    try:
        yield
    except (OSError, httpx.TransportError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, LocalEntryNotFoundError | OfflineModeIsEnabled | httpx.TransportError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise ConnectionError(
            f"{repo_id} is not in the cache, and the Hugging Face Hub is offline or unreachable. Set HF_ENDPOINT to a "
            f"mirror, or run `hf download {repo_id} --local-dir DIR` on a connected machine and pass DIR."
        ) from error


@contextmanager
def explain_upload_errors(repo_id: str) -> Iterator[None]:
    """Raise PermissionError or ConnectionError if an upload to `repo_id` fails for that cause."""
    try:
        yield
    except HfHubHTTPError as error:
        if error.response.status_code not in (401, 403):
            raise
        raise PermissionError(f"You may not write to {repo_id}: run `hf auth login` with a token that can.") from error
    except httpx.TransportError as error:
        raise ConnectionError(f"The Hub could not be reached: {error}.") from error
