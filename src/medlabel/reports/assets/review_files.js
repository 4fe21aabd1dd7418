// Saving reviewed.jsonl and opening it again.

const FILE_NAME = "reviewed.jsonl";

// A page cannot tell whether a download succeeded, so it counts as saved only once the reviewer confirms it.
let unconfirmedLines = null; // note -> its line in the last download

function downloadFile() {
  const started = [...notes.filter((note) => note.isImported), ...notes.filter((note) => !note.isImported)].filter(
    isStarted,
  );
  if (!started.length) return showMessage("Nothing to save yet.");
  const finished = started.filter((note) => note.review.isFinished);
  const drafts = started.filter((note) => !note.review.isFinished);
  unconfirmedLines = new Map([...finished, ...drafts].map((note) => [note, serializeNote(note)]));
  const blob = new Blob(
    [...unconfirmedLines.values()].map((line) => `${line}\n`),
    { type: "application/jsonl" },
  );
  const link = getElement("download");
  URL.revokeObjectURL(link.href);
  Object.assign(link, { href: URL.createObjectURL(blob), download: FILE_NAME }).click();
  renderSaveState();
  const draftSummary = drafts.length ? ` and ${formatCount(drafts.length, "draft")}, which training skips` : "";
  showMessage(
    `The download has ${formatCount(finished.length, "reviewed note")}${draftSummary}. ${describeInvalidCodes()}`,
  );
}

function confirmDownload() {
  for (const [note, line] of unconfirmedLines ?? []) note.savedLine = line;
  unconfirmedLines = null;
  renderSaveState();
}

// Undoing a note's only change also leaves the file out of date.
const countUnsavedNotes = () =>
  notes.filter((note) => isUnsaved(note) || (!isStarted(note) && !note.isImported && note.savedLine)).length;

function renderSaveState() {
  const unsavedCount = countUnsavedNotes();
  const status = getElement("save-state");
  status.textContent = unsavedCount
    ? `${formatCount(unsavedCount, "note")} not saved`
    : notes.some(isStarted)
      ? "Saved"
      : "";
  status.classList.toggle("unsaved", unsavedCount > 0);
  getElement("download-check").hidden = !unconfirmedLines || !unsavedCount;
}

function describeInvalidCodes() {
  const count = notes.filter((note) => isStarted(note) && findInvalidItems(note).length).length;
  return count
    ? `Invalid codes are flagged in ${formatCount(count, "note")}: replace or reject them before training.`
    : "";
}

// Pairs each record with its note, by id and text. A record of another page gets a new note.
function matchRecords(records) {
  const getKey = (id, text) => JSON.stringify([String(id), text]);
  const notesByKey = Map.groupBy(notes, (note) => getKey(note.id, note.text));
  const matchedNotes = new Set();
  return records.map((record) => {
    const { text, group } = getRecordBody(record);
    const key = getKey(record.id, text);
    const isSamePatient = (note) => !note.group || !group || String(note.group) === String(group);
    const candidates = (notesByKey.get(key) ?? []).filter(isSamePatient);
    let note = candidates.find((candidate) => !matchedNotes.has(candidate)) ?? candidates.at(-1);
    if (!note) {
      note = { ...createNote({ id: record.id, text, group }), isImported: true };
      notesByKey.set(key, [...(notesByKey.get(key) ?? []), note]);
    }
    matchedNotes.add(note);
    return { note, record, review: restoreReview(note, record) };
  });
}

// Sets `difference` on each match that disagrees with the page, or with an earlier line of the file.
function findConflicts(matches) {
  const earlierReviews = new Map();
  for (const match of matches) {
    const { note, review } = match;
    const currentReview = isStarted(note) ? note.review : earlierReviews.get(note);
    earlierReviews.set(note, currentReview ?? review);
    if (!currentReview) continue;
    const [current, incoming] = [describeReview(note, currentReview), describeReview(note, review)];
    const subtract = (a, b) => [...a].filter((statement) => !b.has(statement));
    const difference = { current: subtract(current, incoming), incoming: subtract(incoming, current) };
    if (difference.current.length || difference.incoming.length) match.difference = difference;
    match.currentSource = isStarted(note) ? "This page" : "An earlier line";
  }
  return matches.filter((match) => match.difference);
}

function applyMatches(matches, remarks) {
  const latestMatches = [...new Map(matches.map((match) => [match.note, match])).values()];
  const knownNotes = new Set(notes);
  commitReviews(latestMatches);
  for (const { note, record, review } of latestMatches) {
    if (!knownNotes.has(note)) notes.push(note);
    note.source = { record, review };
    note.savedLine = serializeNote(note);
    if (labelSet.allowsNewLabels) review.items.filter(isAccepted).forEach((item) => addLabel(item.label));
  }
  renderNoteList();
  const needsWork = (note) =>
    isListed(note) && (findInvalidItems(note).length > 0 || (isStarted(note) && !note.review.isFinished));
  openNote(notes.find(needsWork) ?? notes.find((note) => isListed(note) && !note.review.isFinished) ?? view.note);
  showMessage([`Opened ${formatCount(latestMatches.length, "note")}.`, ...remarks, describeInvalidCodes()].join(" "));
}

function showConflicts(fileName, conflicts, apply) {
  const rows = conflicts.map((conflict, index) => {
    const createChoice = (side, source) => {
      const radio = createElement("input", {
        type: "radio",
        name: `conflict-${index}`,
        value: side,
        checked: side === "current",
      });
      radio.onchange = () => (conflict.usesFile = side === "incoming");
      return createElement(
        "label",
        {},
        radio,
        createElement("b", {}, `${source}: `),
        conflict.difference[side].join("; ") || "none of those",
      );
    };
    const legend = createElement("legend", {}, String(conflict.note.id));
    return createElement(
      "fieldset",
      {},
      legend,
      createChoice("current", conflict.currentSource),
      createChoice("incoming", "The file"),
    );
  });
  showDialog(`${fileName} disagrees on ${formatCount(conflicts.length, "note")}`, rows, {
    "Use the file for all": () => apply(() => true),
    "Use my choices": () => apply((conflict) => conflict.usesFile),
  });
}

async function openFile(file) {
  let parsed;
  try {
    parsed = parseRecords(await file.text());
  } catch (error) {
    return showMessage(`${file.name} is not a saved review of ${pageData.task}: ${error.message}.`);
  }
  await labelsLoaded;
  const { records, predictionCount } = parsed;
  const remarks = predictionCount ? [`Skipped ${formatCount(predictionCount, "line")} of a model's output.`] : [];
  const matches = matchRecords(records);
  const conflicts = findConflicts(matches);
  const apply = (usesFile) => {
    // A note that keeps its version against the file differs from that file, so it has to be saved again.
    const keptNotes = conflicts.filter((conflict) => !usesFile(conflict)).map((conflict) => conflict.note);
    applyMatches(
      matches.filter((match) => !match.difference || usesFile(match)),
      remarks,
    );
    for (const note of keptNotes) note.savedLine = null;
    renderSaveState();
  };
  if (conflicts.length) showConflicts(file.name, conflicts, apply);
  else apply();
}
