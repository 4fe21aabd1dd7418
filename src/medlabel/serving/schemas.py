"""Request bodies and example responses, in the form of the Hugging Face inference API."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..pipelines.results import Code, Entity, Evidence

MAX_TEXTS_PER_REQUEST = 100_000
MAX_CODES_PER_REQUEST = 500_000

_EXAMPLE_CODE = Code(
    label="J18.9",
    score=0.9,
    description="Pneumonia, unspecified organism",
    principal=True,
    billable=True,
    evidence=[Evidence(text="pneumonia", score=1.0, start=14, end=23, assertion="present", section=None)],
)
_EXAMPLE_ENTITY = Entity(
    entity_group="Problem", score=0.9, word="pneumonia", start=14, end=23, assertion="present", section=None
)
EXAMPLE_RESPONSES = {"codes": [[_EXAMPLE_CODE]], "entities": [_EXAMPLE_ENTITY]}

_Probability = Annotated[float, Field(ge=0, le=1)]


class _Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    threshold: _Probability | None = Field(None, description="The lowest score returned; default: the model's.")


class CodingParameters(_Parameters):
    top_k: int | None = Field(None, ge=1, description="Return the best codes at any score.")
    precision: _Probability | None = Field(None, description="Return codes that reached this validation precision.")
    evidence: int | None = Field(None, ge=0, le=100, description="The most evidence spans for a code.")
    setting: Literal["inpatient", "outpatient"] | None = Field(None, description="Default: inferred from the note.")
    function_to_apply: Literal["sigmoid"] | None = Field(None, exclude=True, description="Changes nothing.")


class TaggingParameters(_Parameters):
    allow_overlap: bool | None = Field(None, description="Return nested entities; default: the model's setting.")
    context: bool | None = Field(None, description="False leaves out `assertion` and `section`.")
    ignore_labels: list[str] | None = Field(None, description="Entity types to leave out.")
    aggregation_strategy: str | None = Field(None, exclude=True, description="Changes nothing: entities are whole.")
    stride: int | None = Field(None, exclude=True, description="Changes nothing: texts are never truncated.")


class InferenceRequest(BaseModel):
    # Hugging Face's clients may send `options`, which concern its hosted service only.
    model_config = ConfigDict(extra="forbid")

    inputs: str | Annotated[list[str], Field(max_length=MAX_TEXTS_PER_REQUEST, fail_fast=True)] = Field(
        description="One text, or a list of texts.", examples=["Admitted with pneumonia."]
    )
    parameters: _Parameters | None = None
    options: dict[str, object] | None = Field(None, description="Ignored.", examples=[{}])


class CodingRequest(InferenceRequest):
    parameters: CodingParameters | None = Field(None, examples=[{}])


class TaggingRequest(InferenceRequest):
    parameters: TaggingParameters | None = Field(None, examples=[{}])
