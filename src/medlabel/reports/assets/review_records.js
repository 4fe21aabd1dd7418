// Conversion between a note's review and its line in reviewed.jsonl.
//
// A finished note is a training record. An unfinished one is {id, draft}: it has no top-level text or labels, so
// no trainer can take it as labelled.

const RECORD_FIELDS = [
  "id",
  "text",
  "group",
  "reviewed",
  "codes",
  "principal",
  "evidence",
  "removed_evidence",
  "entities",
  "draft",
];
const VERDICTS = [undefined, "accepted", "rejected"];

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isLabel = (value) => typeof value === "string" && value.trim() !== "";
const getRecordBody = (record) => (isObject(record.draft) ? record.draft : record);

function buildLabelFields(review) {
  const accepted = review.items.filter(isAccepted);
  if (!isCoding) {
    const toEntity = ({ label, spans: [{ start, end, assertion }] }) => ({ start, end, label, assertion });
    return { entities: accepted.map(toEntity) };
  }
  const listEvidence = (predicate) =>
    accepted.flatMap(({ label, spans }) =>
      spans
        .filter(predicate)
        .sort(compareSpans)
        .map(({ start, end, mention }) => ({ code: label, start, end, mention })),
    );
  const removedEvidence = listEvidence((span) => span.isRemoved);
  return {
    codes: accepted.map((item) => item.label),
    principal: getPrincipal(review),
    // Only evidence that the reviewer selected is a label: a model must not be trained on its own attributions.
    evidence: listEvidence((span) => span.isManual),
    removed_evidence: removedEvidence.length ? removedEvidence : undefined,
  };
}

function buildRecord(note) {
  const { id, text, review, source } = note;
  const group = note.group ?? (source && getRecordBody(source.record).group);
  if (source?.review === review && !source.record.draft) return { ...source.record, group };
  const sourceFields = Object.entries(source ? getRecordBody(source.record) : {});
  const isForeign = ([key]) =>
    !RECORD_FIELDS.includes(key) && !(source.record.draft && ["task", "items"].includes(key));
  const foreignFields = Object.fromEntries(sourceFields.filter(isForeign));
  // `reviewed` stops the readers from joining notes that share an id.
  if (review.isFinished) return { id, text, group, reviewed: true, ...buildLabelFields(review), ...foreignFields };
  const { items, principal } = review;
  return { id, draft: { task: pageData.task, text, group, items, principal, ...foreignFields } };
}

// The note's line in the file, or null if it is not started. Every render asks, so the last result is cached.
function serializeNote(note) {
  if (!isStarted(note)) return null;
  if (note.cache?.review !== note.review) note.cache = { review: note.review, line: JSON.stringify(buildRecord(note)) };
  return note.cache.line;
}

const isUnsaved = (note) => isStarted(note) && serializeNote(note) !== note.savedLine;

function isValidRecord(record) {
  const body = getRecordBody(record);
  if (typeof body.text !== "string") return false;
  const length = countCodePoints(body.text);
  const isListOf = (value, predicate) => Array.isArray(value) && value.every(predicate);
  const isSpan = (span) =>
    isObject(span) &&
    [span.start, span.end].every(Number.isInteger) &&
    0 <= span.start &&
    span.start < span.end &&
    span.end <= length;
  if (body !== record) {
    const isItem = (item) =>
      isObject(item) &&
      isLabel(item.label) &&
      VERDICTS.includes(item.verdict) &&
      isListOf(item.spans, isSpan) &&
      (isCoding || item.spans.length === 1) &&
      (item.score === undefined || typeof item.score === "number");
    return body.task === pageData.task && isListOf(body.items, isItem);
  }
  if (!isCoding) return isListOf(record.entities, (entity) => isSpan(entity) && isLabel(entity.label));
  const isEvidence = (span) => isSpan(span) && isLabel(span.code);
  return (
    isListOf(record.codes, isLabel) &&
    [record.evidence, record.removed_evidence].every((spans) => isListOf(spans ?? [], isEvidence))
  );
}

// Returns {records, predictionCount}, or throws an Error that names the first bad line.
// Release 0.1 copied the lines of `medlabel code` and `medlabel tag` into its files. They are counted and skipped.
function parseRecords(content) {
  const records = [];
  let predictionCount = 0;
  for (const [index, line] of content.split("\n").entries()) {
    if (!line.trim()) continue;
    let record;
    try {
      record = JSON.parse(line.trim());
    } catch {
      throw new Error(`line ${index + 1} is not JSON`);
    }
    if (isObject(record) && record.text === undefined && Array.isArray(record[pageData.task])) predictionCount++;
    else if (isObject(record) && isValidRecord(record)) records.push(record);
    else throw new Error(`line ${index + 1} is not a note with valid ${pageData.task}`);
  }
  if (!records.length)
    throw new Error(predictionCount ? "it holds a model's output, without the notes' text" : "it is empty");
  return { records, predictionCount };
}

// The review that `record` describes, on top of the note's suggestions.
function restoreReview(note, record) {
  const review = structuredClone(note.suggestions);
  if (isObject(record.draft)) {
    const items = record.draft.items.map((item) => ({ ...item, key: getItemKey(item.label, item.spans[0]) }));
    const newSuggestions = review.items.filter((item) => !findItem({ items }, item.key));
    return { items: [...items, ...newSuggestions], principal: record.draft.principal, isFinished: false };
  }
  for (const item of review.items) item.verdict = "rejected";
  if (isCoding) restoreCodes(review, record);
  else restoreEntities(review, record);
  return { ...review, isFinished: true };
}

function restoreCodes(review, record) {
  for (const code of record.codes) addCode(review, code);
  for (const { code, start, end, mention } of record.evidence ?? []) {
    const item = ensureItem(review, code);
    item.verdict ??= "rejected";
    addEvidence(item, { start, end, mention });
  }
  for (const span of record.removed_evidence ?? [])
    if (findItem(review, span.code)) removeEvidence(review, span.code, span);
  review.principal = record.principal;
}

function restoreEntities(review, record) {
  for (const { label, start, end, assertion } of record.entities) {
    const item = ensureItem(review, label, { start, end });
    item.verdict = "accepted";
    item.spans[0].assertion = assertion ?? item.spans[0].assertion;
    item.allowsOverlap = record.entities.filter((other) => spansOverlap(other, item.spans[0])).length > 1;
  }
}

// A review as a set of short statements, so that two can be compared and their difference shown.
function describeReview(note, review) {
  const characters = Array.from(note.text);
  const quote = ({ start, end }) => `“${characters.slice(start, end).join("")}” at ${start}`;
  const statements = [review.isFinished ? "reviewed" : "unfinished"];
  for (const item of review.items) {
    const name = isCoding ? item.label : `${item.label} ${quote(item.spans[0])}`;
    if (isAccepted(item))
      statements.push(!isCoding && item.spans[0].assertion ? `${name} (${item.spans[0].assertion})` : name);
    if (isRejected(item) && !review.isFinished) statements.push(`${name} rejected`);
    if (!isCoding || isRejected(item)) continue;
    for (const span of item.spans) {
      if (span.isManual) statements.push(`${name} evidence ${quote(span)}`);
      if (span.isRemoved && isSuggestion(item)) statements.push(`${name} without evidence ${quote(span)}`);
    }
  }
  if (getPrincipal(review)) statements.push(`principal ${review.principal}`);
  return new Set(statements);
}
