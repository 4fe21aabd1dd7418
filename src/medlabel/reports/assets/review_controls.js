// The reviewer's commands, and their keys and buttons.

function openNote(note, { keepFocus = false } = {}) {
  const previousNote = view.note;
  Object.assign(view, { note, characters: Array.from(note.text), itemKey: null, ignoresFilters: false });
  if (previousNote) renderNoteRow(previousNote);
  if (!keepFocus) resetEditor();
  getElement("items").scrollTop = getElement("note").scrollTop = 0;
  const items = getVisibleItems();
  const invalidItem = items.find((item) => !isRejected(item) && isInvalidLabel(item.label));
  selectItem((invalidItem ?? items.find(isPending) ?? items.find(isAccepted) ?? items[0])?.key);
  scrollToElement("#notes .current");
}

function goToNote(note) {
  setNoteListOpen(false);
  confirmEditorDiscard(() => openNote(note));
}

function moveNote(step) {
  const index = notes.indexOf(view.note);
  const note = step > 0 ? notes.slice(index + 1).find(isListed) : notes.slice(0, index).findLast(isListed);
  if (note) goToNote(note);
}

// On a narrow screen the list of notes is a drawer.
function setNoteListOpen(isOpen) {
  document.body.classList.toggle("list-open", isOpen);
  getElement("toggle-notes").ariaExpanded = String(isOpen);
}

function selectItem(key, spanIndex = 0, { scrollText = true } = {}) {
  Object.assign(view, { itemKey: key, spanIndex });
  showMessage("");
  render();
  scrollToElement(".item.selected");
  if (scrollText) scrollToElement("mark.current");
}

function moveItem(step) {
  const items = getVisibleItems();
  selectItem(items[items.indexOf(getSelectedItem()) + step]?.key ?? view.itemKey);
}

function moveEvidence() {
  const count = getSelectedItem() ? getActiveSpans(getSelectedItem()).length : 0;
  if (count) selectItem(view.itemKey, wrapIndex(view.spanIndex + 1, count));
}

// Applies `mutate(review, key)` to the item, if there is one, and selects it.
function updateItem(key, mutate) {
  if (!findItem(view.note.review, key)) return;
  updateReview(view.note, (review) => mutate(review, key));
  selectItem(key, key === view.itemKey ? view.spanIndex : 0);
}

function refuseInvalidCode(key) {
  if (!findItem(view.note.review, key) || !isCoding || !isInvalidLabel(key)) return false;
  view.ignoresFilters ||= !passesFilters(findItem(view.note.review, key));
  selectItem(key);
  showMessage(`“${key}” is not a billable code of ${labelSet.name}: replace or reject it.`);
  return true;
}

function decideItem(key, verdict, step = 0) {
  if (verdict === "accepted" && refuseInvalidCode(key)) return;
  updateItem(key, (review) => setVerdict(review, key, verdict));
  if (step) moveItem(step);
}

function markPrincipal(key) {
  if (!refuseInvalidCode(key)) updateItem(key, togglePrincipal);
}

function assignAssertion(key, assertion) {
  updateItem(key, (review) => setAssertion(review, key, assertion));
}

function removeItemEvidence(key, spanIndex) {
  const item = findItem(view.note.review, key);
  const span = item && getActiveSpans(item)[spanIndex];
  view.spanIndex = 0;
  if (span) updateItem(key, (review) => removeEvidence(review, key, span));
}

function rejectRest() {
  const items = getVisibleItems().filter(isPending);
  updateReview(view.note, (review) => items.forEach((item) => setVerdict(review, item.key, "rejected")));
  render();
}

