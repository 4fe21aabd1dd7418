// Renders the list of notes, the list of items and the status from `notes` and `view`.

const ASSERTIONS = ["present", "absent", "possible", "hypothetical", "historical", "family"];
const GOLDEN_ANGLE = 137.5; // keeps neighbouring hues apart, however many labels there are
const PREVIEW_LENGTH = 80;

const view = {
  note: null,
  characters: [],
  itemKey: null,
  spanIndex: 0,
  matchesLabel: null, // the label filter, as a predicate
  minScore: 0,
  ignoresFilters: false, // for the current note only
};
const labelHues = new Map();
let itemRows = new Map(); // item -> {row, state}

const getSelectedItem = () => findItem(view.note.review, view.itemKey);
const passesFilters = (item) => (view.matchesLabel?.(item.label) ?? true) && (item.score ?? 1) >= view.minScore;
const getVisibleItems = () => view.note.review.items.filter((item) => view.ignoresFilters || passesFilters(item));
const getActiveCodes = () => view.note.review.items.filter((item) => !isRejected(item)).map((item) => item.label);
const findInvalidItems = (note) => note.review.items.filter((item) => !isRejected(item) && isInvalidLabel(item.label));
// An imported note disappears when the opening of its file is undone.
const isPresent = (note) => !note.isImported || isStarted(note);
const isListed = (note) =>
  isPresent(note) && ((!view.matchesLabel && !view.minScore) || note.review.items.some(passesFilters));

function render() {
  renderText();
  renderItems();
  if (!isCoding) renderAssertions();
  renderNoteRow(view.note);
  renderStatus();
}

function applyItemStyle(node, item) {
  if (!labelHues.has(item.label)) labelHues.set(item.label, (230 + GOLDEN_ANGLE * labelHues.size) % 360);
  node.style.setProperty("--hue", labelHues.get(item.label));
  node.classList.add(item.verdict ?? "pending");
  node.classList.toggle("selected", item.key === view.itemKey);
  return node;
}

function renderNoteList() {
  for (const note of notes) {
    note.row ??= createElement(
      "li",
      { onclick: () => goToNote(note) },
      createElement("b", {}, String(note.id ?? "no id")),
      createElement("small", {}, note.text.slice(0, PREVIEW_LENGTH)),
    );
    renderNoteRow(note);
  }
  if (getElement("notes").childElementCount !== notes.length)
    setChildren(
      "notes",
      notes.map((note) => note.row),
    );
}

function renderNoteRow(note) {
  const { row } = note;
  row.className = note.review.isFinished ? "reviewed" : isStarted(note) ? "started" : "";
  row.classList.toggle("current", note === view.note);
  row.classList.toggle("invalid", findInvalidItems(note).length > 0);
  row.hidden = !isListed(note);
}

const listUsedLabels = () => [...new Set(notes.flatMap((note) => note.review.items.map((item) => item.label)))];

function renderFilterOptions() {
  setChildren(
    "filter-options",
    listUsedLabels()
      .sort()
      .map((label) => new Option(getDescription(label), label)),
  );
}

// A note can have thousands of entities, so a row is rebuilt only if what it shows has changed.
function renderItems() {
  const items = getVisibleItems();
  const nestedKeys = isCoding ? new Set() : findNestedKeys(items);
  const previousRows = itemRows;
  itemRows = new Map();
  for (const item of items) {
    const state = `${item.key === view.itemKey} ${nestedKeys.has(item.key)}`;
    const previous = previousRows.get(item);
    // A code's row also depends on the other codes.
    if (!isCoding && previous?.state === state) itemRows.set(item, previous);
    else
      itemRows.set(item, {
        state,
        row: isCoding ? createCodeRow(item) : createEntityRow(item, nestedKeys.has(item.key)),
      });
  }
  const rows = [...itemRows.values()].map(({ row }) => row);
  const hiddenCount = view.note.review.items.length - items.length;
  if (hiddenCount || !items.length) {
    const remark = hiddenCount ? `${hiddenCount} hidden by the filters.` : `No ${pageData.task} were found.`;
    rows.push(createElement("li", { className: "muted" }, remark));
  }
  patchChildren("items", rows);
}

// The keys of the entities that lie inside a longer one.
function findNestedKeys(items) {
  const keys = new Set();
  let outerSpan = { start: 0, end: 0 };
  const activeItems = items.filter((item) => !isRejected(item)).sort((a, b) => compareSpans(a.spans[0], b.spans[0]));
  for (const { key, spans } of activeItems) {
    if (spans[0].end > outerSpan.end) outerSpan = spans[0];
    else if (!spansEqual(spans[0], outerSpan)) keys.add(key);
  }
  return keys;
}

function createToggle(className, name, text, isPressed, action) {
  return createButton({ className, title: name, ariaLabel: name, ariaPressed: String(isPressed) }, text, action);
}

