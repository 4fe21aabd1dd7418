"""Uploads a saved model to the Hugging Face Hub, for the command line."""

from pathlib import Path

from huggingface_hub import HfApi

from .dataset_scripts.errors import InputError
from .hub_errors import explain_upload_errors
from .loading import load_model
from .modeling.hub_repository import PublicRepositoryError, prepare_repository


def publish(
    directory: str | Path, repo_id: str, *, public: bool = False, token: str | None = None, revision: str | None = None
) -> str:
    """Upload a fresh save of the model in `directory`, so that no other file of the directory is uploaded.

    Args:
        directory: A saved model.
        repo_id: The repository. It is created if it does not exist.
        public: Create a public repository, or allow an existing public one.
        token: The Hub token. Defaults to the stored login.
        revision: The branch. It is created if it does not exist.

    Returns:
        The URL of the repository.

    Raises:
        InputError: `directory` is not a model, or the repository is public and `public` is false.
    """
    if not Path(directory).is_dir():
        raise InputError(f"{directory} is not a directory.")
    model = load_model(Path(directory))
    repo_id, is_private = reserve_repository(repo_id, public=public, token=token)
    with explain_upload_errors(repo_id):
        return model.push_to_hub(repo_id, private=is_private, token=token, revision=revision).repo_url.url


def reserve_repository(repo_id: str, *, public: bool = False, token: str | None = None) -> tuple[str, bool]:
    """Run `prepare_repository`, with errors in the command line's terms."""
    try:
        with explain_upload_errors(repo_id):
            return prepare_repository(HfApi(token=token), repo_id, public=public)
    except PublicRepositoryError as error:
        raise InputError(str(error).replace("private=False", "--hub_public")) from None
