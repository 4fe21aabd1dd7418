// The reviewer's decisions. Each function mutates the copy of a review that `updateReview` passes.

// Whether two entities are alternative readings of one mention, of which only one can be accepted.
function areAlternatives(a, b) {
  const [spanA, spanB] = [a.spans[0], b.spans[0]];
  if (a === b || !spansOverlap(spanA, spanB) || (isSuggestion(a) && isSuggestion(b))) return false;
  if (spansEqual(spanA, spanB) || a.replacedKeys?.includes(b.key) || b.replacedKeys?.includes(a.key)) return true;
  if (a.allowsOverlap || b.allowsOverlap) return false;
  return a.label === b.label || !spansNest(spanA, spanB);
}

function setVerdict(review, key, verdict) {
  const item = findItem(review, key);
  item.verdict = verdict;
  if (isCoding || verdict !== "accepted") return;
  for (const other of review.items) if (areAlternatives(item, other)) other.verdict = "rejected";
}

function getPrincipal(review) {
  const item = findItem(review, review.principal);
  return item && !isRejected(item) ? item.label : undefined;
}

function togglePrincipal(review, key) {
  review.principal = getPrincipal(review) === key ? undefined : key;
  if (review.principal) setVerdict(review, key, "accepted");
}

function setAssertion(review, key, assertion) {
  findItem(review, key).spans[0].assertion = assertion;
  setVerdict(review, key, "accepted");
}

function removeEvidence(review, key, span) {
  const item = findItem(review, key);
  item.spans = item.spans.filter((other) => !(other.isManual && spansEqual(other, span)));
  for (const other of item.spans) if (spansEqual(other, span)) other.isRemoved = true;
}

function addEvidence(item, span) {
  const others = item.spans.filter((other) => !spansEqual(other, span));
  const suggested = item.spans.find((other) => spansEqual(other, span));
  item.spans = [{ ...suggested, ...span, isManual: true, isRemoved: false }, ...others];
}

// Returns the item with this label (and, for an entity, this span), which is inserted at `index` if it is new.
function ensureItem(review, label, span, index = review.items.length) {
  let item = findItem(review, getItemKey(label, span));
  if (item) return item;
  item = createItem(label, isCoding ? [] : [{ ...span }]);
  review.items.splice(index, 0, item);
  if (!isCoding) review.items.sort((a, b) => compareSpans(a.spans[0], b.spans[0]));
  return item;
}

function compareSpans(a, b) {
  return a.start - b.start || b.end - a.end;
}

// A code that replaces another takes over its evidence and its role as the principal diagnosis.
function addCode(review, label, span, replacedKey) {
  const replaced = label === replacedKey ? undefined : findItem(review, replacedKey);
  const item = ensureItem(review, label, null, replaced && review.items.indexOf(replaced) + 1);
  item.verdict = "accepted";
  if (replaced) {
    const isNew = (inherited) => !item.spans.some((other) => spansEqual(other, inherited));
    item.spans.push(...structuredClone(getActiveSpans(replaced).filter(isNew)));
    if (review.principal === replaced.key) review.principal = item.key;
    replaced.verdict = "rejected";
  }
  if (span) addEvidence(item, span);
  return item.key;
}

// The entities that a new one at `span` corrects: the one that it overlaps most, first, and the others that it
// overlaps, except those that are nested in or around both.
function findCorrectedEntities(review, span, target) {
  const computeIou = ({ spans: [other] }) =>
    (Math.min(span.end, other.end) - Math.max(span.start, other.start)) /
    (Math.max(span.end, other.end) - Math.min(span.start, other.start));
  const overlapped = review.items.filter((item) => !isRejected(item) && spansOverlap(item.spans[0], span));
  overlapped.sort((a, b) => computeIou(b) - computeIou(a));
  const best = target && spansOverlap(target.spans[0], span) ? target : overlapped[0];
  if (!best) return [];
  const staysNested = ({ spans: [other] }) => spansNest(other, best.spans[0]) && spansNest(other, span);
  return [best, ...overlapped.filter((item) => item !== best && !staysNested(item))];
}

// With `isNested`, the new entity replaces only one that has exactly its offsets.
function addEntity(review, label, span, replacedKey, isNested) {
  const corrected = findCorrectedEntities(review, span, findItem(review, replacedKey));
  const replaced = isNested ? corrected.filter((other) => spansEqual(other.spans[0], span)) : corrected;
  const { assertion, section } = corrected[0]?.spans[0] ?? {};
  const item = ensureItem(review, label, { start: span.start, end: span.end, assertion, section });
  for (const other of replaced) other.verdict = "rejected";
  item.replacedKeys = [...new Set(replaced.flatMap((other) => [other.key, ...(other.replacedKeys ?? [])]))];
  item.allowsOverlap = review.items.some(
    (other) => other !== item && !isRejected(other) && spansOverlap(other.spans[0], span),
  );
  setVerdict(review, item.key, "accepted");
  return item.key;
}
