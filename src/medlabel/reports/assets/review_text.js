// The note's text with its marks, and the browser's selection in it.

let renderedLayout = null;
let markElements = []; // [{node, markIndex, isLast, item, isSelected}]; a mark that crosses another has several

const getSpanText = ({ start, end }) => view.characters.slice(start, end).join("");
const formatSection = (section) => section.replaceAll("_", " ");
const formatContext = ({ assertion, section }) =>
  [assertion, section && formatSection(section)].filter(Boolean).join(", ");

function listMarks() {
  const items = getVisibleItems();
  const marks = items.flatMap((item) => getActiveSpans(item).map((span, spanIndex) => ({ item, span, spanIndex })));
  // While the browser's own selection shows the span, rebuilding the text would destroy that selection.
  if (editor.span && !editor.isSpanSelected) marks.push({ span: editor.span });
  return marks.sort((a, b) => compareSpans(a.span, b.span));
}

// The nodes are rebuilt only when the marks' offsets change, so that a double click can select a marked word.
function renderText() {
  const marks = listMarks();
  const layout = JSON.stringify([notes.indexOf(view.note), marks.map(({ span }) => [span.start, span.end])]);
  if (layout !== renderedLayout) buildTextNodes(marks);
  renderedLayout = layout;
  for (const markElement of markElements) {
    const mark = marks[markElement.markIndex];
    const isSelected = mark.item?.key === view.itemKey;
    if (mark.item && mark.item === markElement.item && !isSelected && !markElement.isSelected) continue;
    Object.assign(markElement, { item: mark.item, isSelected });
    decorateMark(markElement.node, mark, markElement.isLast);
  }
}

// Nested spans become nested elements. A span that crosses the end of another is split there.
function buildTextNodes(marks) {
  const offsets = new Set([0, view.characters.length, ...marks.flatMap(({ span }) => [span.start, span.end])]);
  const boundaries = [...offsets].sort((a, b) => a - b);
  const root = new DocumentFragment();
  const openElements = [];
  let activeIndices = [];
  let nextIndex = 0;
  markElements = [];
  for (const [position, end] of boundaries.slice(1).entries()) {
    const start = boundaries[position];
    while (marks[nextIndex]?.span.start === start) activeIndices.push(nextIndex++);
    activeIndices = activeIndices.filter((index) => marks[index].span.end > start);
    const sharedCount = openElements.findIndex(({ markIndex }, depth) => markIndex !== activeIndices[depth]);
    if (sharedCount >= 0) openElements.length = sharedCount;
    for (const markIndex of activeIndices.slice(openElements.length)) {
      const markElement = { node: document.createElement("mark"), markIndex };
      (openElements.at(-1)?.node ?? root).append(markElement.node);
      openElements.push(markElement);
      markElements.push(markElement);
    }
    (openElements.at(-1)?.node ?? root).append(getSpanText({ start, end }));
    for (const markElement of openElements) markElement.isLast = marks[markElement.markIndex].span.end === end;
  }
  getElement("text").replaceChildren(root);
}

// A rejected item keeps its node, without any style, so that rejecting does not rebuild the text.
function decorateMark(node, { item, span, spanIndex }, isLast) {
  Object.assign(node, { className: item ? "inactive" : "draft", title: "", onclick: null });
  delete node.dataset.label;
  if (!item || (isRejected(item) && item.key !== view.itemKey)) return;
  const qualifier = span.assertion && span.assertion !== "present" ? ` · ${span.assertion}` : "";
  node.className = "";
  node.title = [item.label, getDescription(item.label), formatContext(span)].filter(Boolean).join("\n");
  node.onclick = (event) => handleMarkClick(event, item.key, spanIndex);
  if (isLast) node.dataset.label = item.label + qualifier;
  applyItemStyle(node, item);
  node.classList.toggle("current", item.key === view.itemKey && spanIndex === view.spanIndex);
  node.classList.toggle("qualified", Boolean(qualifier));
}

function handleMarkClick(event, key, spanIndex) {
  if (event.isHandled || !getSelection().isCollapsed) return;
  event.isHandled = true; // the innermost mark takes the click
  selectItem(key, spanIndex, { scrollText: false });
}

// The selected part of the note without its outer white space, or null.
function getSelectedSpan() {
  const selection = getSelection();
  const container = getElement("text");
  if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(container)) return null;
  const computeOffset = (node, offset) => {
    const range = new Range();
    range.selectNodeContents(container);
    range.setEnd(node, offset);
    return Math.min(countCodePoints(range.toString()), view.characters.length);
  };
  const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
  let [start, end] = [computeOffset(startContainer, startOffset), computeOffset(endContainer, endOffset)];
  while (start < end && !view.characters[start].trim()) start++;
  while (start < end && !view.characters[end - 1].trim()) end--;
  return start < end ? { start, end } : null;
}

// Case and white space are ignored: a line break can fall inside a Chinese word.
function findOccurrences(query) {
  const characters = Array.from(query.replace(/\s/g, ""));
  const pattern = characters.map((character) => `\\u{${character.codePointAt(0).toString(16)}}`).join("\\s*");
  const { text } = view.note;
  let [codeUnitIndex, start] = [0, 0];
  return Array.from(pattern ? text.matchAll(new RegExp(pattern, "giu")) : [], (match) => {
    start += countCodePoints(text.slice(codeUnitIndex, match.index));
    codeUnitIndex = match.index;
    return { start, end: start + countCodePoints(match[0]) };
  });
}