// Training takes a finished note as fully labelled, so nothing that a filter hides is accepted unseen.
function finishNote() {
  const { note } = view;
  const hiddenItems = view.ignoresFilters
    ? []
    : note.review.items.filter((item) => isPending(item) && !passesFilters(item));
  if (hiddenItems.length) {
    view.ignoresFilters = true;
    selectItem(hiddenItems[0].key);
    return showMessage(
      `The filters hid ${formatCount(hiddenItems.length, "suggestion")}. Check, then mark the note again.`,
    );
  }
  if (refuseInvalidCode(findInvalidItems(note)[0]?.key)) return;
  updateReview(note, (review) => {
    for (const item of review.items) item.verdict ??= "accepted";
    review.isFinished = true;
  });
  const index = notes.indexOf(note);
  const needsReview = (other) => isListed(other) && (!other.review.isFinished || findInvalidItems(other).length > 0);
  const nextNote = [...notes.slice(index), ...notes.slice(0, index)].find(needsReview);
  openNote(nextNote ?? note);
  if (!nextNote) showMessage("Every listed note is reviewed.");
}

function requestFinish() {
  confirmEditorDiscard(finishNote, { includeSpan: !isCoding || !editor.isSpanSelected });
}

function reopenNote() {
  updateReview(view.note, (review) => (review.isFinished = false));
  render();
}

// Undoes or redoes one step, and shows the note and the item that it changed.
function applyHistory(source, target, side) {
  const changes = moveHistory(source, target, side);
  if (!changes.length) return;
  const { note, before, after } = changes[0];
  renderNoteList();
  if (note !== view.note || !isPresent(note)) openNote(isPresent(note) ? note : notes[0]);
  else resetEditor();
  const otherItems = new Set((side === "before" ? after : before).items);
  const hasChanged = (item) => !otherItems.has(item);
  const item = view.note === note ? note.review.items.find(hasChanged) : undefined;
  view.ignoresFilters ||= Boolean(item) && !passesFilters(item);
  selectItem((item ?? getSelectedItem() ?? getVisibleItems()[0])?.key);
}

// A whole label matches only itself. Other text matches anywhere in a label or its description.
function compileLabelFilter(query) {
  const folded = foldText(query.trim());
  if (!folded) return null;
  const labels = listUsedLabels();
  if (labels.some((label) => foldText(label) === folded)) return (label) => foldText(label) === folded;
  return (label) => foldText(`${label} ${stripDot(label)} ${getDescription(label)}`).includes(folded);
}

// The focus stays in the filter: on the note, the rest of what is typed would act as shortcuts.
function applyFilters() {
  view.matchesLabel = compileLabelFilter(getElement("label-filter").value);
  view.minScore = getElement("score-filter").value / 100;
  renderNoteList();
  const note = isListed(view.note) || isEditorOpen() ? view.note : (notes.find(isListed) ?? view.note);
  if (note !== view.note) return openNote(note, { keepFocus: true });
  view.ignoresFilters = false;
  const items = getVisibleItems();
  selectItem((items.find(isPending) ?? items[0])?.key);
}

function focusFilter() {
  setNoteListOpen(true);
  getElement("label-filter").focus();
  getElement("label-filter").select();
}

function leaveFilter() {
  setNoteListOpen(false);
  focusNote();
}

// By the id of each command's button. The button's `data-keys` lists its keys.
const commands = {
  "previous-item": () => moveItem(-1),
  "next-item": () => moveItem(1),
  "previous-note": () => moveNote(-1),
  "next-note": () => moveNote(1),
  accept: () => decideItem(view.itemKey, "accepted", 1),
  reject: () => decideItem(view.itemKey, "rejected", 1),
  add: startAdding,
  change: startReplacing,
  principal: () => markPrincipal(view.itemKey),
  "next-evidence": moveEvidence,
  "remove-evidence": () => removeItemEvidence(view.itemKey, view.spanIndex),
  finish: requestFinish,
  "reject-rest": rejectRest,
  filter: focusFilter,
  undo: () => confirmEditorDiscard(() => applyHistory(undoStack, redoStack, "before")),
  redo: () => confirmEditorDiscard(() => applyHistory(redoStack, undoStack, "after")),
  open: () => confirmEditorDiscard(() => getElement("saved-file").click()),
  save: downloadFile,
  "confirm-download": confirmDownload,
  "toggle-notes": () => setNoteListOpen(!document.body.classList.contains("list-open")),
};
const shortcuts = new Map([["escape", resetEditor]]);

