"""The one check that precedes every upload: a model becomes public only on request."""

import logging

from huggingface_hub import HfApi

logger = logging.getLogger("medlabel")


class PublicRepositoryError(ValueError):
    """The target repository is public, and a public one was not requested."""


def prepare_repository(api: HfApi, repo_id: str, *, public: bool) -> tuple[str, bool]:
    """Create the repository, or check the visibility of the existing one.

    Returns:
        The repository id with its namespace, and whether the repository is private.

    Raises:
        PublicRepositoryError: The repository is public and `public` is false.
    """
    repo_id = api.create_repo(repo_id, private=not public, exist_ok=True).repo_id
    is_private = api.model_info(repo_id).private  # the Hub ignores `private` for an existing repository
    if not is_private and not public:
        raise PublicRepositoryError(
            f"{repo_id} is public, so nothing was uploaded: choose another name, or pass private=False."
        )
    if is_private and public:
        logger.warning("%s exists and stays private, like its history: change that on the Hub.", repo_id)
    return repo_id, bool(is_private)
