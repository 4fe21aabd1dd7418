// The editor, which adds or replaces a code or an entity: find its span in the note, then choose its label.

const MAX_LABEL_LENGTH = 100; // the readers' limit

const spanField = getElement("span-text");
const labelField = getElement("new-label");
const nestedCheckbox = getElement("nested");
const editor = {
  span: null,
  isSpanSelected: false, // the browser's selection shows `span`
  occurrences: [],
  replacedKey: null,
  options: [],
  optionIndex: -1,
};

const getQuery = () => labelField.value.trim();
const isEditorOpen = () => Boolean(editor.span || editor.replacedKey || getQuery() || spanField.value.trim());
const getCorrectedEntities = () =>
  isCoding || !editor.span
    ? []
    : findCorrectedEntities(view.note.review, editor.span, findItem(view.note.review, editor.replacedKey));

function setEditorSpan(span, occurrences = [span]) {
  Object.assign(editor, { span, occurrences });
  const position = occurrences.length > 1 ? `${occurrences.indexOf(span) + 1} of ${occurrences.length}` : "";
  getElement("occurrence").textContent = !span && spanField.value.trim() ? "not in this note" : position;
  getElement("next-occurrence").hidden = !position;
  updateOptions();
  if (editor.isSpanSelected) return;
  renderText();
  scrollToElement("mark.draft");
}

function resetEditor() {
  Object.assign(editor, { replacedKey: null, isSpanSelected: false });
  spanField.value = labelField.value = "";
  nestedCheckbox.checked = false;
  getSelection().removeAllRanges();
  focusNote();
  setEditorSpan(null, []);
}

function startAdding() {
  (isCoding || editor.span ? labelField : spanField).focus();
}

function startReplacing() {
  const item = getSelectedItem();
  if (!item) return;
  editor.replacedKey = item.key;
  if (!isCoding) {
    spanField.value = getSpanText(item.spans[0]);
    setEditorSpan(item.spans[0]);
  }
  labelField.value = isInvalidLabel(item.label) ? item.label : "";
  labelField.focus();
  labelField.select();
  updateOptions();
}

// The focus stays in the note, so the selection can be copied, or adjusted by its touch handles.
function handleSelectionChange() {
  const span = getSelectedSpan();
  if (!span || (editor.isSpanSelected && spansEqual(span, editor.span))) return;
  editor.isSpanSelected = true;
  spanField.value = getSpanText(span);
  setEditorSpan(span);
}

function handleSpanInput() {
  const occurrences = findOccurrences(spanField.value);
  const usedSpans = view.note.review.items.filter((item) => !isRejected(item)).flatMap(getActiveSpans);
  const previousSpan = editor.replacedKey && !isCoding ? findItem(view.note.review, editor.replacedKey).spans[0] : null;
  const isPreferred = (span) =>
    previousSpan ? spansOverlap(span, previousSpan) : !usedSpans.some((other) => spansOverlap(span, other));
  // Text that widens the selected entity is a correction of that entity, wherever else it occurs.
  const selectedSpan = isCoding ? null : getSelectedItem()?.spans[0];
  const widensSelected = (span) => selectedSpan && spanContains(span, selectedSpan) && !spansEqual(span, selectedSpan);
  setEditorSpan(
    occurrences.find(widensSelected) ?? occurrences.find(isPreferred) ?? occurrences[0] ?? null,
    occurrences,
  );
}

function moveOccurrence(step) {
  const { occurrences, span } = editor;
  if (span) setEditorSpan(occurrences[wrapIndex(occurrences.indexOf(span) + step, occurrences.length)], occurrences);
}

// The options before anything is typed, and the label that Enter takes.
function getInitialOptions() {
  if (!isCoding) return { labels: [...labelEntries.keys()], defaultLabel: getCorrectedEntities()[0]?.label };
  if (editor.replacedKey) return { labels: findRelatedCodes(editor.replacedKey) };
  return { labels: editor.span ? getActiveCodes() : [] };
}

function updateOptions() {
  const query = getQuery();
  if (query) {
    const { labels, hasDefault } = searchLabels(query);
    Object.assign(editor, { options: labels, optionIndex: hasDefault ? 0 : -1 });
  } else {
    const { labels, defaultLabel } = editor.span || editor.replacedKey ? getInitialOptions() : { labels: [] };
    Object.assign(editor, { options: labels, optionIndex: labels.indexOf(defaultLabel) });
  }
  renderEditor();
}

function getEditorTitle(corrected) {
  if (isCoding && editor.replacedKey) return `Replace ${editor.replacedKey}`;
  if (isCoding) return editor.span ? "Add as evidence of a code" : "Add a code";
  const replacesEntity = corrected.length && !nestedCheckbox.checked;
  return replacesEntity
    ? `Replace ${corrected.map((item) => `“${getSpanText(item.spans[0])}”`).join(", ")}`
    : "Add an entity";
}

function renderEditor() {
  const corrected = getCorrectedEntities();
  const otherCodes = isCoding ? getActiveCodes().filter((code) => code !== editor.replacedKey) : [];
  const rows = editor.options.map((label, index) => {
    const conflicts = findExcludes1Conflicts(label, otherCodes);
    return createElement(
      "li",
      {
        id: `option-${index}`,
        role: "option",
        ariaSelected: String(index === editor.optionIndex),
        onclick: () => applyLabel(label),
      },
      createElement("b", {}, label),
      " ",
      getDescription(label),
      conflicts.length && createElement("small", { className: "warning" }, formatConflicts(conflicts)),
    );
  });
  const query = getQuery();
  if (query && labelSet.allowsNewLabels && !findExactLabels(query).length) {
    rows.push(
      createElement("li", { className: "muted", onclick: () => submitUnknownLabel(query) }, `New label: ${query}`),
    );
  } else if (query && !rows.length) {
    rows.push(
      createElement("li", { className: "muted" }, areLabelsLoaded ? `No match in ${labelSet.name}.` : "Loading…"),
    );
  }
  setChildren("options", rows);
  getElement("editor-title").textContent = getEditorTitle(corrected);
  getElement("editor").classList.toggle("open", isEditorOpen());
  getElement("nested-option").hidden = !corrected.some((item) => !spansEqual(item.spans[0], editor.span));
  labelField.ariaExpanded = String(rows.length > 0);
  labelField.setAttribute("aria-activedescendant", editor.optionIndex < 0 ? "" : `option-${editor.optionIndex}`);
  getElement("options").scrollTop = 0;
  scrollToElement('#options [aria-selected="true"]');
}

