"""The page on which a clinician checks results, and saves the corrections as training data."""

import hashlib
import html
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..dataset_scripts.records import UNKNOWN_GROUP
from .output_file import write_atomic
from .pages import render_page
from .review_labels import Descriptions, build_code_set, build_entity_types
from .rows import Task

if TYPE_CHECKING:
    from ..pipelines.pipeline_base import MedlabelPipeline
    from ..pipelines.results import Code, Entity

JsonObject = Mapping[str, Any]

_SCRIPTS = (
    "review_state.js",
    "review_labels.js",
    "review_decisions.js",
    "review_records.js",
    "review_dom.js",
    "review_text.js",
    "review_view.js",
    "review_editor.js",
    "review_files.js",
    "review_controls.js",
)
_DIGEST_LENGTH = 12


@dataclass(frozen=True)
class ReviewPage:
    """A self-contained HTML page. A notebook displays it inline."""

    html: str = field(repr=False)

    def save(self, path: str | Path) -> None:
        """Write the page to `path`, readable by its owner only."""
        write_atomic(path, [self.html])

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Review" sandbox="allow-scripts allow-downloads allow-modals" '
            f'style="width:100%;height:720px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def review(
    texts: str | Iterable[str],
    results: "Iterable[Code | Entity] | Iterable[Sequence[Code | Entity]]",
    *,
    ids: Iterable[object] | None = None,
    groups: Iterable[object] | None = None,
    model: "MedlabelPipeline | None" = None,
    labels: Descriptions | Iterable[str] = (),
    kind: Task | None = None,
) -> ReviewPage:
    """Build the review page of a coder's or a tagger's results.

    Args:
        texts: One text, or several.
        results: What the pipeline returned for `texts`.
        ids: One id for each text. The default is a digest of the text, so that separate reviews can be joined.
        groups: The patient of each text, saved as `group`. None, NaN and "" mean that the patient is unknown.
        model: The pipeline that made `results`. Its code set or entity types are then the valid labels. Without
            it, ICD-10-CM and ICD-9-CM are recognized from the codes in `results`.
        labels: Further valid labels: names, or {code: description}.
        kind: "codes" or "entities". Required only if `model` is None and every result is empty.

    Returns:
        The page, which has `save(path)` and displays itself in a notebook.

    Raises:
        TypeError: A text is not a string, `results` has no list for each text, or `model` is not a pipeline.
        ValueError: The arguments differ in length, or `results` were made from other texts or by another task.
    """
    text_list = [texts] if isinstance(texts, str) else list(texts)
    result_lists: list[Any] = [list(results)] if isinstance(texts, str) else list(results)
    for index, text in enumerate(text_list):
        if not isinstance(text, str):
            raise TypeError(f"texts[{index}] must be a string, got {type(text).__name__}.")
    _check_length("results", result_lists, len(text_list))
    if not all(isinstance(result_list, list) for result_list in result_lists):
        raise TypeError("results must hold one list for each text.")
    group_list = [None] * len(text_list) if groups is None else list(map(_normalize_group, _to_list(groups)))
    _check_length("groups", group_list, len(text_list))
    id_list = _compute_digest_ids(text_list, group_list) if ids is None else list(map(str, _to_list(ids)))
    _check_length("ids", id_list, len(text_list))

    task = _resolve_task(result_lists, model, kind)
    notes = [
        {"id": note_id, "text": text, "group": group, task: result_list}
        for note_id, text, group, result_list in zip(id_list, text_list, group_list, result_lists, strict=True)
    ]
    user_labels = dict(labels) if isinstance(labels, Mapping) else dict.fromkeys(labels)
    pipelines = [] if model is None else [model]
    return ReviewPage("".join(render_review_page(notes, task, lambda: pipelines, user_labels)))


