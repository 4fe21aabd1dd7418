// The notes, their review state and the undo history.
//
// note:   {id, text, group, suggestions, review, savedLine, source, isImported}
// review: {items, principal, isFinished}, which is replaced on each change and never mutated afterwards
// item:   a code or an entity: {key, label, score, verdict, spans}. `score` is absent if the reviewer added it.
// span:   {start, end, assertion, section, isManual, isRemoved}. Offsets count code points, as in Python.
"use strict";

const pageData = JSON.parse(document.getElementById("data").textContent);
const isCoding = pageData.task === "codes";
const notes = pageData.notes.map(createNote);
const undoStack = [];
const redoStack = [];

function getItemKey(label, span) {
  return isCoding ? label : `${span.start}-${span.end} ${label}`;
}

function createItem(label, spans, fields) {
  return { key: getItemKey(label, spans[0]), label, spans, ...fields };
}

function createNote({ id, text, group, items = [] }) {
  const suggestions = {
    items: items.map(({ label, spans, score }) => createItem(label, spans, { score })),
    principal: items.find((item) => item.principal)?.label,
    isFinished: false,
  };
  return { id, text, group, suggestions, review: suggestions, savedLine: null };
}

const isPending = (item) => !item.verdict;
const isAccepted = (item) => item.verdict === "accepted";
const isRejected = (item) => item.verdict === "rejected";
const isSuggestion = (item) => item.score !== undefined;
const isStarted = (note) => note.review !== note.suggestions;
const findItem = (review, key) => review.items.find((item) => item.key === key);
const getActiveSpans = (item) => item.spans.filter((span) => !span.isRemoved);

const spansOverlap = (a, b) => a.start < b.end && b.start < a.end;
const spansEqual = (a, b) => a.start === b.start && a.end === b.end;
const spanContains = (outer, inner) => outer.start <= inner.start && inner.end <= outer.end;
const spansNest = (a, b) => !spansEqual(a, b) && (spanContains(a, b) || spanContains(b, a));
const countCodePoints = (text) => Array.from(text).length;

// Applies [{note, review}] as one undo step.
function commitReviews(updates) {
  const changes = updates.map(({ note, review }) => ({ note, before: note.review, after: review }));
  if (!changes.length) return;
  for (const { note, after } of changes) note.review = after;
  undoStack.push(changes);
  redoStack.length = 0;
}

// Calls `mutate` on a copy of the note's review and commits the copy, unless it is unchanged.
function updateReview(note, mutate) {
  const review = structuredClone(note.review);
  const result = mutate(review);
  // Unchanged items are shared with the previous review: the history stays small, and their rows are not rebuilt.
  const previousItems = new Map(note.review.items.map((item) => [JSON.stringify(item), item]));
  review.items = review.items.map((item) => previousItems.get(JSON.stringify(item)) ?? item);
  if (JSON.stringify(review) !== JSON.stringify(note.review)) commitReviews([{ note, review }]);
  return result;
}

// Moves one step from `source` to `target`, restores its `side` ("before" or "after") and returns its changes.
function moveHistory(source, target, side) {
  const changes = source.pop();
  if (!changes) return [];
  target.push(changes);
  for (const change of changes) change.note.review = change[side];
  return changes;
}