function moveOption(step) {
  const count = editor.options.length;
  if (count)
    editor.optionIndex = editor.optionIndex < 0 && step < 0 ? count - 1 : wrapIndex(editor.optionIndex + step, count);
  renderEditor();
}

function submitLabel() {
  if (!areLabelsLoaded) return labelsLoaded.then(submitLabel);
  if (editor.optionIndex >= 0) return applyLabel(editor.options[editor.optionIndex]);
  if (getQuery()) return submitUnknownLabel(getQuery());
  labelField.focus();
  if (editor.options.length) showMessage(`Choose ${isCoding ? "a code" : "a type"} from the list, or type one.`);
}

function submitUnknownLabel(query) {
  if (findExactLabels(query).length > 1)
    return showMessage(`“${query}” can be several labels: choose one from the list.`);
  if (!labelSet.allowsNewLabels || (isIcd && !looksLikeIcdCode(query))) {
    const advice = editor.options.length ? " Choose one from the list." : "";
    return showMessage(`“${query}” is not a billable code of ${labelSet.name}.${advice}`);
  }
  if (query.length > MAX_LABEL_LENGTH) return showMessage(`A label has at most ${MAX_LABEL_LENGTH} characters.`);
  if (!checkEditorSpan()) return;
  const noun = isCoding ? "code" : "type";
  const content = `“${query}” is not one of the model's ${noun}s. Training will treat it as a ${noun} of its own.`;
  const createLabel = () => {
    addLabel(query);
    applyLabel(query);
  };
  showDialog(`Create a new ${noun}?`, [content], { [`Create ${noun}`]: createLabel }, () => labelField.focus());
}

function checkEditorSpan() {
  if (editor.span || (isCoding && !spanField.value.trim())) return true;
  showMessage("First select or type words that are in the note.");
  spanField.focus();
  return false;
}

function applyLabel(label) {
  if (!checkEditorSpan()) return;
  const { span, replacedKey } = editor;
  const key = updateReview(view.note, (review) =>
    isCoding
      ? addCode(review, label, span, replacedKey)
      : addEntity(review, label, span, replacedKey, nestedCheckbox.checked),
  );
  view.ignoresFilters ||= !passesFilters(findItem(view.note.review, key));
  resetEditor();
  selectItem(key);
  const conflicts = isCoding ? findExcludes1Conflicts(label, getActiveCodes()) : [];
  if (conflicts.length) showMessage(`${label} was added. ${formatConflicts(conflicts)}.`);
}

// Runs `action`, which resets the editor, after a question if that would drop what the reviewer has entered.
function confirmEditorDiscard(action, { includeSpan = false } = {}) {
  const entry = getQuery() || (includeSpan && spanField.value.trim());
  if (!entry) return action();
  const label = editor.span || (isCoding && !spanField.value.trim()) ? editor.options[editor.optionIndex] : undefined;
  const runAfter = (step) => () => {
    step();
    action();
  };
  const choices = label ? { [`Add ${label}`]: runAfter(() => applyLabel(label)) } : {};
  const content = label ? `${label} ${getDescription(label)}` : "Cancel to go back and finish it.";
  showDialog(`“${entry}” has not been added`, [content], { ...choices, Discard: runAfter(resetEditor) }, startAdding);
}

// While an input method composes Chinese, Enter, Escape and the arrows are its own. Safari sets only the key code.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

function bindField(field, handleInput, actions) {
  field.addEventListener("input", (event) => event.isComposing || handleInput());
  field.addEventListener("compositionend", handleInput);
  field.addEventListener("keydown", (event) => {
    if (isComposing(event) || !actions[event.key]) return;
    event.preventDefault();
    if (!event.repeat || event.key !== "Enter") actions[event.key](event);
  });
}

function bindEditor() {
  document.addEventListener("selectionchange", handleSelectionChange);
  getElement("text").addEventListener("click", () => {
    if (editor.isSpanSelected && getSelection().isCollapsed && !getQuery()) resetEditor();
  });
  for (const field of [spanField, labelField]) {
    field.addEventListener("focus", () => {
      editor.isSpanSelected = false;
      renderText();
    });
  }
  getElement("options").onmousedown = (event) => event.preventDefault(); // keeps the focus and the selection
  getElement("next-occurrence").onclick = () => moveOccurrence(1);
  getElement("cancel").onclick = resetEditor;
  nestedCheckbox.onchange = () => {
    labelField.focus();
    renderEditor();
  };
  bindField(spanField, handleSpanInput, {
    ArrowDown: () => moveOccurrence(1),
    ArrowUp: () => moveOccurrence(-1),
    Enter: () => labelField.focus(),
    Escape: resetEditor,
  });
  bindField(labelField, updateOptions, {
    ArrowDown: () => moveOption(1),
    ArrowUp: () => moveOption(-1),
    Enter: (event) => {
      nestedCheckbox.checked ||= event.shiftKey;
      submitLabel();
    },
    Escape: resetEditor,
  });
}