function getKeyName(event) {
  const hasControl = event.ctrlKey || event.metaKey;
  return `${hasControl ? "ctrl+" : ""}${event.altKey ? "alt+" : ""}${hasControl && event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`;
}

// With text selected, typing searches for its label, and does not run commands.
function redirectToEditor(event) {
  const isCharacter = event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey;
  if (event.shiftKey && event.key.startsWith("Arrow")) return true; // extends the selection
  if (!isCharacter && !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return false;
  labelField.focus();
  if (isCharacter) return true;
  event.preventDefault();
  labelField.dispatchEvent(new KeyboardEvent("keydown", { key: event.key, shiftKey: event.shiftKey }));
  return true;
}

function handleKeyDown(event) {
  if (getElement("dialog").open || isComposing(event) || event.defaultPrevented || !event.key) return;
  const name = getKeyName(event);
  const field = event.target.closest("input");
  if (field) {
    // An empty field has nothing of its own to undo.
    const isHistoryKey = /^ctrl\+(shift\+)?[zy]$/.test(name) && (field.type === "range" || !field.value);
    if (name !== "ctrl+s" && !isHistoryKey) return;
  } else {
    handleSelectionChange(); // `selectionchange` is asynchronous
    if (editor.isSpanSelected && !event.target.closest("button") && redirectToEditor(event)) return;
  }
  if (!shortcuts.has(name)) return;
  event.preventDefault();
  // A key that is held down must not sign off notes that nobody saw.
  if (!event.repeat || name.startsWith("arrow")) shortcuts.get(name)();
}

function bindControls() {
  for (const [id, command] of Object.entries(commands)) {
    const button = getElement(id);
    if (!button) continue; // a command of the other task
    button.onclick = ({ detail: clickCount }) => (id !== "finish" || clickCount < 2) && command();
    for (const key of button.dataset.keys?.split(" ") ?? []) shortcuts.set(key, command);
  }
  if (!isCoding) {
    ASSERTIONS.forEach((assertion, index) =>
      shortcuts.set(`${index + 1}`, () => assignAssertion(view.itemKey, assertion)),
    );
  }
  getElement("done").onclick = ({ detail: clickCount }) => {
    if (clickCount < 2) (view.note.review.isFinished ? reopenNote : requestFinish)(); // a double click is one note
  };
  getElement("saved-file").onchange = ({ target }) => {
    const [file] = target.files;
    if (file) openFile(file).finally(() => (target.value = ""));
  };
  const filterKeys = { Enter: leaveFilter, Escape: leaveFilter };
  bindField(getElement("label-filter"), applyFilters, filterKeys);
  bindField(getElement("score-filter"), applyFilters, filterKeys);
  getElement("label-filter").onfocus = renderFilterOptions;
  getElement("score-filter").onpointerup = focusNote;
  document.addEventListener("keydown", handleKeyDown);
  // Before a clicked button acts, the focus returns to the note, so that Space cannot press the button again.
  const releaseFocus = (event) => event.detail && event.target.closest("button, .item") && focusNote();
  document.addEventListener("click", releaseFocus, { capture: true });
  addEventListener("beforeunload", (event) => {
    if (countUnsavedNotes() || getQuery()) event.preventDefault();
  });
}

const labelsLoaded = loadLabels().then(() => {
  if (!notes.length) return;
  renderNoteList();
  renderItems();
  updateOptions();
  document.body.classList.add("loaded");
});

if (notes.length) {
  bindControls();
  bindEditor();
  renderNoteList();
  openNote(notes[0]);
} else {
  document.body.replaceChildren("There are no notes to review.");
}
