import copy
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.context.datasets import parse_example
from medlabel.modeling.context.context_rules import read_default_rules
from medlabel.modeling.context.detector import ContextDetector, detect_context

PROSE = [
    "She doesn't have {diabetes|absent}, and the film was negative for {pneumonia|absent}.",
    "Denies {fever|absent}, chills, nausea, vomiting, rash, cough, dizziness, {syncope|absent} or {edema|absent}.",
    "Never smoker with {gout|present} and {asthma|present}.",
    "Asthma without complications, {gout|present}, {anemia|present}.",
    "No {fever|absent} but has a {cough|present}, and no relief of {headache|present} with rest.",
    "Denies pain after eating, {diarrhea|absent} or {melena|absent}. No relapse after the {stroke|present}.",
    "No {rales|absent}, mild {wheezing|present}.",
    "{Hypertension|present} is not well controlled; {sepsis|absent} was ruled out.",
    "{Embolism|possible} cannot be excluded. {Gout|possible} versus {cellulitis|possible}.",
    "Per mother, {fever|present} since Monday. Her son has {asthma|family}.",
    "Lives with his wife and has {gout|present}. {Colon cancer|family} in his father.",
    "Come back if you develop {fever|hypothetical}, {vomiting|hypothetical} or {chest pain|hypothetical}.",
    "Heparin for {thrombosis|hypothetical} prophylaxis; ondansetron p.r.n. {nausea|hypothetical}.",
    "A two-day history of {vomiting|present} in a man with a history of {stroke|historical}.",
    "{Hepatitis|historical} in 2004, resolved. The {rash|absent} has resolved.",
    "No evidence of C. difficile {colitis|absent}.",
]
LAYOUTS = [
    "{Gout|absent}: No\n{Anemia|present}: Yes\n{Asthma|absent}: none",
    "{Gout|absent}: No / {Anemia|present}: Yes / {Asthma|absent}: No",
    "{Gout|absent}: no {Anemia|present}: yes",
    "{Smoker|absent}? No\n{Gout|present}",
    "no {rash|absent}\n{gout|present}\n{anemia|present}",
    "{Rash|absent} (-), {cough|present} (+)",
    "(-) {rash|absent} (+) {cough|present}",
    "☐ {Gout|absent} ☒ {Anemia|present}\n[ ] {Asthma|absent}\n[x] {Eczema|present}",
    "{Gout|absent} ☐ Yes ☒ No\n{Anemia|present} ☒ Yes ☐ No",
    "De-\nnies {rash|absent}.",
    "<p>Has {gout|present}</p><p><b>Denies</b>&nbsp;{rash|absent}</p>",
    "Return if you have:\n- {fever|hypothetical}\n- {rash|hypothetical}\n\nHe has {gout|present}.",
    "FAMILY HISTORY\n{Gout|family}\n{Anemia|family}\n\nASSESSMENT\n{Asthma|present}",
    "HOSPITAL COURSE:\nThe {ileus|historical} resolved.",
    "Allergies: sulfa causes a {rash|hypothetical}. Seen today for {gout|present}.",
    "既往史：否认{哮喘|absent}、{痛风|absent}史。",
    "否认{肝炎|absent}、{结核|absent}病史，有{咳嗽|present}。",
    "无明显诱因出现{胸痛|present}，不伴{心悸|absent}，{肺栓塞|possible}待排。",
    "母親患有{糖尿病|family}，無{發熱|absent}。如出现{黑便|hypothetical}请就诊。",
    "Sin {fiebre|absent} ni {tos|absent}, pero con {disnea|present}. Madre con {asma|family}.",
]


def get_assertions(text, spans):
    return [span["assertion"] for span in detect_context(text, spans)]


@pytest.mark.parametrize("transform", [str, str.upper, str.lower])
@pytest.mark.parametrize("line", PROSE + LAYOUTS)
def test_assertions_in_any_case(line, transform):
    text, spans, expected = parse_example(line)
    assert get_assertions(transform(text), spans) == expected


@pytest.mark.parametrize("width", [30, 40, 55, 72])
def test_line_width_changes_nothing(width):
    text, spans, expected = parse_example(" ".join(PROSE))
    wrapped = "\n".join(textwrap.wrap(text, width, break_on_hyphens=False))
    assert len(wrapped) == len(text)
    assert get_assertions(wrapped, spans) == expected
    assert get_assertions(wrapped.upper(), spans) == expected


def test_sections_have_normalized_names():
    text = "PRESENT ILLNESS: cough\nROS: rash\n\nAssessment and Plan\ngout\n出院诊断：肺炎"
    spans = [re.search(word, text).span() for word in ("cough", "rash", "gout", "肺炎")]
    sections = [span["section"] for span in detect_context(text, spans)]
    assert sections == ["history_of_present_illness", "review_of_systems", "assessment", "discharge_diagnoses"]
    assert detect_context("cough", [(0, 5)]) == [{"assertion": "present", "section": None}]


def test_added_cue_and_heading_apply():
    rules = copy.deepcopy(read_default_rules())
    rules["languages"]["en"]["cues"].append({"category": "denied", "phrases": ["Zero sign of"]})
    rules["languages"]["en"]["sections"]["assessment"].append("Bottom line")
    context = ContextDetector(rules).analyze("Bottom line: zero sign of gout")
    assert context.describe_spans([(26, 30)]) == [{"assertion": "absent", "section": "assessment"}]


def test_invalid_rules_name_the_field():
    rules = copy.deepcopy(read_default_rules())
    rules["languages"]["en"]["cues"].append({"category": "negated", "phrases": ["zero"]})
    with pytest.raises(ValueError, match="category must be one of"):
        ContextDetector(rules)
    del rules["inpatient_sections"]
    with pytest.raises(ValueError, match="lacks the field 'inpatient_sections'"):
        ContextDetector(rules)


@pytest.mark.parametrize("span", [(2, 1), (0, 9), (-1, 2), (0,), ("0", "2"), 3])
def test_invalid_span_is_refused(span):
    with pytest.raises(ValueError, match=r"spans\[0\]"):
        detect_context("gout", [span])


FRAGMENTS = [
    "no",
    " ",
    "\n",
    "\r",
    ":",
    "(-)",
    "<br>",
    "&amp;",
    "&eacute;",
    "ab-\ncd",
    "\xad",
    "İ",
    "无",
    "😀",
    ".",
    "ROS",
]
DETECTOR = ContextDetector()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2)).map("".join))
def test_offsets_stay_inside_any_text(text):
    context = DETECTOR.analyze(text)
    assert len(context.normalized_text) == len(text)
    assert len(context.category_flags) == len(text) + 1
    assert all(0 <= scope.start < scope.end <= len(text) for scope in context.scopes)
