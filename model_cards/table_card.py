"""The card of a coder that is built from a code table."""

from huggingface_hub import ModelCardData

from .rendering import format_requirements, get_template, normalize_language


def render_table_card(*, name: str, language: str, release: str | None, code_count: int) -> str:
    """Return a README.md with Hub metadata. `release` is None for a user's own table."""
    metadata = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag="text-classification",
        language=normalize_language(language),
        tags=["medlabel", "medical"],
    )
    facts = {"name": name, "language": language, "release": release, "code_count": code_count}
    return get_template("table_coder.md").render(
        facts, metadata=metadata.to_yaml(), requirements=format_requirements("coder")
    )