def render_review_page(
    notes: Iterable[JsonObject],
    task: Task,
    get_pipelines: Callable[[], Iterable["MedlabelPipeline"]],
    user_labels: Descriptions | None = None,
) -> Iterator[str]:
    """Stream the review page.

    Args:
        notes: Each has `id`, `text`, its results under the key `task`, and `group` if its patient is known.
        task: "codes" or "entities".
        get_pipelines: Returns the pipelines that made the results. It is called after the last note, when
            every model has been loaded.
        user_labels: Further valid labels, with their descriptions.

    Returns:
        The HTML, in fragments.

    Raises:
        ValueError: A result's offsets do not match its note's text.
    """
    result_labels: dict[str, str | None] = {}

    def convert_notes() -> Iterator[JsonObject]:
        for index, note in enumerate(notes):
            items = [_convert_result(result, task, note["text"], index) for result in note[task]]
            result_labels.update((item["label"], item.get("description")) for item in items)
            yield _drop_empty({"id": note["id"], "text": note["text"], "group": note.get("group"), "items": items})

    def get_label_data() -> JsonObject:
        if task == "entities":
            return build_entity_types(get_pipelines(), {**result_labels, **(user_labels or {})}).to_page_data()
        return build_code_set(next(iter(get_pipelines()), None), result_labels, user_labels or {}).to_page_data()

    return render_page("review", _SCRIPTS, notes=convert_notes(), task=task, get_label_data=get_label_data)


def _convert_result(result: JsonObject, task: Task, text: str, note_index: int) -> JsonObject:
    """Give a code or an entity the page's one shape: a label with its spans."""
    spans = result.get("evidence", []) if task == "codes" else [result]
    if any(text[span["start"] : span["end"]] != span.get("text", span.get("word")) for span in spans):
        raise ValueError(f"results[{note_index}] were made from another text than texts[{note_index}].")
    return _drop_empty(
        {
            "label": result["label" if task == "codes" else "entity_group"],
            "description": result.get("description"),
            "score": round(float(result["score"]), 4),
            "principal": bool(result.get("principal")) or None,
            "spans": [
                _drop_empty(
                    {key: int(span[key]) for key in ("start", "end")}
                    | {key: span.get(key) for key in ("assertion", "section")}
                )
                for span in spans
            ],
        }
    )


def _drop_empty(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}


def _to_list(values: Iterable[object]) -> list[object]:
    """A lone string is one text's value, not a sequence of characters."""
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def _check_length(name: str, values: Sequence[object], text_count: int) -> None:
    if len(values) != text_count:
        raise ValueError(f"{name} must have one entry for each of the {text_count} texts, got {len(values)}.")


def _normalize_group(group: object) -> str | None:
    # pandas stores an integer column that has missing values as floats.
    name = str(int(group) if isinstance(group, float) and group.is_integer() else group).strip()
    return None if name in ("", "None", "nan", "<NA>", "NaT", UNKNOWN_GROUP) else name


def _compute_digest_ids(texts: Sequence[str], groups: Sequence[str | None]) -> list[str]:
    """Readers join notes that share an id, so equal texts of different patients get a suffix."""
    group_indices: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
    ids = []
    for text, group in zip(texts, groups, strict=True):
        digest = hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
        index = group_indices[digest].setdefault(group, len(group_indices[digest]))
        ids.append(f"{digest}-{index + 1}" if index else digest)
    return ids


def _resolve_task(
    result_lists: Sequence[Sequence[JsonObject]], model: "MedlabelPipeline | None", kind: Task | None
) -> Task:
    if kind not in (None, "codes", "entities"):
        raise ValueError(f'kind must be "codes" or "entities", got {kind!r}.')
    tasks: set[Task] = {"entities" if "entity_group" in results[0] else "codes" for results in result_lists if results}
    if kind is not None:
        tasks.add(kind)
    if model is not None:
        if not hasattr(model, "task"):
            raise TypeError(f"model must be a pipeline from medlabel.load, got {type(model).__name__}.")
        tasks.add("codes" if model.task == "text-classification" else "entities")
    if not tasks:
        raise ValueError('Every result is empty, so the task is unknown: pass kind="codes" or kind="entities".')
    if len(tasks) > 1:
        raise ValueError("results, model and kind must all be of codes or all be of entities.")
    return tasks.pop()
