// The valid labels: look-up, search and Excludes1 notes. A code set arrives gzipped, so it loads asynchronously.

const MAX_SEARCH_RESULTS = 50;
const MAX_RANKED_MATCHES = 5000; // bounds the time for a word such as "of"; common codes are matched first
// A search result's cost is the number of characters in its best name that the query does not cover, plus these.
const COSTS = { partialWord: 25, scatteredTerms: 60, categoryOnly: 120, uncommon: 30, procedure: 40, notInTable: 40 };

const labelSet = pageData.labelSet;
const isIcd = labelSet.system !== "other";
const labelEntries = new Map(); // label -> {label, description, excludes1, names, searchText, isCommon, isInTable}
const labelsByName = new Map(); // the terms of a synonym -> its labels, the likeliest first
const wordEquivalents = new Map(); // a word -> the code set's own word for it
const suggestedDescriptions = new Map(
  pageData.notes.flatMap((note) => note.items.map((item) => [item.label, item.description])),
);
let searchEntries = [];
let areLabelsLoaded = false;

const foldText = (text) =>
  (/[^\x00-\x7f]/.test(text) ? text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "") : text).toLowerCase();
const splitTerms = (text) =>
  foldText(text)
    .replace(/['’]s\b/g, "")
    .match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
const stripDot = (code) => code.replace(".", "");
const getDescription = (label) => labelEntries.get(label)?.description || suggestedDescriptions.get(label) || "";
const isInvalidLabel = (label) => areLabelsLoaded && !labelSet.allowsNewLabels && !labelEntries.has(label);
// A category or a retired code that is valid only because the model was trained on it.
const isNonBillable = (label) =>
  !labelSet.allowsNewLabels && labelEntries.has(label) && !labelEntries.get(label).isInTable;
const looksLikeIcdCode = (text) => /^[a-z]?\d[\w.†*+/-]*$/i.test(text);

function isProcedure(code) {
  return labelSet.system === "icd9" ? /^\d\d(\.|$)/.test(code) : code.length === 7 && !code.includes(".");
}

// The category of a diagnosis, or the table of an ICD-10-PCS procedure.
function getCategory(code) {
  return code.includes(".") ? code.slice(0, code.indexOf(".") + 1) : code.slice(0, 3);
}

function registerLabel(label, description, excludes1) {
  let entry = labelEntries.get(label);
  if (!entry) {
    const isInTable = excludes1 !== undefined;
    entry = {
      label,
      foldedLabel: foldText(label),
      description: "",
      names: [],
      searchText: "",
      isCommon: false,
      excludes1,
      isInTable,
    };
    labelEntries.set(label, entry);
    if (!isIcd) addName(entry, label);
  }
  if (!description) return;
  entry.description = description;
  addName(entry, description);
}

function addName(entry, name) {
  entry.names.push(foldText(name));
  entry.searchText = entry.names.join("\n");
}

function registerSynonym(term, codes) {
  const key = splitTerms(term).join(" ");
  labelsByName.set(key, [...(labelsByName.get(key) ?? []), ...codes]);
  for (const code of codes) addName(labelEntries.get(code), term);
  labelEntries.get(codes[0]).isCommon = true;
}

function indexLabels() {
  const entries = [...labelEntries.values()];
  searchEntries = [...entries.filter((entry) => entry.isCommon), ...entries.filter((entry) => !entry.isCommon)];
}

function addLabel(label) {
  if (labelEntries.has(label)) return;
  registerLabel(label, null);
  indexLabels();
}

async function loadLabels() {
  if (labelSet.table) {
    const binary = atob(labelSet.table);
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const table = await new Response(stream).json();
    for (const [index, code] of table.codes.entries()) {
      registerLabel(code, table.descriptions[index], table.excludes1Lists[table.excludes1Indices[index]]);
    }
    for (const [term, codes] of table.synonyms) registerSynonym(term, codes);
    for (const [term, codes] of table.inclusionTerms) for (const code of codes) addName(labelEntries.get(code), term);
    for (const [word, equivalent] of table.wordEquivalents)
      wordEquivalents.set(foldText(word), splitTerms(equivalent).join("\\W+"));
  }
  for (const [label, description] of labelSet.extraLabels) registerLabel(label, description);
  for (const label of suggestedDescriptions.keys()) {
    if (labelEntries.has(label) && !isNonBillable(label)) labelEntries.get(label).isCommon = true;
  }
  indexLabels();
  areLabelsLoaded = true;
}

// Case is ignored. In ICD-9 the dot tells a diagnosis from a procedure, so only a code without one may gain it.
function findExactLabels(query) {
  if (labelEntries.has(query)) return [query];
  const folded = foldText(query);
  const isMatch = ({ foldedLabel }) =>
    foldedLabel[0] === folded[0] && (foldedLabel === folded || (isCoding && stripDot(foldedLabel) === folded));
  return searchEntries.filter(isMatch).map((entry) => entry.label);
}

function findLabelsByPrefix(prefix) {
  const folded = foldText(prefix);
  const normalize = folded.includes(".") ? (label) => label : stripDot;
  const isMatch = ({ foldedLabel }) => foldedLabel[0] === folded[0] && normalize(foldedLabel).startsWith(folded);
  return searchEntries
    .filter(isMatch)
    .map((entry) => entry.label)
    .sort();
}

// In an ICD code set a term matches at the start of a word. Chinese has no word boundaries.
function compileTerm(term) {
  const start = isIcd && /^\w/.test(term) ? "\\b" : "";
  // A synonym such as "CHF" also stands for every code in the category of its own code.
  const [synonymLabel] = labelsByName.get(term) ?? [];
  const equivalent = wordEquivalents.has(term) ? `|\\b${wordEquivalents.get(term)}\\b` : "";
  return {
    length: term.length,
    prefix: new RegExp(start + term + equivalent),
    word: new RegExp(start + term + (/\w$/.test(term) ? "s?\\b" : "") + equivalent),
    category: synonymLabel && getCategory(synonymLabel),
  };
}

function computeCost(entry, terms) {
  let cost = entry.isCommon ? 0 : COSTS.uncommon;
  if (isIcd && isProcedure(entry.label)) cost += COSTS.procedure;
  if (!entry.isInTable) cost += COSTS.notInTable;
  const matchedTerms = terms.filter((term) => term.prefix.test(entry.searchText));
  if (!matchedTerms.length) return cost + COSTS.categoryOnly;
  let nameCost = COSTS.scatteredTerms + entry.description.length;
  for (const name of entry.names) {
    if (!matchedTerms.every((term) => term.prefix.test(name))) continue;
    const length = name.length - (name.includes("unspecified") ? ", unspecified".length : 0);
    nameCost = Math.min(
      nameCost,
      length + (matchedTerms.every((term) => term.word.test(name)) ? 0 : COSTS.partialWord),
    );
  }
  for (const term of matchedTerms) cost -= term.length;
  return cost + nameCost;
}

// Labels whose description or synonyms have every term of `query`, the likeliest first.
function searchByName(query) {
  const words = splitTerms(query);
  if (!words.length || (isIcd && /^\w$/.test(words.join("")))) return [];
  const terms = words.map(compileTerm).sort((a, b) => b.length - a.length);
  const matches = [];
  for (const entry of searchEntries) {
    const { searchText, label } = entry;
    if (!terms.every(({ prefix, category }) => prefix.test(searchText) || (category && label.startsWith(category))))
      continue;
    if (matches.push({ label, cost: computeCost(entry, terms) }) === MAX_RANKED_MATCHES) break;
  }
  matches.sort((a, b) => a.cost - b.cost);
  const labels = [...(labelsByName.get(words.join(" ")) ?? []), ...matches.map(({ label }) => label)];
  return [...new Set(labels)].slice(0, MAX_SEARCH_RESULTS);
}

// One word that is only part of several names, such as "cancer", does not identify a code.
function identifiesLabel(query, labels) {
  const words = splitTerms(query);
  const isWholeName = (name) => String(splitTerms(name).filter((word) => word !== "unspecified")) === String(words);
  return (
    labels.length === 1 ||
    (labels.length > 1 && (words.length > 1 || labelEntries.get(labels[0]).names.some(isWholeName)))
  );
}

// Returns {labels, hasDefault}. With `hasDefault`, Enter takes the first label. A code that is incomplete or
// mistyped has no default, so that Enter never turns J45 into J45.20.
function searchLabels(query) {
  const exactLabels = findExactLabels(query);
  const isCodeQuery = isCoding && (isIcd ? looksLikeIcdCode(query) : /^\S*\d\S*$/.test(query));
  const nameMatches = searchByName(query);
  let codeMatches = isCodeQuery || (isIcd && query.length === 1) ? findLabelsByPrefix(query) : [];
  const isNameQuery = !isCodeQuery || (!codeMatches.length && labelsByName.has(foldText(query)));
  if (isCodeQuery && isIcd && !codeMatches.length && !nameMatches.length) codeMatches = findSimilarCodes(query);
  return {
    labels: [...new Set([...exactLabels, ...codeMatches.slice(0, MAX_SEARCH_RESULTS), ...nameMatches])],
    hasDefault: exactLabels.length ? exactLabels.length === 1 : isNameQuery && identifiesLabel(query, nameMatches),
  };
}

// Corrects the letters that are typed for digits, then drops characters from the end until a code matches.
function findSimilarCodes(query) {
  const corrected = query[0] + query.slice(1).replace(/o/gi, "0").replace(/[il]/gi, "1");
  for (let length = corrected.length; length >= 3; length--) {
    const labels = findLabelsByPrefix(corrected.slice(0, length));
    if (labels.length) return labels;
  }
  return [];
}

// The other codes of the category of `code`: those that share the longest prefix with it come first.
function findRelatedCodes(code) {
  const countSharedCharacters = (other) =>
    Array.from(`${code}\n`).findIndex((character, index) => character !== other[index]);
  const isSameKind = (other) => !isIcd || isProcedure(other) === isProcedure(code);
  const related = findLabelsByPrefix(getCategory(code)).filter((other) => other !== code && isSameKind(other));
  return related.sort((a, b) => countSharedCharacters(b) - countSharedCharacters(a)).slice(0, 2 * MAX_SEARCH_RESULTS);
}

// `reference` is a code prefix, or a range of prefixes such as A00-A09.
function matchesReference(code, reference) {
  const [first, last = first] = reference.split("-").filter(Boolean).map(stripDot);
  const digits = stripDot(code);
  return digits.slice(0, first.length) >= first && digits.slice(0, last.length) <= last;
}

// The codes among `otherCodes` that an Excludes1 note forbids together with `code`, in either direction.
function findExcludes1Conflicts(code, otherCodes) {
  // A reference that covers its own code is qualified in words that are not in the table, so it is skipped.
  const excludes = (a, b) =>
    !isProcedure(b) &&
    labelEntries
      .get(a)
      ?.excludes1?.some((reference) => matchesReference(b, reference) && !matchesReference(a, reference));
  return otherCodes.filter((other) => other !== code && (excludes(code, other) || excludes(other, code)));
}