function createItemRow(item, heading, extraButton, ...details) {
  const row = createElement(
    "li",
    { className: "item", onclick: () => getSelection().isCollapsed && selectItem(item.key) },
    createElement(
      "div",
      { className: "heading" },
      heading,
      createElement("span", { className: "number" }, item.score?.toFixed(2) ?? "added"),
      extraButton,
      createToggle("accept", "Accept", "✓", isAccepted(item), () => decideItem(item.key, "accepted")),
      createToggle("reject", "Reject", "✕", isRejected(item), () => decideItem(item.key, "rejected")),
    ),
    ...details,
  );
  return applyItemStyle(row, item);
}

function createContextTag({ assertion, section }) {
  const text = formatContext({ assertion: assertion === "present" ? null : assertion, section });
  return text && createElement("small", { className: `context ${assertion === "present" ? "" : "qualified"}` }, text);
}

function createCodeRow(item) {
  const isPrincipal = getPrincipal(view.note.review) === item.key;
  const createEvidence = (span, spanIndex) =>
    createElement(
      "li",
      { className: item.key === view.itemKey && spanIndex === view.spanIndex ? "current" : "" },
      createButton({ className: "quote", title: formatContext(span) }, getSpanText(span), () =>
        selectItem(item.key, spanIndex),
      ),
      createContextTag(span),
      createButton({ className: "remove", title: "Remove evidence", ariaLabel: "Remove evidence" }, "✕", () =>
        removeItemEvidence(item.key, spanIndex),
      ),
    );
  const conflicts = isRejected(item) ? [] : findExcludes1Conflicts(item.label, getActiveCodes());
  return createItemRow(
    item,
    createElement(
      "span",
      { className: "name" },
      createElement("span", { className: "label" }, item.label),
      isPrincipal && createElement("small", { className: "badge" }, "principal"),
    ),
    createToggle("principal", "Principal diagnosis", isPrincipal ? "★" : "☆", isPrincipal, () =>
      markPrincipal(item.key),
    ),
    createElement("p", {}, getDescription(item.label)),
    isInvalidLabel(item.label) &&
      createElement("p", { className: "error" }, `Not a billable code of ${labelSet.name}.`),
    isNonBillable(item.label) &&
      createElement("p", { className: "warning" }, "Not billable. Replace it to choose a billable code."),
    conflicts.length && createElement("p", { className: "warning" }, formatConflicts(conflicts)),
    createElement("ul", { className: "evidence" }, ...getActiveSpans(item).map(createEvidence)),
  );
}

function formatConflicts(codes) {
  return `Excludes1: conflicts with ${codes.join(", ")}`;
}

function createEntityRow(item, isNested) {
  const [span] = item.spans;
  const label = createElement("small", { className: "label" }, item.label);
  const row = createItemRow(
    item,
    createElement("span", { className: "name" }, getSpanText(span), " ", label, " ", createContextTag(span)),
  );
  row.classList.toggle("nested", isNested);
  return row;
}

// One bar for the selected entity: buttons inside its row would move the other rows under the pointer.
function renderAssertions() {
  const item = getSelectedItem();
  const createAssertionButton = (assertion, index) =>
    createToggle("", `${assertion} (${index + 1})`, assertion, item.spans[0].assertion === assertion, () =>
      assignAssertion(item.key, assertion),
    );
  setChildren("assertions", item ? ASSERTIONS.map(createAssertionButton) : []);
}

function renderStatus() {
  const { note } = view;
  const pageNotes = notes.filter((other) => !other.isImported);
  const finishedCount = pageNotes.filter((other) => other.review.isFinished).length;
  const importedCount = notes.filter(isPresent).length - pageNotes.length;
  const pendingCount = getVisibleItems().filter(isPending).length;
  Object.assign(getElement("progress"), { max: pageNotes.length, value: finishedCount });
  getElement("progress-text").textContent =
    `${finishedCount.toLocaleString("en")} of ${pageNotes.length.toLocaleString("en")} reviewed` +
    (importedCount ? `, and ${importedCount.toLocaleString("en")} from other pages` : "");
  getElement("note-id").textContent = [note.id, note.group && `patient ${note.group}`].filter(Boolean).join(" · ");
  getElement("min-score").textContent = view.minScore.toFixed(2);
  getElement("undo").disabled = !undoStack.length;
  getElement("redo").disabled = !redoStack.length;
  getElement("reject-rest").hidden = !pendingCount;
  getElement("done").classList.toggle("reopens", note.review.isFinished);
  const finishText = pendingCount ? `Accept ${pendingCount}, mark reviewed` : "Mark reviewed";
  getElement("done").textContent = note.review.isFinished ? "✓ Reviewed. Reopen" : finishText;
  renderSaveState();
}
